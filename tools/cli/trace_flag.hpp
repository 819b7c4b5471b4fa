#pragma once

#include <memory>
#include <string>

#include "sim/trace.hpp"
#include "tools/cli/command.hpp"

namespace fabricast {

Flag trace_flag();

/// The timeline that `--trace` asks for.
class TraceFile {
 public:
  explicit TraceFile(const Arguments& arguments);
  /// Null without the flag.
  [[nodiscard]] Trace* trace() const { return trace_.get(); }
  /// Writes the file, if one was asked for, and warns if the timeline was cut short.
  void save(Warnings& warnings) const;

 private:
  std::string path_;
  std::unique_ptr<Trace> trace_;
};

}  // namespace fabricast
