#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/intervals.hpp"
#include "calibrate/measurements/scores.hpp"
#include "calibrate/measurements/tables/cells.hpp"
#include "calibrate/measurements/tables/readers.hpp"
#include "scenarios/workloads/training/training.hpp"

namespace fabricast {
namespace {

struct TrainingRun {
  TrainingJob job;
  Model model;
  /// Why its model cannot be loaded, which refuses this row alone.
  std::string refusal;
};

/// The collectives of one fabric. Fitting training never moves their parameters, so all its trials
/// use the curves that the first simulated.
class KeptCollectives {
 public:
  explicit KeptCollectives(MeasuredFabric fabric) : fabric_(std::move(fabric)) {}

  /// With the parameters under the fabric's own calibration.
  std::pair<std::shared_ptr<const CollectiveCache>, Parameters> with(const Parameters& parameters) {
    Estimates others = parameters.estimates();
    std::erase_if(others,
                  [](const auto& one) { return definition_of(one.first).group == "training"; });
    const std::scoped_lock lock(mutex_);
    if (!cache_ || others != others_) {
      cache_ = std::make_shared<const CollectiveCache>(fabric_.build(parameters));
      others_ = std::move(others);
    }
    Parameters calibrated = parameters;
    calibrated.set(fabric_.spec()->calibration.parameters);
    return {cache_, std::move(calibrated)};
  }

