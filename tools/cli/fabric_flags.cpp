#include "tools/cli/fabric_flags.hpp"

#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

std::vector<Flag> with_fabric_overrides(std::vector<Flag> flags) {
  flags.push_back({.name = "--set",
                   .value = "TABLE.KEY=VALUE",
                   .help = "Override a key of the fabric or of [serving]; repeatable",
                   .repeatable = true});
  flags.push_back({.name = "--calibration",
                   .value = "FILE",
                   .help = "Apply a calibrated file's fitted parts; repeatable",
                   .repeatable = true});
  return flags;
}

Flag fabric_flag() {
  return {.name = "--fabric",
          .value = "FABRIC",
          .help = "A preset's name or a fabric file",
          .required = true};
}

FabricSource fabric_source(const Arguments& arguments, const std::string& fabric) {
  return {.fabric = fabric,
          .overrides = arguments.all("--set"),
          .calibrations = arguments.all("--calibration"),
          .place = arguments.has("--fabric") ? "--fabric" : ""};
}

FabricSpec load_given_fabric(const Arguments& arguments, const std::string& flag) {
  FabricSpec spec = load_fabric_spec(fabric_source(arguments, arguments.text(flag)));
  check_serving_table(spec.serving);
  return spec;
}

}  // namespace fabricast
