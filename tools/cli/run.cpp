#include "tools/cli/run.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <new>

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

constexpr int red = 31;
constexpr int yellow = 33;

bool is_terminal(const std::ostream& err) {
  return &err == &std::cerr && isatty(STDERR_FILENO) != 0;
}

std::string_view environment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// "warning: " or "error: " and the message, with the label in an ANSI `colour` where it is wanted.
void say(std::ostream& err, std::string_view label, int colour, std::string_view message) {
  if (is_terminal(err) && environment("NO_COLOR").empty() && environment("TERM") != "dumb") {
    err << "\033[1;" << colour << 'm' << label << ":\033[0m ";
  } else {
    err << label << ": ";
  }
  err << message << '\n';
}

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
  return {std::move(given), is_terminal(err) ? progress_bar(err) : Progress()};
}

void print(Output output, const std::string& format, std::ostream& out) {
  if (format == "json") {
    Value document = Value::table({{"format", 1}, {"warnings", output.warnings.messages()}});
    for (const auto& entry : output.fields.entries()) {
      document.set(entry.key, std::move(*output.fields.find(entry.key)));
    }
    out << to_json(document);
  } else if (format == "csv") {
    if (output.csv_rows.is(Value::Kind::null)) {
      Value* const results = output.fields.find("results");
      output.csv_rows =
          results != nullptr ? std::move(*results) : Value(std::vector{output.fields});
    }
    out << to_csv(output.csv_rows);
  } else {
    out << output.text;
  }
  if (!out.flush()) {
    throw std::runtime_error("cannot write the result to standard output");
  }
}

/// A mistyped flag comes first, since it is often why a required one seems to be missing.
std::string explain(const CLI::ParseError& error, const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  const CLI::App& parsed = chosen.empty() ? app : *chosen.front();
  std::string cause = error.what();
  const std::vector<std::string> unused = app.remaining(/*recurse=*/true);
  const auto flag = std::find_if(unused.begin(), unused.end(), [](const std::string& word) {
    return word.starts_with('-') && word != "--" && !to_number(word);
  });
  if (flag != unused.end() && chosen.empty()) {
    cause = in_quotes(*flag) + " is not a command; name the command first, then its flags";
  } else if (flag != unused.end()) {
    std::vector<std::string> known;
    for (const CLI::Option* option : parsed.get_options()) {
      for (const std::string& name : option->get_lnames()) {
        known.push_back("--" + name);
      }
    }
    cause = unknown_name("flag", split(*flag, '=').front(), known);
  } else if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) {
    cause = "did not expect " + in_quotes(join(unused, " ")) +
            "; put quotes around a value that holds spaces";
  }
  return cause + (cause.ends_with('?') ? " See" : "; see") + " 'fabricast " +
         (chosen.empty() ? "" : parsed.get_name() + " ") + "--help'";
}

int parse_and_run(std::vector<std::string> arguments, std::ostream& out, std::ostream& err) {
  if (!arguments.empty() && same_name(arguments.front(), "help")) {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::vector<Command> commands = all_commands();
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) {
    names.push_back(command.name);
  }
  const bool names_command = !arguments.empty() && !arguments.front().starts_with('-');
  if (names_command) {
    arguments.front() = names[index_of_name("command", arguments.front(), names, "")];
  }
  CLI::App app("Predicts collective times, tokens/s and cost for GPU fabrics.", "fabricast");
  app.set_version_flag("--version", "fabricast " FABRICAST_VERSION);
  for (const Command& command : commands) {
    // Declaring the others would only slow the start.
    if (!names_command || command.name == arguments.front()) {
      declare(app, command);
    }
  }
  app.require_subcommand(1);
  app.footer("Start with 'fabricast compare astera'. 'fabricast COMMAND --help' has examples.");
  if (arguments.empty()) {
    err << app.help();
    return bad_input;
  }
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    const int status = app.exit(request, out, err);
    // Not as a footer, whose lines newer versions of CLI11 break.
    for (const CLI::App* asked : app.get_subcommands()) {
      const Command& command = commands[index_of_name("command", asked->get_name(), names, "")];
      out << "Examples:\n  " << join(command.examples, "\n  ") << '\n';
    }
    return status;
  } catch (const CLI::ParseError& error) {
    throw InputError(explain(error, app));
  }
  const CLI::App& parsed = *app.get_subcommands().front();
  const Command& command = commands[index_of_name("command", parsed.get_name(), names, "")];
  const Arguments given = collect(parsed, command, err);
  Output output = command.run(given);
  for (const std::string& warning : output.warnings.messages()) {
    say(err, "warning", yellow, warning);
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
    say(err, "error", red, error.what());
    return status;
  };
  try {
    return parse_and_run(arguments, out, err);
  } catch (const InputError& error) {
    return report(error, bad_input);
  } catch (const DoesNotFit& error) {
    return report(error, does_not_fit);
  } catch (const std::bad_alloc&) {
    return report(std::runtime_error("out of memory; try a smaller run"), failed);
  } catch (const std::exception& error) {
    return report(error, failed);
  }
}

}  // namespace fabricast
