#include "tools/cli/run.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <new>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include "api/run.hpp"
#include "base/text.hpp"
#include "tools/render/text_table.hpp"
#include "tools/serve/server.hpp"
#include "tools/views/views.hpp"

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
  err << printable(message) << '\n';
}

/// Redraws one line of `terminal`, and clears it when the work is done.
Progress progress_bar(std::ostream& terminal) {
  return [&terminal](std::size_t done, std::size_t total) {
    constexpr std::size_t width = 30;
    const std::string line =
        fmt::format("[{:<{}}] {}/{}", std::string(done * width / total, '#'), width, done, total);
    terminal << '\r' << (done < total ? line : std::string(line.size(), ' ') + '\r') << std::flush;
  };
}

std::vector<Flag> flags_of(const Command& command) {
  std::vector<Flag> flags = command.flags;
  if (command.run != nullptr) {
    flags.push_back({"--format", "FORMAT", join(command.formats(), ", ") + " (default: table)"});
  }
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
  Value given = Value::table();
  for (const Flag& flag : flags_of(command)) {
    if (const CLI::Option* option = parsed.get_option(flag.long_name()); option->count() > 0) {
      given.set(key_of(flag.long_name()),
                flag.repeatable ? Value(option->results()) : option->results().back());
    }
  }
  return {command, given, is_terminal(err) ? progress_bar(err) : Progress()};
}

int run(const Arguments& arguments, std::ostream& out, std::ostream& err) {
  if (arguments.command().name == serve_command().name) {
    serve(arguments, out);
    return 0;
  }
  const std::unique_ptr<Result> result = run_command(arguments);
  add_drawn_files(arguments, *result);
  write_files(arguments, *result);
  for (const std::string& warning : result->warnings.messages()) {
    say(err, "warning", yellow, warning);
  }
  print(arguments, *result, out);
  if (out.flush() && !result->failure.empty()) {
    throw std::runtime_error(result->failure);
  }
  return 0;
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
  std::vector<Command> commands = all_commands();
  commands.push_back(serve_command());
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
  return run(collect(parsed, command, err), out, err);
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, std::ostream& out,
                     std::ostream& err) {
  const auto report = [&](const std::exception& error, int status) {
    say(err, "error", red, error.what());
    return status;
  };
  try {
    const int status = parse_and_run(arguments, out, err);
    return out.flush()
               ? status
               : report(std::runtime_error("cannot write the result to standard output"), failed);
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
