#pragma once

#include "api/command.hpp"
#include "scenarios/studies/study_file.hpp"
#include "sim/trace.hpp"

// The flags that several commands share, and their readers.
namespace fabricast {

/// `flags` followed by --set and --calibration.
std::vector<Flag> with_fabric_overrides(std::vector<Flag> flags);
/// A required --fabric.
Flag fabric_flag();
/// The user's --set and --calibration, on `fabric` if there is one.
FabricSource fabric_source(const Arguments& arguments, const std::string& fabric = "");
/// The fabric, checked whole: a mistake in [serving] is refused even by a command that ignores it.
FabricSpec given_fabric(const Arguments& arguments);

/// `before`, the flags that name a model, a layout, an engine and workloads, and `after`. None is
/// marked as required, since `compare` can take them from a scenario.
std::vector<Flag> around_serving_flags(std::vector<Flag> before, const std::vector<Flag>& after);
Deployment given_deployment(const Arguments& arguments);
/// One for each --concurrency or --rate, in the order given.
std::vector<Workload> given_workloads(const Arguments& arguments);

Flag threads_flag();

Flag report_flag();
/// Refuses the endings that input files have, so that a slip of the hand cannot overwrite one.
void check_report_name(const Arguments& arguments);

Flag trace_flag();
/// The timeline that --trace asks for.
class TraceFile {
 public:
  explicit TraceFile(std::optional<std::string> path);
  /// Null without a path.
  [[nodiscard]] Trace* trace() const { return trace_.get(); }
  /// Adds the file, if there is one, and a warning if the timeline was cut short.
  void add_to(Result& result) const;

 private:
  std::optional<std::string> path_;
  std::unique_ptr<Trace> trace_;
};

}  // namespace fabricast
