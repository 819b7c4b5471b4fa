#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/parallel.hpp"
#include "base/value.hpp"

// The one way in. A front end makes Arguments for a Command, and hands them to api/run.hpp.
namespace fabricast {

enum class Writes { nothing, file, folder };

struct Flag {
  /// "--batch-tokens", "-o,--output", or without dashes a positional argument.
  std::string name;
  /// What the value is called in the help, such as "FILE". Empty for a flag that takes none.
  std::string value;
  std::string help;
  bool required = false;
  bool repeatable = false;
  Writes writes = Writes::nothing;
  /// A flag that names a fabric file, which this one may write over.
  std::string may_replace;

  /// "--output", as Arguments and messages call it.
  [[nodiscard]] std::string long_name() const { return name.substr(name.find(',') + 1); }
};

struct OutputFile {
  /// The flag that asked for it.
  std::string flag;
  std::string path;
  std::string content;
};

/// What every command's result has. A result is constructed from its request.
struct Result {
  Warnings warnings;
  /// Not yet written.
  std::vector<OutputFile> files;
  /// The paths of all files that were read for it.
  std::vector<std::string> inputs;
  /// Set for a result that is shown, yet counts as a failure (exit status 1).
  std::string failure;
  /// Whether to run it again without each override, to find those that do nothing. False where
  /// that would take long, or the fields do not hold all of the result.
  bool repeatable = true;

  virtual ~Result() = default;
  /// The JSON object, less "format" and "warnings".
  [[nodiscard]] virtual Value fields() const = 0;
  /// The CSV's rows: the fields' "results", or else the fields as one row.
  [[nodiscard]] virtual Value rows() const;
};

class Arguments;

struct Command {
  std::string name;
  std::string summary;
  /// Command lines for the help, each starting with "fabricast".
  std::vector<std::string> examples;
  std::vector<Flag> flags;
  /// Beyond table, json and csv.
  std::vector<std::string> own_formats;
  /// The tables of a fabric file that the command has no use for.
  std::vector<std::string> unused_tables;
  std::unique_ptr<Result> (*run)(const Arguments&) = nullptr;

  [[nodiscard]] std::vector<std::string> formats() const;
};

/// A command's `run`, from its result type and the function that reads its request.
template <class OwnResult, auto ReadRequest>
std::unique_ptr<Result> answer(const Arguments& arguments) {
  return std::make_unique<OwnResult>(ReadRequest(arguments));
}

/// One for each file api/commands/NAME.cpp, which defines `Command NAME_command()`.
std::vector<Command> all_commands();

/// What a front end was given for one command.
class Arguments {
 public:
  /// The keys of `given` are "format" and the flags without their dashes, as in {"input": 3500,
  /// "concurrency": [1, 64], "set": {"pcie.p2p": false}}. Refuses unknown and missing ones.
  Arguments(Command command, const Value& given, Progress progress = {});

  [[nodiscard]] const Command& command() const { return command_; }
  /// The same keys, each with a text or a list of texts whose errors name the flag.
  [[nodiscard]] const Value& keys() const { return keys_; }
  [[nodiscard]] bool has(const std::string& flag) const;
  [[nodiscard]] const Value& value(const std::string& flag) const;
  [[nodiscard]] std::optional<std::string> text(const std::string& flag) const;
  [[nodiscard]] std::vector<std::string> all(const std::string& flag) const;
  [[nodiscard]] std::optional<int> count(const std::string& flag, int lowest, int highest) const;
  /// Empty without the flag.
  [[nodiscard]] GpuList gpus() const;
  template <class Enum, std::size_t Count>
  [[nodiscard]] std::optional<Enum> choice(const std::string& flag,
                                           const EnumNames<Enum, Count>& names) const {
    return has(flag) ? std::optional(names.parse(*text(flag), flag)) : std::nullopt;
  }
  [[nodiscard]] std::string format() const { return text("--format").value_or("table"); }
  [[nodiscard]] Workers workers() const;

 private:
  Command command_;
  Value keys_ = Value::table();
  Progress progress_;
};

/// A flag's key: "--batch-tokens" gives "batch-tokens".
std::string key_of(const std::string& flag);

}  // namespace fabricast
