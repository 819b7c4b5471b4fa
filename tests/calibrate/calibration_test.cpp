#include <algorithm>
#include <map>

#include "calibrate/calibration/calibrate.hpp"
#include "tests/calibrate/simulated_device.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::within;

FabricSpec healthy() { return load_fabric_spec({.fabric = "dual-switch-144"}); }

/// A link, a root complex, a latency and a GPU that differ from the catalog by these factors.
const std::map<std::string, double> hidden_factors{{"pcie_efficiency.pex89144", 0.9},
                                                   {"root_peer_efficiency.zen4", 0.85},
                                                   {"staged_copy_efficiency", 1.12},
                                                   {"kernel_base.blackwell-rtx", 1.25},
                                                   {"gemm_bandwidth.blackwell-rtx", 0.9}};

Parameters hidden_parameters() {
  Parameters hidden = Parameters::catalog();
  for (const auto& [key, factor] : hidden_factors) {
    hidden.set(key, {.value = hidden.estimate(key).value * factor});
  }
  return hidden;
}

/// Probes `machine`, and calibrates the healthy fabric with the result.
CalibrationResult calibrated_on(const FabricSpec& machine, const testing::SimulatedProbe& probe) {
  const testing::TempFolder folder;
  const std::string file = folder.write(
      "probe.json", testing::simulated_probe_output(Fabric(machine, hidden_parameters()), probe));
  return calibrate(gather_evidence({file}, healthy(), {}), healthy());
}

void check_recovered(const CalibrationResult& result) {
  const Parameters hidden = hidden_parameters();
  for (const auto& [key, factor] : hidden_factors) {
    INFO(key);
    const auto found = std::ranges::find(result.parameters, key, &CalibratedParameter::key);
    REQUIRE(found != result.parameters.end());
    CHECK(found->identified);
    CHECK(found->after == within(0.03, hidden.estimate(key).value));
  }
  CHECK(result.overall.after < 0.02);
}

TEST_CASE("hidden parameters are recovered within 3% from probe output with 2% noise") {
  const CalibrationResult result = calibrated_on(healthy(), {.noise = 0.02});
  check_recovered(result);
  CHECK(result.faults.empty());
  CHECK(result.overall.before > 0.05);
  CHECK(result.spec.calibration.sources ==
        std::vector<std::string>{"probe.json (simulated probe)"});
}

TEST_CASE("a planted x8 link is named, and does not leak into the parts") {
  testing::SimulatedProbe probe;
  SUBCASE("from the link's state") { probe.shows_links = true; }
  SUBCASE("from timings alone") { probe.shows_links = false; }
  FabricSpec machine = healthy();
  machine.links.push_back({"gpu5", "sw1", {.lanes = 8}});
  const CalibrationResult result = calibrated_on(machine, probe);
  REQUIRE(result.faults.size() == 1);
  CHECK_CONTAINS(result.faults.front().message, "gpu5->sw1");
  CHECK_CONTAINS(result.faults.front().message, "x8");
  REQUIRE(result.spec.links.size() == 1);
  CHECK(result.spec.links.front().link.lanes == 8);
  check_recovered(result);
}

TEST_CASE("the probe's word on ACS and peer access is flagged and written into the fabric") {
  FabricSpec machine = healthy();
  FaultKind expected = FaultKind::acs;
  SUBCASE("ACS") { machine.pcie.acs = true; }
  SUBCASE("peer access") {
    machine.pcie.p2p = false;
    expected = FaultKind::p2p;
  }
  const CalibrationResult result = calibrated_on(machine, {});
  REQUIRE_FALSE(result.faults.empty());
  CHECK(std::ranges::count(result.faults, expected, &Fault::kind) == std::ssize(result.faults));
  CHECK(result.spec.pcie == machine.pcie);
  CHECK(result.overall.after < 0.02);
}

}  // namespace
}  // namespace fabricast
