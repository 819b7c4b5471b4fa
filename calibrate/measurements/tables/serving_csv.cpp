#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/measurements/intervals.hpp"
#include "calibrate/measurements/tables/cells.hpp"
#include "calibrate/measurements/tables/readers.hpp"
#include "calibrate/measurements/tables/serving_findings.hpp"
#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {
namespace {

/// TTFT hangs on scheduler settings that sources seldom state.
constexpr double ttft_weight = 0.5;
/// A larger run with separate prefill is only scored: its KV transfers are thousands of flows, and
/// would cost a fit more than all other rows together.
constexpr int most_clients_fitted_with_transfers = 256;

struct Run {
  Deployment deployment;
  /// Why its model cannot be loaded, which refuses this row alone.
  std::string refusal;
  Workload workload;
  std::vector<std::string> fabric_overrides;
};

/// Predictors for one fabric. Most of a fit's trials change no parameter of the collectives, and
/// can use the curves that an earlier trial simulated.
class WarmPredictors {
 public:
  explicit WarmPredictors(MeasuredFabric fabric) : fabric_(std::move(fabric)) {}

  Predictor with(const Parameters& parameters) {
    constexpr std::size_t most_kept = 16;
    const Fabric fabric = fabric_.build(parameters);
    Estimates key = parameters.estimates();
    std::erase_if(key,
                  [](const auto& one) { return definition_of(one.first).group != "collectives"; });
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(recent_, key, &Entry::first);
    if (known == recent_.end()) {
      recent_.emplace_front(std::move(key), Predictor(fabric));
    } else {
      recent_.splice(recent_.begin(), recent_, known);
    }
    if (recent_.size() > most_kept) {
      recent_.pop_back();
    }
    return recent_.front().second.with_parameters(fabric.parameters());
  }

 private:
  using Entry = std::pair<Estimates, Predictor>;