 private:
  MeasuredFabric fabric_;
  std::mutex mutex_;
  Estimates others_;
  std::shared_ptr<const CollectiveCache> cache_;
};

TrainingRun read_run(const Cells& cells, const std::string& file) {
  Value keys = Value::table();
  for (const std::string& key : training_job_keys()) {
    const bool is_count = key == "tp" || key == "pp" || key == "batch_tokens" ||
                          key == "sequence" || key == "micro_batches" || key == "lora_rank";
    const bool is_needed = key == "strategy" || key == "batch_tokens" || key == "sequence";
    if (const std::string cell = cells.text(key); is_needed || !cell.empty()) {
      // A spreadsheet's numbers may be grouped, which only the table's reader understands.
      keys.append(key, is_count ? Value(cells.count(key, 0)) : Value(cell))
          .written_at(cells.place(key));
    }
  }
  TrainingRun run{.job = read_training_job(keys)};
  try {
    run.model = load_model(cells.text("model"), "model", file);
  } catch (const InputError& error) {
    run.refusal = error.what();
  }
  return run;
}

Row row_of(const Cells& cells, const TrainingJob& job) {
  std::vector<std::string> names = training_job_keys();
  names.insert(names.begin(), "model");
  names.insert(names.end(), {"set", "source"});
  return {.index = cells.index(),
          .place = cells.place(),
          .columns = cells.columns(names),
          .label = fmt::format("{} {} {} tp{} pp{} {}/{}", cells.text("model"), job.trainer,
                               strategy_names(job.strategy), job.tp, job.pp, job.batch_tokens,
                               job.sequence),
          .quantity = "tok_s",
          .figures = {{"training speed", cells.positive("tok_s")}}};
}

RowOutcome outcome_of(const CollectiveCache& collectives, const Parameters& parameters,
                      const TrainingRun& run) {
  if (!run.refusal.empty()) {
    throw InputError(run.refusal);
  }
  const TrainingStep step =
      simulate_training(collectives, run.model, run.job, {.parameters = &parameters});
  return {.predicted = {step.tok_s},
          .details = Value::table({{"communication_share", step.communication_share},
                                   {"bottleneck", to_text(step.bottleneck)},
                                   {"memory_gb", in_gb(step.memory.total())},
                                   {"interval_factor", interval_around(1, step.terms).high}}),
          .errors = std::make_shared<const ErrorSources>(step.errors)};
}

/// For each two set-ups that ran the same jobs, the errors of the ratio of their speeds.
std::map<std::string, std::vector<double>> ratio_errors(const std::vector<RowResult>& results) {
  std::map<std::string, std::vector<const RowResult*>> runs_of_job;
  for (const RowResult& result : results) {
    Value job = result.row.columns;
    job.erase("set");
    job.erase("source");
    runs_of_job[to_json(job)].push_back(&result);
  }
  const auto overrides = [](const RowResult* run) { return run->row.columns.at("set").as_text(); };
  std::map<std::string, std::vector<double>> errors;
  for (auto& [job, runs] : runs_of_job) {
    std::ranges::sort(runs, {}, [&](const RowResult* run) {
      return std::pair(run->machine.name, overrides(run));
    });
    for (std::size_t next = 1; next < runs.size(); ++next) {
      const RowResult* a = runs[next - 1];
      const RowResult* b = runs[next];
      const bool same_machine = a->machine.name == b->machine.name;
      if (same_machine && overrides(a) == overrides(b)) {
        continue;
      }
      const std::optional<double> over = deviation_of(*a);
      const std::optional<double> under = deviation_of(*b);
      errors[a->machine.name + " over " +
             (same_machine ? "itself with " + overrides(b) : b->machine.name)]
          .push_back(over && under ? std::abs((1 + *over) / (1 + *under) - 1) : 1);
    }
  }
  return errors;
}

std::vector<Finding> training_findings(const std::vector<RowResult>& results) {
  std::map<std::string, std::vector<double>> errors;
  std::vector<double> deviations;
  for (const RowResult& result : results) {
    errors[result.machine.name].push_back(error_of(result));
    deviations.push_back(deviation_of(result).value_or(-1));
  }
  std::vector<double> medians(errors.size());
  std::ranges::transform(errors, medians.begin(), [](auto& own) { return median(own.second); });
  std::vector<Finding> findings = interval_findings(results, Ratios::judged);
  findings.push_back({"score", "Score of all machines", mean(medians)});
  findings.push_back({"median_bias", "Median signed error", median(deviations)});
  std::vector<double> all;
  for (const auto& [pair, own] : ratio_errors(results)) {
    findings.push_back({"ratio_error of " + pair,
                        fmt::format("Median error of {} ratios, {}", own.size(), pair),
                        median(own)});
    all.insert(all.end(), own.begin(), own.end());
  }
  if (!all.empty()) {
    findings.push_back(
        {"ratio_median_error", "Median error of a ratio between fabrics", median(all)});
    findings.push_back(
        {"ratio_worst_error", "Worst error of a ratio between fabrics", quantile(all, 1)});
  }
  return findings;
}

}  // namespace

Table training_table(std::string_view text, const std::string& file, Machines& machines) {
  Table table{.review = training_findings,
              .size_errors = [](const auto& rows) { return error_sizes(rows, Ratios::judged); }};
  const auto runs = std::make_shared<std::vector<TrainingRun>>();
  std::map<std::string, std::size_t> positions;
  for (Cells cells(text, file, {"fabric", "model", "strategy", "batch_tokens", "sequence", "tok_s"},
                   &machines.warnings);
       cells.next_row();) {
    const Machine& machine = machines.find(cells.text("fabric"), cells.place("fabric"));
    const TrainingJob& job = runs->emplace_back(read_run(cells, file)).job;
    const std::vector<std::string> overrides = cells.overrides("set");
    const auto [position, is_new] =
        positions.emplace(machine.name + "\n" + join(overrides, " "), table.setups.size());
    if (is_new) {
      const auto kept = std::make_shared<KeptCollectives>(machines.fabric(machine, overrides));
      const auto prepare = [kept, runs](const Parameters& parameters) -> Simulator {
        return [warm = kept->with(parameters), runs](const Row& row) {
          return outcome_of(*warm.first, warm.second, (*runs)[row.index]);
        };
      };
      table.setups.push_back({.machine = machine, .prepare = prepare});
    }
    table.setups[position->second].rows.push_back(row_of(cells, job));
  }
  return table;
}

}  // namespace fabricast
