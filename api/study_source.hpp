#pragma once

#include "api/command.hpp"
#include "scenarios/studies/study_file.hpp"

namespace fabricast {

/// The answer of `compare` and `plan` to --format toml: the file, which is not run.
struct StudySource : Result {
  explicit StudySource(StudyFile given) : file(std::move(given)) {}
  [[nodiscard]] Value fields() const override { return Value::table({{"toml", file.text}}); }

  StudyFile file;
};

}  // namespace fabricast
