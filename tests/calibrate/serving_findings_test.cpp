#include "calibrate/measurements/tables/serving_findings.hpp"

#include <algorithm>
#include <cmath>

#include "calibrate/measurements/intervals.hpp"
#include "tests/support/checks.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {
namespace {

using testing::within;

/// A made-up run on eight GPUs of one server, whose interval is about 10% wide on either side.
RowResult run_on(const std::string& group, int pp, double measured, double predicted,
                 const std::string& size_key = "compute_error.dense") {
  Value columns = Value::table({{"tp", 8 / pp}, {"pp", pp}, {"replicas", 1}});
  for (const char* column :
       {"model", "weights", "engine", "input", "concurrency", "gpus", "source"}) {
    columns.set(column, "same");
  }
  auto errors = std::make_shared<ErrorSources>();
  errors->sized[size_key] = {.size = 0.075, .weights = {{group, 1}}};
  return {.machine = {group, group, "server"},
          .row = {.columns = columns, .figures = {{"serving speed", measured}}},
          .outcome = {.predicted = {predicted}, .errors = errors}};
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
  CHECK(share("interval_coverage_nvlink") == 0.5);
  CHECK(share("interval_coverage_pcie") == 1);
  CHECK(share("ratio_interval_coverage") == 0.5);
}

TEST_CASE("error bars are sized to hold 80% of each kind of run") {
  std::vector<RowResult> runs;
  for (int i = 1; i <= 2000; ++i) {
    runs.push_back(run_on("nvlink", 1, 1, std::exp(0.1 * i / 1600)));
    runs.push_back(run_on("pcie", 1, 1, std::exp(-0.2 * i / 1600), "communication_error"));
  }
  const Estimates sizes = error_sizes(runs, Ratios::ignored);
  CHECK(sizes.at("compute_error.dense").value * eighty_percent == within(0.06, 0.1));
  CHECK(sizes.at("communication_error").value * eighty_percent == within(0.06, 0.2));
  runs.resize(5);
  CHECK(error_sizes(runs, Ratios::ignored).empty());
}

}  // namespace
}  // namespace fabricast
