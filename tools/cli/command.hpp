#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/value.hpp"

namespace fabricast {

struct Flag {
  /// "--fabric", "-o,--output", or without dashes a positional argument. Arguments looks a flag
  /// up by its last spelling.
  std::string name;
  /// What the value is called in the help, such as "FILE". Empty for a flag that takes none.
  std::string value;
  std::string help;
  bool required = false;
  bool repeatable = false;
};

/// What the user typed for one command.
class Arguments {
 public:
  Arguments(std::map<std::string, std::vector<std::string>> given, Progress progress);

  [[nodiscard]] bool has(const std::string& flag) const;
  [[nodiscard]] std::string text(const std::string& flag, const std::string& fallback = "") const;
  [[nodiscard]] std::vector<std::string> all(const std::string& flag) const;
  [[nodiscard]] std::optional<int> count(const std::string& flag, int lowest, int highest) const;
  /// The flag's text as a value whose errors name the flag.
  [[nodiscard]] Value value(const std::string& flag) const;
  /// "table", "json", "csv" or one of the command's own formats.
  [[nodiscard]] std::string format() const { return text("--format", "table"); }
  /// The threads that `--threads` asks for, and a progress bar if standard error is a terminal.
  [[nodiscard]] Workers workers() const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
  Progress progress_;
};

/// A command's result, ready for any format.
struct Output {
  /// The JSON object, less "format" and "warnings".
  Value fields = Value::table();
  /// For people, and for the command's own formats.
  std::string text;
  /// The CSV rows, as a list of tables. If null, fields.results; failing that, the fields.
  Value csv_rows;
  Warnings warnings;
  /// Set for a result that is printed, yet counts as a failure (exit status 1).
  std::string failure;
};

struct Command {
  std::string name;
  std::string summary;
  /// Command lines for the help, each starting with "fabricast".
  std::vector<std::string> examples;
  std::vector<Flag> flags;
  /// Beyond table, json and csv.
  std::vector<std::string> own_formats;
  std::function<Output(const Arguments&)> run;
};

/// One for each file tools/commands/NAME_command.cpp, which defines `Command NAME_command()`.
std::vector<Command> all_commands();

/// For commands that pass Arguments::workers() on.
Flag threads_flag();

}  // namespace fabricast
