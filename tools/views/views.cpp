#include "tools/views/views.hpp"

#include <ostream>

#include "api/commands/calibrate.hpp"
#include "api/commands/collective.hpp"
#include "api/commands/compare.hpp"
#include "api/commands/fit.hpp"
#include "api/commands/import.hpp"
#include "api/commands/inspect.hpp"
#include "api/commands/list.hpp"
#include "api/commands/plan.hpp"
#include "api/commands/predict.hpp"
#include "api/commands/replay.hpp"
#include "api/commands/show.hpp"
#include "api/commands/train.hpp"
#include "api/commands/validate.hpp"
#include "api/run.hpp"
#include "api/study_source.hpp"
#include "base/json.hpp"
#include "tools/render/csv_writer.hpp"
#include "tools/render/fabric_drawing.hpp"
#include "tools/render/fabric_text.hpp"
#include "tools/render/text_table.hpp"
#include "tools/render/validation_plots.hpp"
#include "tools/report/comparison_text.hpp"
#include "tools/report/plan_text.hpp"
#include "tools/report/reports.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

/// The text of whichever of these types `result` has.
template <class Own, class... Others>
std::string text_among(const Result& result) {
  if constexpr (sizeof...(Others) > 0) {
    if (dynamic_cast<const Own*>(&result) == nullptr) {
      return text_among<Others...>(result);
    }
  }
  return text_of(dynamic_cast<const Own&>(result));
}

std::string text_in(const std::string& format, const Result& result) {
  if (const auto* shown = dynamic_cast<const ShowResult*>(&result)) {
    const Fabric& fabric = shown->summary.fabric;
    if (format == "toml") {
      return write_fabric_spec(fabric.spec());
    }
    return format == "dot"   ? fabric_dot(fabric)
           : format == "svg" ? fabric_svg(fabric)
                             : fabric_text(shown->summary);
  }
  if (const auto* sweep = dynamic_cast<const CollectiveSweep*>(&result);
      sweep != nullptr && format == "svg") {
    return busiest_link_svg(*sweep);
  }
  if (const auto* source = dynamic_cast<const StudySource*>(&result)) {
    return source->file.text;
  }
  if (const auto* compared = dynamic_cast<const CompareResult*>(&result)) {
    return comparison_text(compared->request.scenario, compared->comparison);
  }
  if (const auto* planned = dynamic_cast<const PlanResult*>(&result)) {
    return plan_text(planned->request.plan, planned->ranking, planned->picked);
  }
  return text_among<CalibrateResult, CollectiveSweep, FitResult, ImportResult, InspectResult,
                    ListResult, PredictResult, TrainResult, ValidateResult>(result);
}

void add_plan_files(const Arguments& arguments, const PlanResult& result,
                    std::vector<OutputFile>& files) {
  if (const auto path = arguments.text("--report")) {
    files.push_back(
        {"--report", *path, plan_report(result.request.plan, result.ranking, result.picked)});
  }
  if (const auto path = arguments.text("--parts")) {
    files.push_back({"--parts", *path, to_csv(result.parts_rows(false))});
  }
  if (const auto folder = arguments.text("--save"); folder && !result.ranking.options.empty()) {
    files.push_back({"--save", *folder + "/parts.csv", to_csv(result.parts_rows(true))});
  }
}

}  // namespace

void add_drawn_files(const Arguments& arguments, Result& result) {
  const std::optional<std::string> report = arguments.text("--report");
  if (const auto* compared = dynamic_cast<const CompareResult*>(&result);
      compared != nullptr && report) {
    result.files.push_back(
        {"--report", *report, comparison_report(compared->request.scenario, compared->comparison)});
  } else if (const auto* planned = dynamic_cast<const PlanResult*>(&result)) {
    add_plan_files(arguments, *planned, result.files);
  } else if (arguments.has("--plots")) {
    for (const ScoredTable& table : dynamic_cast<const ValidateResult&>(result).tables) {
      for (const auto& [name, svg] : validation_plots(table)) {
        result.files.push_back({"--plots", *arguments.text("--plots") + "/" + name, svg});
      }
    }
  }
}

void print(const Arguments& arguments, const Result& result, std::ostream& out) {
  const std::string format = arguments.format();
  const auto* replay = dynamic_cast<const ReplayResult*>(&result);
  if (replay != nullptr && (format == "table" || !replay->request.summary)) {
    print_replay(*replay, format, out);
  } else if (format == "json") {
    out << to_json(document_of(result.fields(), result.warnings));
  } else {
    out << printable(format == "csv" ? to_csv(result.rows()) : text_in(format, result));
  }
}

}  // namespace fabricast
