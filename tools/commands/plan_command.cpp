#include "base/files.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/cli/report_flag.hpp"
#include "tools/report/fields.hpp"
#include "tools/report/plan_text.hpp"
#include "tools/report/reports.hpp"

namespace fabricast {
namespace {

Output run_plan(const Arguments& arguments) {
  const std::optional<std::string> report = report_path(arguments);
  const StudyFile file = open_plan(arguments.text("plan"));
  if (arguments.format() == "toml") {
    return {.text = file.text};
  }
  const Plan plan = read_plan(file, fabric_source(arguments, ""));
  const Ranking ranking = rank(plan, search(plan, arguments.workers()));
  if (report) {
    write_file_atomically(*report, plan_report(plan, ranking));
  }
  return {.fields = plan_fields(plan, ranking),
          .text = plan_text(plan, ranking),
          .warnings = ranking.warnings};
}

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "Rank candidate systems by cost per million output tokens",
          .examples = {"fabricast plan llama-70b-chat --report plan.html",
                       "fabricast plan llama-70b-chat --format toml"},
          .flags = with_fabric_overrides(
              {{"plan", "PLAN",
                "A plan file, or the example llama-70b-chat or pcie-sweep; --format toml prints "
                "its file",
                true},
               report_flag(),
               threads_flag()}),
          .own_formats = {"toml"},
          .run = run_plan};
}

}  // namespace fabricast
