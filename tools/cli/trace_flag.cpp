#include "tools/cli/trace_flag.hpp"

#include "base/files.hpp"

namespace fabricast {

Flag trace_flag() { return {"--trace", "FILE", "Write a timeline that Perfetto opens"}; }

TraceFile::TraceFile(const Arguments& arguments)
    : path_(arguments.text("--trace")),
      trace_(arguments.has("--trace") ? std::make_unique<Trace>() : nullptr) {}

void TraceFile::save(Warnings& warnings) const {
  if (!trace_) {
    return;
  }
  write_file_atomically(path_, trace_->to_json());
  if (trace_->truncated()) {
    warnings.add(path_ + " holds only the start of the run, so that a viewer can still open it");
  }
}

}  // namespace fabricast
