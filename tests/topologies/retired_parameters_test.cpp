#include "topologies/catalog/retired_parameters.hpp"

#include <algorithm>

#include "base/toml.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

FabricSpec calibrated_with(const std::string& parameters) {
  return parse_fabric_spec("extends = \"dual-switch-144\"\n[calibration.parameters]\n" + parameters,
                           "mine.toml", {});
}

TEST_CASE("every retired parameter is gone, and has a successor or a reason") {
  for (const auto& [name, rule] : retired_parameters().entries()) {
    INFO(name);
    rule.allow_keys({"becomes", "times", "because"});
    CHECK(std::ranges::count(parameter_definitions(), name, &ParameterDefinition::name) == 0);
    const FabricSpec spec = calibrated_with(name + " = 1");
    const bool has_successor = rule.find("becomes") != nullptr;
    CHECK(spec.calibration.parameters.size() == (has_successor ? 1 : 0));
    CHECK(spec.warnings.messages().size() == (has_successor ? 0 : 1));
  }
}

TEST_CASE("a stored enqueue time keeps its meaning on the CPU that it was measured on") {
  const FabricSpec spec =
      calibrated_with(R"("Enqueue-Time.zen4" = { value = 4, uncertainty = 0.1 })");
  const Estimate converted = spec.calibration.parameters.at("enqueue_cost.zen4");
  CHECK(converted.value / spec.cpus.front().part.core_speed == within(1e-9, 4));
  CHECK(converted.uncertainty == 0.1);
  CHECK(converted.basis == Basis::calibrated);
}

TEST_CASE("a parameter without a successor is named in a warning, and the others are kept") {
  const FabricSpec spec = calibrated_with("root_complex_share = 0.5\nport_latency = 0.3\n");
  CHECK_CONTAINS(spec.warnings.messages().at(0), "mine.toml:3");
  CHECK_CONTAINS(spec.warnings.messages().at(0), "root_complex_share");
  CHECK(spec.calibration.parameters.at("port_latency").value == 0.3);
  CHECK_CONTAINS(error_of([] { return calibrated_with("root_complex = 0.5"); }),
                 "unknown parameter");
}

TEST_CASE("a converted value stays in range, and yields to its successor's own") {
  const Value rules = parse_toml(R"(old = { becomes = "port_latency", times = 10 })", "rules");
  const auto migrated = [&](const std::string& stored) {
    Warnings warnings;
    return read_calibrated(parse_toml(stored, "stored"), {}, warnings, rules)
        .at("port_latency")
        .value;
  };
  CHECK(migrated(R"("old.member" = 0.03)") == within(1e-9, 0.3));
  CHECK(migrated("old = 100") == definition_of("port_latency").highest);
  CHECK(migrated("old = 0.03\nport_latency = 0.5") == 0.5);
}

}  // namespace
}  // namespace fabricast
