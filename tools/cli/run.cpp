#include "tools/cli/run.hpp"

#include <iostream>

#include <CLI/CLI.hpp>
#include <unistd.h>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/cli/command.hpp"
#include "tools/render/csv_writer.hpp"
#include "tools/render/progress_bar.hpp"

namespace fabricast {
namespace {

constexpr int failed = 1;
constexpr int bad_input = 2;
constexpr int does_not_fit = 3;

std::vector<std::string> formats_of(const Command& command) {
  std::vector<std::string> formats{"table", "json", "csv"};
  formats.insert(formats.end(), command.own_formats.begin(), command.own_formats.end());
  return formats;
}

std::vector<Flag> flags_of(const Command& command) {
  std::vector<Flag> flags = command.flags;
  flags.push_back({"--format", "FORMAT", join(formats_of(command), ", ") + " (default: table)"});
  return flags;
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* sub = app.add_subcommand(command.name, command.summary);
  sub->footer("Examples:\n  " + join(command.examples, "\n  "));
  for (const Flag& flag : flags_of(command)) {
    if (flag.value.empty()) {
      sub->add_flag(flag.name)->description(flag.help);
      continue;
    }
    CLI::Option* option = sub->add_option(flag.name)->description(flag.help);
    option->type_name(flag.value)->required(flag.required);
    if (flag.repeatable) {
      option->take_all();
      if (!flag.name.starts_with('-')) {
        option->expected(1, -1)->allow_extra_args();
      }
    }
  }
}

Arguments collect(const CLI::App& parsed, const Command& command, std::ostream& err) {
  std::map<std::string, std::vector<std::string>> given;
  for (const Flag& flag : flags_of(command)) {
    const std::string name(split(flag.name, ',').back());
    if (const CLI::Option* option = parsed.get_option(name); option->count() > 0) {
      given[name] = option->results();
    }
  }
  if (const auto format = given.find("--format"); format != given.end()) {
    const auto formats = formats_of(command);
    format->second = {formats[index_of_name("format", format->second.back(), formats, "--format")]};
  }
  const bool watched = &err == &std::cerr && isatty(STDERR_FILENO) != 0;
  return {std::move(given), watched ? progress_bar(err) : Progress()};
}

void print(Output output, const std::string& format, std::ostream& out) {
  if (format == "json") {
    Value document = Value::table({{"format", 1}, {"warnings", output.warnings.messages()}});
    for (const auto& [key, value] : output.fields.entries()) {
      document.set(key, value);
    }
    out << to_json(document);
  } else if (format == "csv") {
    if (output.csv_rows.is(Value::Kind::null)) {
      const Value* results = output.fields.find("results");
      output.csv_rows = results != nullptr ? *results : Value(std::vector{output.fields});
    }
    out << to_csv(output.csv_rows);
  } else {
    out << output.text;
  }
  if (!out.flush()) {
    throw std::runtime_error("cannot write the result to standard output");
  }
}

int parse_and_run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err) {
  const std::vector<Command> commands = all_commands();
  CLI::App app("Predicts collective times, tokens/s and cost for GPU fabrics.", "fabricast");
  app.set_version_flag("--version", "fabricast " FABRICAST_VERSION);
  std::vector<std::string> names;
  for (const Command& command : commands) {
    declare(app, command);
    names.push_back(command.name);
  }
  app.require_subcommand(1);
  app.footer("Start with 'fabricast compare astera'. 'fabricast COMMAND --help' has examples.");
  if (arguments.empty()) {
    err << app.help();
    return bad_input;
  }
  std::vector<std::string> reversed(arguments.rbegin(), arguments.rend());
  if (!arguments.front().starts_with('-')) {
    reversed.back() = names[index_of_name("command", arguments.front(), names, "")];
  }
  try {
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    return app.exit(request, out, err);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw InputError(std::string(error.what()) + "; see 'fabricast " +
                     (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help'");
  }
  const CLI::App& parsed = *app.get_subcommands().front();
  const Command& command = commands[index_of_name("command", parsed.get_name(), names, "")];
  const Arguments given = collect(parsed, command, err);
  Output output = command.run(given);
  for (const std::string& warning : output.warnings.messages()) {
    err << "warning: " << warning << '\n';
  }
  const std::string failure = output.failure;
  print(std::move(output), given.format(), out);
  if (!failure.empty()) {
    throw std::runtime_error(failure);
  }
  return 0;
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, std::ostream& out,
                     std::ostream& err) {
  const auto report = [&](const std::exception& error, int status) {
    err << "error: " << error.what() << '\n';
    return status;
  };
  try {
    return parse_and_run(arguments, out, err);
  } catch (const InputError& error) {
    return report(error, bad_input);
  } catch (const DoesNotFit& error) {
    return report(error, does_not_fit);
  } catch (const std::exception& error) {
    return report(error, failed);
  }
}

}  // namespace fabricast
