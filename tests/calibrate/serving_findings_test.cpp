#include "calibrate/measurements/tables/serving_findings.hpp"

#include <algorithm>
#include <cmath>

#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"

namespace fabricast {
namespace {

using testing::within;

/// A made-up run on eight GPUs of one server, whose interval is 10% wide on either side.
RowResult run_on(const std::string& group, int pp, double measured, double predicted,
                 double communicating = 0) {
  Value columns = Value::table({{"tp", 8 / pp}, {"pp", pp}, {"replicas", 1}});
  for (const char* column :
       {"model", "weights", "engine", "input", "concurrency", "gpus", "source"}) {
    columns.set(column, "same");
  }
  return {.machine = {group, group, "server"},
          .row = {.columns = columns, .figures = {{"serving speed", measured}}},
          .outcome = {.predicted = {predicted},
                      .details = Value::table({{"interval_factor", 1.1},
                                               {"parts_error", 0},
                                               {"compute_error_weight", 1 - communicating},
                                               {"communication_error_weight", communicating}})}};
}

TEST_CASE("findings count rankings on each side, NVLink's gain, and runs within their interval") {
  const std::vector<Finding> findings =
      serving_findings({run_on("nvlink", 1, 100, 130), run_on("nvlink", 4, 120, 120),
                        run_on("pcie", 1, 20, 20), run_on("pcie", 4, 120, 120)});
  const auto share = [&](const char* name) {
    const auto found = std::ranges::find(findings, name, &Finding::name);
    return found == findings.end() ? -1 : found->share;
  };
  CHECK(share("pipelines_ranked_with_nvlink") == 0);
  CHECK(share("pipelines_ranked_without_nvlink") == 1);
  CHECK(share("nvlink_gain_median_error") == within(1e-9, 0.15));
  CHECK(share("interval_coverage") == 0.75);
}

TEST_CASE("error bars are sized to hold 80% of each kind of run") {
  std::vector<RowResult> runs;
  for (int i = 1; i <= 50; ++i) {
    runs.push_back(run_on("nvlink", 1, 1, std::exp(0.1 * i / 40), 0));
    runs.push_back(run_on("pcie", 1, 1, std::exp(-0.4 * i / 40), 1));
  }
  const Estimates sizes = serving_error_sizes(runs);
  CHECK(sizes.at("compute_error").value * eighty_percent == within(0.06, 0.1));
  CHECK(sizes.at("communication_error").value * eighty_percent == within(0.06, 0.4));
  runs.resize(5);
  CHECK(serving_error_sizes(runs).empty());
}

}  // namespace
}  // namespace fabricast
