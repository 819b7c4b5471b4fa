#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "tools/cli/command.hpp"

namespace fabricast {

inline Flag report_flag() { return {"--report", "R.html", "Also write a self-contained page"}; }

/// Refuses the names that input files have, so that a slip of the hand cannot overwrite one.
inline std::optional<std::string> report_path(const Arguments& arguments) {
  const std::string path = arguments.text("--report");
  if (lower_case(path).ends_with(".toml") || lower_case(path).ends_with(".json")) {
    throw InputError("--report", "the report is an HTML page; give it a name like report.html");
  }
  return arguments.has("--report") ? std::optional(path) : std::nullopt;
}

}  // namespace fabricast
