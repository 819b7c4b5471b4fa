// What users stored with a release, or wrote against it, keeps working. Predicted figures are not
// held, since every refit moves them.
#include <algorithm>

#include "base/text.hpp"
#include "base/toml.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "topologies/catalog/retired_parameters.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast::testing {
namespace {

std::string stored(const std::string& name) {
  return source_path("tests/compatibility/0.1/" + name);
}

/// Whether `path`, such as "results[].tp", leads to a value of that `kind` or to null. An empty
/// list passes, since a refit may empty it.
bool has_field(const Value& value, std::string_view path, std::optional<Value::Kind> kind) {
  if (path.empty() || value.is(Value::Kind::null)) {
    return !kind || value.is(*kind) || value.is(Value::Kind::null);
  }
  if (path.starts_with("[]")) {
    const auto leads_on = [&](const Value& item) { return has_field(item, path.substr(2), kind); };
    return value.items().empty() || std::ranges::any_of(value.items(), leads_on);
  }
  path.remove_prefix(path.starts_with('.') ? 1 : 0);
  const std::string_view key = path.substr(0, path.find_first_of(".["));
  const auto found = std::ranges::find(value.entries(), key, &Value::Entry::key);
  return found != value.entries().end() && has_field(found->value, path.substr(key.size()), kind);
}

std::vector<std::string> arguments_of(const std::string& command, const TempFolder& scratch) {
  std::vector<std::string> arguments;
  for (const std::string_view word : words(command)) {
    const std::string rest(word.substr(1));
    arguments.push_back(word[0] == '@'   ? stored(rest)
                        : word[0] == '%' ? scratch.path(rest)
                                         : std::string(word));
  }
  return arguments;
}

}  // namespace

TEST_CASE("every released command keeps its flags") {
  const Value released = read_toml_file(stored("interface.toml"));
  for (const auto& [command, flags] : released.at("flags").entries()) {
    const std::string help = run_cli({command, "--help"}).out;
    const auto offered = words(help, " ,\n");
    const std::string all = flags.as_text();
    for (const std::string_view flag : words(all)) {
      CHECK_MESSAGE(std::ranges::count(offered, flag) > 0, command, " ", flag);
    }
  }
}

TEST_CASE("released commands run on stored files, and keep their JSON fields") {
  const TempFolder scratch;
  const Value released = read_toml_file(stored("interface.toml"));
  for (const Value& run : released.at("run").items()) {
    INFO(run.at("command").as_text());
    const Value output = run_json(arguments_of(run.at("command").as_text(), scratch));
    for (const auto& [group, kind] : {std::pair<const char*, std::optional<Value::Kind>>{"any", {}},
                                      {"number", Value::Kind::number},
                                      {"text", Value::Kind::text},
                                      {"boolean", Value::Kind::boolean}}) {
      const Value fields = run.find(group) != nullptr ? run.at(group) : Value::list();
      for (const Value& field : fields.items()) {
        CHECK_MESSAGE(has_field(output, field.as_text(), kind), field.as_text());
      }
    }
  }
}

TEST_CASE("a stored fabric keeps all that it says") {
  const FabricSpec spec = load_fabric_spec({.fabric = stored("hand-written.toml")});
  CHECK(spec.name == "Rack 7");
  CHECK(spec.gpu.id == "h100-nvl");
  CHECK(spec.gpu.memory == gib(96));
  CHECK(spec.cpus.at(0).numa_nodes == 2);
  CHECK(spec.cpus.at(1).part.memory_bandwidth == gb_per_s(500));
  CHECK(spec.cpus.at(1).port.lanes == 8);
  CHECK(spec.switches.at(0).uplink == LinkSpec{.generation = 4, .count = 2});
  CHECK(spec.switches.at(1).gpus == GpuList{4, 5});
  CHECK(spec.links.at(0).link.bandwidth == gb_per_s(50));
  CHECK(spec.pcie.generation == 5);
  CHECK(spec.nvlink.edges == std::vector<NvlinkEdge>{{0, 1, 12}, {2, 3, 6}});
  CHECK(spec.cluster.nics == 2);
  CHECK(spec.cluster.latency == microseconds(3));
  CHECK(spec.cluster.oversubscription == 2);
  CHECK_FALSE(spec.cluster.gpudirect);
  CHECK(spec.collectives.version == Version{2, 27, 5});
  CHECK(spec.collectives.p2p_level == P2pLevel::sys);
  CHECK(spec.serving.entries().size() == 9);
  CHECK(spec.cost.price == 250'000);
  CHECK(spec.cost.power == watts(9500));
  CHECK(load_fabric_spec({.fabric = stored("imported.toml")}).gpu_count == 4);
  CHECK(load_fabric_spec({.fabric = stored("own-gpu.toml")}).gpu.nvlink_bandwidth == gb_per_s(25));
}

TEST_CASE("each parameter of a stored calibration is kept, converted, or named in a warning") {
  for (const char* name : {"calibrated.toml", "every-parameter.toml"}) {
    const FabricSpec spec = load_fabric_spec({.fabric = stored(name)});
    const Value file = read_toml_file(stored(name));
    for (const auto& [key, estimate] : file.at("calibration").at("parameters").entries()) {
      const std::string parameter = key.substr(0, key.find('.'));
      const Value* rule = retired_parameters().find(parameter);
      INFO(parameter);
      if (rule == nullptr) {
        CHECK(spec.calibration.parameters.at(key).value == estimate.at("value").as_number());
      } else if (const Value* successor = rule->find("becomes")) {
        const auto next = spec.calibration.parameters.lower_bound(successor->as_text());
        REQUIRE(next != spec.calibration.parameters.end());
        CHECK(next->first.starts_with(successor->as_text()));
      } else {
        CHECK_CONTAINS(join(spec.warnings.messages(), "\n"), parameter);
      }
    }
  }
}

TEST_CASE("a stored scenario, plan and probe output are read whole") {
  const Value scenario = run_json({"compare", stored("scenario.toml")});
  CHECK(scenario.at("results").items().size() == 8);
  CHECK(scenario.at("claims").items().at(1).at("checks").items().size() == 2);
  CHECK(scenario.at("what_ifs").items().size() == 2);

  const Value plan = run_json({"plan", stored("plan.toml")});
  std::vector<double> prices;
  for (const Value& result : plan.at("results").items()) {
    prices.push_back(result.at("price").as_number());
    CHECK(result.at("workloads").items().size() == 2);
  }
  std::ranges::sort(prices);
  CHECK(prices == std::vector<double>{114'000, 114'000, 128'000});

  CHECK(run_json({"inspect", stored("simulated-probe.json")}).at("simulated").as_bool());
}

}  // namespace fabricast::testing
