#include "scenarios/studies/measure_next.hpp"

#include <random>

#include <fmt/core.h>

#include "calibrate/calibration/calibrate.hpp"
#include "collectives/communicator.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

Contender serving_on(const FabricSpec& spec, int tp = 8) {
  const Deployment deployment{.model = load_model("qwen3-32b"), .layout = {.tp = tp}};
  const Workload workload{3500, 500, 64};
  const Predictor predictor{Fabric(spec)};
  return {
      .fabric = spec.id,
      .terms = predictor.error_terms(deployment, workload, predictor.predict(deployment, workload)),
      .gpus = first_gpus(tp),
      .benchmark = "the benchmark"};
}

FabricSpec preset(const std::string& name) { return load_fabric_spec({.fabric = name}); }

/// Calibrated on a noisy sweep of a simulated machine whose links are slower than the catalog's.
FabricSpec swept(const FabricSpec& spec) {
  Parameters hidden = Parameters::catalog();
  for (const char* key : {"pcie_kernel_efficiency", "staged_efficiency.zen4"}) {
    hidden.set(key, {.value = hidden.estimate(key).value * 0.85});
  }
  const Communicator machine(Fabric(spec, hidden), {first_gpus(8)}, spec.collectives);
  std::mt19937 random(1);
  std::uniform_real_distribution noise(0.98, 1.02);
  std::string table = "op,bytes,time_us\n";
  for (int power = 4; power <= 28; power += 2) {
    const Duration time = machine.run(Operation::all_reduce, bytes(1 << power)).time;
    table += fmt::format("all_reduce,{},{}\n", 1 << power, in_us(time) * noise(random));
  }
  const testing::TempFolder folder;
  return calibrate(gather_evidence({folder.write("sweep.csv", table)}, spec, {}), spec).spec;
}

double width_of(const Contender& a, const Contender& b) {
  const Interval interval = interval_around(1, terms_of_ratio(a.terms, b.terms));
  return interval.high - interval.low;
}

TEST_CASE("the sweep that measure_next asks for narrows the interval by about what it promised") {
  const Contender dual = serving_on(preset("dual-switch-144"));
  const Contender single = serving_on(preset("single-hop-320"));
  const NextMeasurement next = measure_next(single, dual).at(0);
  CHECK(next.fabric == "dual-switch-144");
  CHECK(next.command.starts_with("all_reduce_perf"));
  CHECK(next.narrows_by > 0.15);

  const Contender dual_after = serving_on(swept(preset("dual-switch-144")));
  const Contender single_after = serving_on(swept(preset("single-hop-320")));
  const double before = width_of(single, dual);
  CHECK(std::abs(1 - width_of(single, dual_after) / before - next.narrows_by) < 0.1);
  CHECK(std::abs(1 - width_of(single_after, dual_after) / before - next.narrows_by_with_both) <
        0.1);

  const std::vector<NextMeasurement> then = measure_next(single_after, dual_after);
  REQUIRE(then.size() == 2);
  CHECK(then.front().command == "the benchmark");
  CHECK(then.front().needs_both);
}

TEST_CASE("two single-switch servers differ by their chips, and share the model's errors") {
  const Contender single = serving_on(preset("single-hop-320"));
  const double alike = width_of(single, serving_on(preset("single-switch-144")));
  CHECK(alike > 0.02);
  CHECK(alike < width_of(single, serving_on(preset("dual-switch-144"))) / 3);
}

TEST_CASE("a sweep narrows only the mechanisms that it measured") {
  const FabricSpec spec = preset("dual-switch-144");
  FabricSpec staged = spec;
  staged.calibration.parameters["calibration_residual.staged-zen4"] = {0.04, 0, Basis::calibrated};
  CHECK(deviation_of(serving_on(staged).terms) < deviation_of(serving_on(spec).terms));
  CHECK(serving_on(staged, 4).terms == serving_on(spec, 4).terms);
}

TEST_CASE("the sweep runs on the deployment's GPUs with its settings, and equals need none") {
  ErrorSource source = "collectives";
  source.left_by_sweep = 0.5;
  const Contender a{"a", {{source, 0.1}}, {4, 5}, "NCCL_P2P_LEVEL=SYS"};
  const NextMeasurement next = measure_next(a, {"b"}).at(0);
  CHECK_CONTAINS(next.command, "CUDA_VISIBLE_DEVICES=4,5 NCCL_P2P_LEVEL=SYS all_reduce_perf");
  CHECK_CONTAINS(next.command, "-t 2");
  CHECK(next.narrows_by == testing::within(0.01, 0.5));
  CHECK(measure_next(a, a).empty());
}

}  // namespace
}  // namespace fabricast
