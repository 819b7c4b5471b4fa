#include "topologies/spec/load.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/catalog/retired_parameters.hpp"
#include "topologies/spec/document.hpp"
#include "topologies/spec/doubtful_figures.hpp"
#include "topologies/spec/doubtful_parts.hpp"
#include "topologies/spec/doubtful_settings.hpp"
#include "topologies/spec/wiring.hpp"

namespace fabricast {
namespace {

const Value& table_of(const Value& document, std::string_view key) {
  static const Value empty = Value::table();
  const Value* table = document.find(key);
  return table != nullptr ? *table : empty;
}

template <class Field, class Enum, std::size_t Count>
void read_choice(const Value& table, std::string_view key, const EnumNames<Enum, Count>& names,
                 Field& field) {
  if (const Value* given = table.find(key)) {
    field = names.parse(given->as_text(), given->place());
  }
}

void read_gpu(const Value& document, FabricSpec& spec) {
  if (const Value* gpu = document.find("gpu")) {
    spec.gpu = read_part<GpuPart>(*gpu);
    return;
  }
  if (!entries_of(document, "cpu").empty()) {
    document.fail(
        "the key 'gpu' is missing; add an id from 'fabricast list gpus' above the first "
        "table, like gpu = \"h100-sxm\"");
  }
  spec.gpu = catalog_part<GpuPart>("h100-sxm");
  spec.gpu_assumed = true;
}

PcieSpec read_pcie(const Value& table, const GpuPart& gpu) {
  table.allow_keys({"p2p", "acs", "generation", "collapse"});
  PcieSpec pcie{.p2p = gpu.pcie_p2p};
  if (const Value* p2p = table.find("p2p")) {
    pcie.p2p = p2p->as_bool();
  }
  if (const Value* acs = table.find("acs")) {
    pcie.acs = acs->as_bool();
  }
  if (const Value* generation = table.find("generation")) {
    pcie.generation = read_pcie_generation(*generation);
  }
  if (const Value* collapse = table.find("collapse")) {
    pcie.collapse = collapse->as_bool();
  }
  return pcie;
}

int read_nvlink_nodes(const Value& document, const Value& given, const FabricSpec& spec) {
  const int nodes = given.as_count(1, most_gpus);
  if (spec.nvlink.kind == NvlinkKind::nvswitch) {
    return nodes;
  }
  const bool switched_off =
      spec.nvlink.kind == NvlinkKind::none && document.find("nvlink") != nullptr;
  if (nodes > 1 && !switched_off) {
    given.fail("servers share NVLink only through NVSwitch; set nvlink.kind to 'switch'");
  }
  return 1;
}

bool every_gpu_has_a_parent(const FabricSpec& spec) {
  std::ptrdiff_t on_switches = 0;
  for (const SwitchSpec& chip : spec.switches) {
    on_switches += std::ssize(chip.gpus);
  }
  return !spec.cpus.empty() || on_switches == spec.gpu_count;
}

void read_network(const Value& table, ClusterSpec& cluster) {
  read_choice(table, "network", network_names, cluster.network);
  const Value* latency = table.find("latency");
  cluster.latency = latency != nullptr ? latency->as_duration() : usual_latency(cluster.network);
  const Value* rate = table.find("nic_bandwidth");
  cluster.nic_bandwidth = rate != nullptr ? rate->as_rate() : usual_nic_bandwidth(cluster.network);
  if (const Value* ratio = table.find("oversubscription")) {
    const std::string text = ratio->as_text();
    const Value figure = text.ends_with(":1") ? text.substr(0, text.size() - 2) : text;
    cluster.oversubscription = Value(figure).written_at(ratio->place()).as_number(1, 1000);
  }
  if (const Value* leaf = table.find("leaf_nodes")) {
    cluster.leaf_nodes = leaf->as_count(1, most_gpus);
  }
}

ClusterSpec read_cluster(const Value& document, const FabricSpec& spec) {
  const Value& table = table_of(document, "cluster");
  table.allow_keys({"nodes", "nvlink_nodes", "nics", "nic_bandwidth", "latency", "oversubscription",
                    "gpudirect", "network", "leaf_nodes"});
  ClusterSpec cluster;
  if (const Value* nodes = table.find("nodes")) {
    cluster.nodes = nodes->as_count(1, most_gpus);
    if (cluster.nodes * spec.gpu_count > most_gpus) {
      nodes->fail(fmt::format("{} servers of {} GPUs pass the limit of {} GPUs; use fewer",
                              cluster.nodes, spec.gpu_count, most_gpus));
    }
  }
  if (const Value* domain = table.find("nvlink_nodes")) {
    cluster.nvlink_nodes = std::min(cluster.nodes, read_nvlink_nodes(document, *domain, spec));
  }
  const bool networked = cluster.nodes > cluster.nvlink_nodes;
  const Value* nics = table.find("nics");
  cluster.nics = nics != nullptr ? nics->as_count(0, most_gpus) : networked ? spec.gpu_count : 0;
  if (nics != nullptr && networked && cluster.nics == 0) {
    nics->fail("servers without adapters have no route to each other; give each at least one");
  }
  if (cluster.nodes > 1 && cluster.nics > 0 && !every_gpu_has_a_parent(spec)) {
    table.fail("adapters sit beside the GPUs on a switch; list each GPU in a [[switch]]'s gpus");
  }
  read_network(table, cluster);
  if (const Value* gpudirect = table.find("gpudirect")) {
    cluster.gpudirect = gpudirect->as_bool();
  }
  return cluster;
}

std::optional<Version> read_version(const Value* given) {
  if (given == nullptr) {
    return std::nullopt;
  }
  const Version version = parse_version(given->as_text(), given->place());
  if (given->is(Value::Kind::number) && version.minor < 10) {
    given->fail(fmt::format("as a number, {0} cannot be told from {0}0; put it in quotes",
                            to_text(version)));
  }
  return version;
}

CollectiveSettings read_collectives(const Value& table) {
  table.allow_keys({"library", "version", "algorithm", "protocol", "channels", "p2p_level",
                    "launch", "nvls", "gdr_level", "pxn", "nics_in_server", "symmetric_memory",
                    "one_shot_pushes", "engine_version", "pcie_all_reduce"});
  CollectiveSettings settings;
  read_choice(table, "library", library_names, settings.library);
  read_choice(table, "algorithm", algorithm_names, settings.algorithm);
  read_choice(table, "protocol", protocol_names, settings.protocol);
  read_choice(table, "p2p_level", p2p_level_names, settings.p2p_level);
  read_choice(table, "gdr_level", p2p_level_names, settings.gdr_level);
  read_choice(table, "launch", launch_names, settings.launch);
  settings.version = read_version(table.find("version"));
  settings.engine_version = read_version(table.find("engine_version"));
  if (const Value* channels = table.find("channels")) {
    settings.channels = channels->as_count(1, 64);
  }
  for (const auto& [key, flag] : {std::pair("nvls", &settings.nvls),
                                  {"pxn", &settings.pxn},
                                  {"pcie_all_reduce", &settings.pcie_all_reduce},
                                  {"one_shot_pushes", &settings.one_shot_pushes},
                                  {"nics_in_server", &settings.nics_in_server},
                                  {"symmetric_memory", &settings.symmetric_memory}}) {
    if (const Value* given = table.find(key)) {
      *flag = given->as_bool();
    }
  }
  return settings;
}

/// A change in the number of servers scales the figures that were written before it.
CostSpec read_cost(const Value& table, const Value& costed, int nodes) {
  table.allow_keys({"price", "power"});
  const auto scale = [&](std::string_view key) {
    return 1.0 * nodes / costed.at(key).as_count(1, most_gpus);
  };
  CostSpec cost;
  if (const Value* price = table.find("price")) {
    cost.price = price->as_number(0, 1e12) * scale("price");
  }
  if (const Value* power = table.find("power")) {
    cost.power = power->as_power() * scale("power");
  }
  return cost;
}

/// A key that names no part was still measured through one kind of GPU, so it needs `same_gpus`.
void add_calibration(const Value& document, FabricSpec& spec, bool same_gpus = true) {
  const Value& table = table_of(document, "calibration");
  Calibration& calibration = spec.calibration;
  table.allow_keys({"sources", "parameters"});
  if (const Value* sources = table.find("sources")) {
    for (const Value& source : sources->items()) {
      calibration.sources.push_back(source.as_text());
    }
  }
  if (const Value* parameters = table.find("parameters")) {
    const std::vector<Value>& cpus = entries_of(document, "cpu");
    const Value* model = cpus.empty() ? nullptr : cpus.front().find("model");
    const CpuPart host = model != nullptr ? read_part<CpuPart>(*model) : CpuPart();
    for (const auto& [key, estimate] : read_calibrated(*parameters, host, spec.warnings)) {
      if (same_gpus || key.find('.') != std::string::npos) {
        calibration.parameters[key] = estimate;
      }
    }
  }
}

FabricSpec read_spec(const FabricText& fabric, const FabricSource& source) {
  Value document = fabric_document(fabric);
  merge(document, source.changes);
  note_costed_servers(document, source.changes);
  // What the overrides alone say about the keys that must be told from the file's.
  Value overridden = Value::table();
  for (const std::string& assignment : source.overrides) {
    apply_override(document, assignment);
    const std::string table = name_key(assignment.substr(0, assignment.find_first_of(".=")));
    if (table == "serving" || table == "cost") {
      apply_override(overridden, assignment);
    }
  }
  note_costed_servers(document, overridden);
  const Value costed = table_of(document, costed_servers);
  document.erase(costed_servers);
  document.allow_keys({"format", "name", "gpu", "extends", "cpu", "switch", "link", "pcie",
                       "nvlink", "cluster", "collectives", "calibration", "cost", "serving",
                       "caveat"});
  const Value* name = document.find("name");
  FabricSpec spec{.id = fabric.id, .name = name != nullptr ? name->as_text() : fabric.id};
  if (const Value* caveat = document.find("caveat");
      caveat != nullptr && !caveat->as_text().empty()) {
    spec.warnings.add(spec.id + ": " + caveat->as_text());
  }
  read_gpu(document, spec);
  const std::vector<SpareLanes> spare = read_wiring(document, spec);
  spec.pcie = read_pcie(table_of(document, "pcie"), spec.gpu);
  if (const Value* nvlink = document.find("nvlink")) {
    spec.nvlink = read_nvlink(*nvlink, spec.gpu, spec.gpu_count);
  }
  spec.cluster = read_cluster(document, spec);
  spec.collectives = read_collectives(table_of(document, "collectives"));
  warn_of_nic_lanes(spare, spec);
  warn_of_nccl_version(spec);
  spec.cost = read_cost(table_of(document, "cost"), costed, spec.cluster.nodes);
  add_calibration(document, spec);
  spec.serving = table_of(document, "serving");
  if (!spec.serving.is(Value::Kind::table)) {
    spec.serving.fail("expected a [serving] table");
  }
  for (const Value::Entry& entry : table_of(overridden, "serving").entries()) {
    spec.overridden_serving_keys.push_back(entry.key);
  }
  spec.warnings.add(doubtful_figures(document));
  return spec;
}

}  // namespace

FabricSpec load_fabric_spec(const FabricSource& source) {
  const bool only_changes = source.fabric.empty() && !source.changes.entries().empty();
  FabricSpec spec =
      read_spec(only_changes ? FabricText{"design", source.written_in, "format = 1"}
                             : find_fabric(source.fabric, source.written_in, source.place),
                source);
  for (const std::string& path : source.calibrations) {
    const Value document = fabric_document(find_fabric(path, source.written_in, "--calibration"));
    if (document.find("calibration") == nullptr) {
      document.fail("this file has no [calibration]; give one that 'fabricast calibrate' wrote");
    }
    FabricSpec measured;
    read_gpu(document, measured);
    add_calibration(document, spec,
                    measured.gpu_assumed || measured.gpu.architecture == spec.gpu.architecture);
  }
  spec.warnings.add(doubtful_parts(spec));
  return spec;
}

FabricSpec parse_fabric_spec(std::string_view text, const std::string& file,
                             const std::vector<std::string>& overrides) {
  FabricSpec spec = read_spec({file_stem(file), file, std::string(text)}, {.overrides = overrides});
  spec.warnings.add(doubtful_parts(spec));
  return spec;
}

}  // namespace fabricast