  MeasuredFabric fabric_;
  std::mutex mutex_;
  std::list<Entry> recent_;
};

Run read_run(const Cells& cells, const std::string& file) {
  const auto given = [&](std::string_view column) { return !cells.text(column).empty(); };
  const auto ways = [&](std::string_view column) {
    return given(column) ? cells.count(column) : 1;
  };
  Run run{
      .workload = {.input_tokens = cells.count("input"), .output_tokens = cells.count("output")}};
  Deployment& deployment = run.deployment;
  try {
    deployment.model = load_model(cells.text("model"), "model", file);
  } catch (const InputError& error) {
    run.refusal = error.what();
  }
  deployment.layout = {.tp = given("tp") ? std::optional(cells.count("tp")) : std::nullopt,
                       .pp = ways("pp"),
                       .ep = ways("ep"),
                       .replicas = ways("replicas"),
                       .gpus = cells.gpus("gpus"),
                       .in_index_order = true};
  if (given("weights")) {
    deployment.weights = cells.choice("weights", data_type_names);
  }
  if (given("kv")) {
    deployment.kv = cells.choice("kv", data_type_names);
  }
  if (given("engine")) {
    deployment.engine = parse_engine(cells.text("engine"), cells.place("engine"));
  }
  if (given("rate")) {
    run.workload.requests_per_s = cells.positive("rate");
  } else if (!same_name(cells.text("concurrency"), "max")) {
    run.workload.clients = cells.count("concurrency");
  }
  constexpr std::string_view prefix = "serving.";
  for (const std::string& setting : cells.overrides("set")) {
    const std::size_t equals = setting.find('=');
    if (lower_case(setting).starts_with(prefix)) {
      deployment.serving.set(setting.substr(prefix.size(), equals - prefix.size()),
                             Value(setting.substr(equals + 1)).written_at("set"));
    } else {
      run.fabric_overrides.push_back(setting);
    }
  }
  return run;
}

/// Its figures are the throughput, or failing that the TPOT, and then any TTFT.
Row row_of(const Cells& cells, const Run& run) {
  const std::optional<double> throughput = cells.reported("output_tok_s");
  const std::optional<double> tpot = cells.reported("tpot_ms");
  const std::optional<double> scored = throughput ? throughput : tpot;
  if (!scored) {
    throw InputError(cells.place(), "the row needs output_tok_s or tpot_ms");
  }
  const Layout& layout = run.deployment.layout;
  Row row{
      .index = cells.index(),
      .place = cells.place(),
      .columns = cells.columns({"model", "weights", "kv", "engine", "tp", "pp", "ep", "replicas",
                                "gpus", "input", "output", "concurrency", "set", "source"}),
      .label = fmt::format("{} tp{} pp{} {}/{} x {}", cells.text("model"), cells.text("tp"),
                           layout.pp, run.workload.input_tokens, run.workload.output_tokens,
                           cells.text("concurrency")),
      .quantity = throughput ? "output_tok_s" : "tpot_ms",
      .figures = {{"serving speed", *scored}}};
  if (const std::optional<double> ttft = cells.reported("ttft_ms")) {
    row.figures.push_back({"TTFT", *ttft, ttft_weight});
    row.columns.append("measured_ttft_ms", *ttft);
  }
  if (run.deployment.serving.find("prefill_tp") != nullptr &&
      run.workload.clients > most_clients_fitted_with_transfers) {
    row.figures.front().weight = 0;
  }
  return row;
}

/// How far the result moves for each unit of a parameter's members.
double weight_of(const ErrorSources& errors, std::string_view parameter) {
  double weight = 0;
  for (const auto& [key, group] : errors.sized) {
    weight = std::hypot(weight, key.starts_with(parameter) ? deviation_of(group.weights) : 0);
  }
  return weight;
}

RowOutcome outcome_of(const Predictor& predictor, const Run& run, const Row& row) {
  if (!run.refusal.empty()) {
    throw InputError(run.refusal);
  }
  const Prediction prediction = predictor.predict(run.deployment, run.workload);
  const ErrorSources errors = predictor.error_sources(run.deployment, run.workload, prediction);
  RowOutcome outcome{
      .predicted = {row.quantity == "tpot_ms" ? in_ms(prediction.tpot) : prediction.output_tok_s,
                    in_ms(prediction.ttft)},
      .details =
          Value::table({{"predicted_ttft_ms", in_ms(prediction.ttft)},
                        {"communication_share", prediction.communication_share},
                        {"bottleneck", to_text(prediction.bottleneck)},
                        {"interval_factor", interval_around(1, errors.terms()).high},
                        {"parts_error", deviation_of(errors.fixed)},
                        {"compute_error_weight", weight_of(errors, "compute_error")},
                        {"communication_error_weight", weight_of(errors, "communication_error")}}),
      .errors = std::make_shared<const ErrorSources>(errors)};
  outcome.predicted.resize(row.figures.size());
  return outcome;
}

}  // namespace

Table serving_table(std::string_view text, const std::string& file, Machines& machines) {
  Table table{.rows_worth_fitting = 40,
              .weighs_by_source = true,
              .review = serving_findings,
              .size_errors = [](const auto& rows) { return error_sizes(rows, Ratios::judged); }};
  const auto runs = std::make_shared<std::vector<Run>>();
  std::map<std::string, std::size_t> positions;
  for (Cells cells(text, file, {"fabric", "model", "input", "output", "concurrency"},
                   &machines.warnings);
       cells.next_row();) {
    const Machine& machine = machines.find(cells.text("fabric"), cells.place("fabric"));
    const Run& run = runs->emplace_back(read_run(cells, file));
    // Engines read different parameters, so a fit reruns less if each has its own set-up.
    const std::string key =
        join({machine.name, cells.text("engine"), join(run.fabric_overrides, " ")}, "\n");
    const auto [position, is_new] = positions.emplace(key, table.setups.size());
    if (is_new) {
      const auto predictors =
          std::make_shared<WarmPredictors>(machines.fabric(machine, run.fabric_overrides));
      const auto prepare = [predictors, runs](const Parameters& parameters) -> Simulator {
        return [predictor = predictors->with(parameters), runs](const Row& row) {
          return outcome_of(predictor, (*runs)[row.index], row);
        };
      };
      table.setups.push_back({.machine = machine, .prepare = prepare});
    }
    table.setups[position->second].rows.push_back(row_of(cells, run));
  }
  return table;
}

}  // namespace fabricast
