// FABRICAST_PARSER=NAME fabricast-fuzz CORPUS
// Whatever the bytes, a parser must return or throw an InputError.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "calibrate/logs/log.hpp"
#include "calibrate/logs/probe_machine.hpp"
#include "collectives/replay/replay.hpp"
#include "scenarios/studies/compare/scenario.hpp"
#include "scenarios/studies/plan/plan.hpp"
#include "scenarios/workloads/models/model_config.hpp"
#include "scenarios/workloads/serving/deployment.hpp"
#include "scenarios/workloads/serving/request_log.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

constexpr const char* file = "input";

template <class Action>
void unless_refused(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const InputError&) {
    return;
  }
}

/// Such an input would have the parser read the machine's own files and devices.
bool names_outside_path(const std::string& text) {
  for (const char* mark : {"\"/", "'/", "=/", "= /", "../"}) {
    if (text.find(mark) != std::string::npos) {
      return true;
    }
  }
  return false;
}

/// What was accepted can be written out and read back, and builds or is refused.
void use_fabric(const FabricSpec& spec) {
  const std::string written = write_fabric_spec(spec, {});
  try {
    parse_fabric_spec(written, "written");
  } catch (const InputError& error) {
    throw std::logic_error(error.what() + ("\n" + written));
  }
  if (const Fabric fabric(spec); fabric.gpu_count() > 1) {
    static_cast<void>(fabric.route(0, fabric.gpu_count() - 1));
  }
}

void fuzz_units(const std::string& text) {
  unless_refused([&] { return to_text(parse_bytes(text, file)); });
  unless_refused([&] { return to_text(parse_rate(text, file)); });
  unless_refused([&] { return to_text(parse_duration(text, file)); });
  unless_refused([&] { return to_text(parse_gpu_list(text, file)); });
  unless_refused([&] { return parse_power(text, file); });
  unless_refused([&] { return parse_engine(text, file); });
}

void fuzz_json(const std::string& text) { to_json(parse_json(text, file)); }

void fuzz_schedule(const std::string& text) {
  static const Fabric fabric(load_fabric_spec({.fabric = "dual-switch-144"}));
  replay_copies(parse_copy_schedule(text, file, fabric.gpu_count()), fabric);
}

void fuzz_fabric(const std::string& text) { use_fabric(parse_fabric_spec(text, file)); }

void fuzz_override(const std::string& text) {
  use_fabric(load_fabric_spec({.fabric = "dual-switch-144", .overrides = {text}}));
}

void fuzz_topology(const std::string& text) {
  const auto import_machine = [](const DetectedMachine& machine) {
    use_fabric(fabric_of_machine(machine, {.gpu = "h100-sxm"}, file).spec);
  };
  if (const auto kind = detect_dump(text)) {
    import_machine(read_dump(*kind, text, file));
  } else if (const auto machine = machine_of_probe(text, file)) {
    import_machine(*machine);
  }
}

void fuzz_log(const std::string& text) { read_log(text, file); }

void fuzz_model(const std::string& text) { read_model_config(text, file); }

void fuzz_requests(const std::string& text) { read_request_log(text, file); }

void fuzz_study(const std::string& text) {
  const StudyFile study{file, text, parse_toml(text, file)};
  unless_refused([&] { return read_scenario(study); });
  unless_refused([&] { return read_plan(study); });
}

struct Parser {
  std::string name;
  void (*parse)(const std::string& text);
};

Parser chosen_parser() {
  const std::vector<Parser> parsers{{"units", fuzz_units},       {"json", fuzz_json},
                                    {"schedule", fuzz_schedule}, {"fabric", fuzz_fabric},
                                    {"override", fuzz_override}, {"topology", fuzz_topology},
                                    {"log", fuzz_log},           {"model", fuzz_model},
                                    {"study", fuzz_study},       {"requests", fuzz_requests}};
  const char* const wanted = std::getenv("FABRICAST_PARSER");
  std::vector<std::string> names;
  for (const Parser& parser : parsers) {
    if (wanted != nullptr && same_name(wanted, parser.name)) {
      return parser;
    }
    names.push_back(parser.name);
  }
  std::fprintf(stderr, "set FABRICAST_PARSER to one of: %s\n", join(names, ", ").c_str());
  std::_Exit(2);
}

}  // namespace
}  // namespace fabricast

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabricast;
  static const Parser parser = chosen_parser();
  unless_refused([&] {
    if (const std::string text = decode_text({data, data + size}, file);
        !names_outside_path(text)) {
      parser.parse(text);
    }
  });
  return 0;
}
