#include "api/commands/list.hpp"

#include <array>

#include "api/fields.hpp"
#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/toml.hpp"
#include "scenarios/workloads/models/model.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

ListRequest read_request(const Arguments& arguments) { return {arguments.text("KIND")}; }

Value fields_of(const GpuPart& gpu) {
  return Value::table({{"memory_gb", in_gb(gpu.memory)},
                       {"memory_gb_s", in_gb_s(gpu.memory_bandwidth)},
                       {"bf16_tflops", in_tflops(gpu.bf16)},
                       {"pcie_generation", gpu.pcie_generation},
                       {"p2p", gpu.pcie_p2p},
                       {"nvlink_gb_s", if_positive(in_gb_s(gpu.nvlink_bandwidth) * gpu.nvlinks)}});
}

Value fields_of(const CpuPart& cpu) {
  return Value::table({{"pcie_generation", cpu.pcie_generation},
                       {"lanes", cpu.lanes},
                       {"most_sockets", cpu.most_sockets},
                       {"memory_gb_s", in_gb_s(cpu.memory_bandwidth)}});
}

Value fields_of(const SwitchPart& chip) {
  return Value::table({{"pcie_generation", chip.pcie_generation},
                       {"lanes", chip.lanes},
                       {"latency_us", in_us(chip.latency)},
                       {"reduction", chip.reduction},
                       {"multicast", chip.multicast}});
}

template <class Part>
Value part_rows() {
  return list_of(catalog_ids<Part>(), [](const std::string& id) {
    const Part& part = catalog_part<Part>(id);
    Value row = Value::table({{"id", id}, {"name", part.name}});
    add_fields(row, fields_of(part));
    return row;
  });
}

Value fabric_rows() {
  return list_of(preset_names(), [](const std::string& id) {
    const FabricSpec spec = load_fabric_spec({.fabric = id});
    return Value::table({{"id", id},
                         {"name", spec.name},
                         {"gpus", spec.gpu_count * spec.cluster.nodes},
                         {"gpu", spec.gpu.id},
                         {"nvlink", nvlink_kind_names(spec.nvlink.kind)}});
  });
}

Value model_rows() {
  return list_of(catalog_models(), [](const Model& model) {
    const ParameterCounts counts = count_parameters(model);
    return Value::table({{"id", model.id},
                         {"parameters", counts.total},
                         {"active_parameters", counts.active},
                         {"weights", data_type_names(model.weights)},
                         {"source", model.source}});
  });
}

Value scenario_rows() {
  return list_of(
      embedded_folder("scenarios/studies/compare/shipped"), [](const EmbeddedFile& file) {
        const Value document = parse_toml(file.text, std::string(file.path));
        return Value::table({{"id", file_stem(file.path)}, {"name", document.at("name")}});
      });
}

}  // namespace

ListResult::ListResult(ListRequest given) : request(std::move(given)) {
  const std::vector<std::string> names{"gpus",    "cpus",   "switches",
                                       "fabrics", "models", "scenarios"};
  constexpr std::array rows_of{part_rows<GpuPart>, part_rows<CpuPart>, part_rows<SwitchPart>,
                               fabric_rows,        model_rows,         scenario_rows};
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    if (!request.kind || index_of_name("kind", *request.kind, names, "") == kind) {
      kinds.append(names[kind], rows_of.at(kind)());
    }
  }
}

Value ListResult::fields() const {
  Value results = Value::list();
  for (const auto& [kind, listed] : kinds.entries()) {
    for (Value row : listed.items()) {
      row.append("kind", kind);
      results.push(std::move(row));
    }
  }
  return Value::table({{"results", results}});
}

Command list_command() {
  return {.name = "list",
          .summary = "List the built-in parts, fabrics, models and scenarios",
          .examples = {"fabricast list fabrics", "fabricast list gpus --format csv"},
          .flags = {{"KIND", "KIND",
                     "gpus, cpus, switches, fabrics, models or scenarios (default: all)"}},
          .run = answer<ListResult, read_request>};
}

}  // namespace fabricast
