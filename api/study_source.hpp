#pragma once

#include "api/command.hpp"
#include "scenarios/studies/study_file.hpp"

namespace fabricast {

/// The answer of `compare` and `plan` to --format toml: the file, which is not run.
struct StudySource : Result {
  StudySource(StudyFile given, const Arguments& arguments) : file(std::move(given)) {
    repeatable = false;
    for (const Flag& flag : arguments.command().flags) {
      if (flag.name.starts_with('-') && arguments.has(flag.name)) {
        warnings.add(flag.name + " has no effect with --format toml, which only prints the file");
      }
    }
  }
  [[nodiscard]] Value fields() const override { return Value::table({{"toml", file.text}}); }

  StudyFile file;
};

}  // namespace fabricast
