#include "api/commands/list.hpp"

#include <algorithm>
#include <array>

#include "api/fields.hpp"
#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "scenarios/workloads/models/model.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/spec/document.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

const std::vector<std::string> kind_names{"gpus",    "cpus",   "switches",
                                          "fabrics", "models", "scenarios"};

ListRequest read_request(const Arguments& arguments) {
  return {arguments.text("KIND"), arguments.all("WORDS")};
}

std::string vendor_of(const GpuPart& gpu) {
  return gpu.vendor == GpuVendor::amd ? "amd" : "nvidia";
}

Value fields_of(const GpuPart& gpu) {
  return Value::table({{"memory_gb", in_gb(gpu.memory)},
                       {"memory_gb_s", in_gb_s(gpu.memory_bandwidth)},
                       {"bf16_tflops", in_tflops(gpu.bf16)},
                       {"pcie_generation", gpu.pcie_generation},
                       {"p2p", gpu.pcie_p2p},
                       {"nvlink_gb_s", if_positive(in_gb_s(gpu.nvlink_bandwidth) * gpu.nvlinks)},
                       {"vendor", vendor_of(gpu)}});
}

Value fields_of(const CpuPart& cpu) {
  return Value::table({{"pcie_generation", cpu.pcie_generation},
                       {"lanes", cpu.lanes},
                       {"most_sockets", cpu.most_sockets},
                       {"memory_gb_s", in_gb_s(cpu.memory_bandwidth)},
                       {"vendor", figures_of(cpu).at("vendor")}});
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
                         {"nvlink", nvlink_kind_names(spec.nvlink.kind)},
                         {"cpu", spec.cpus.front().part.id}});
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
        const Value document = file.document();
        return Value::table({{"id", file_stem(file.path)}, {"name", document.at("name")}});
      });
}

/// A fabric also goes by its parts.
std::string search_text(const Value& row) {
  std::vector<std::string> pieces;
  for (const char* key : {"id", "name", "vendor", "source"}) {
    pieces.push_back(row.find(key) != nullptr ? row.at(key).as_text() : "");
  }
  if (row.find("gpu") != nullptr) {
    const FabricSpec spec = load_fabric_spec({.fabric = row.at("id").as_text()});
    const CpuPart& cpu = spec.cpus.front().part;
    pieces.insert(pieces.end(), {spec.gpu.id, spec.gpu.name, vendor_of(spec.gpu), cpu.id, cpu.name,
                                 spec.nvlink.links > 0 ? gpu_link_name(spec.gpu) : ""});
    for (const SwitchSpec& chip : spec.switches) {
      pieces.push_back(chip.part ? chip.part->id + " " + chip.part->name : "");
    }
  }
  return name_key(join(pieces, " "));
}

Value matching(const Value& rows, const std::vector<std::string>& wanted) {
  const std::string all = name_key(join(wanted, " "));
  std::vector<Value> kept = rows.items();
  std::erase_if(kept, [&](const Value& row) {
    const std::string text = all.empty() ? "" : search_text(row);
    return !std::ranges::all_of(words(all),
                                [&](std::string_view word) { return contains(text, word); });
  });
  return kept;
}

}  // namespace

ListResult::ListResult(ListRequest given) : request(std::move(given)) {
  constexpr std::array rows_of{part_rows<GpuPart>, part_rows<CpuPart>, part_rows<SwitchPart>,
                               fabric_rows,        model_rows,         scenario_rows};
  const std::string first(trim(request.kind.value_or("")));
  const auto is_asked_for = [&](const std::string& name) { return same_name(name, first); };
  const bool names_kind = std::ranges::any_of(kind_names, is_asked_for);
  std::vector<std::string> wanted = request.words;
  wanted.insert(wanted.begin(), names_kind || first.empty() ? 0 : 1, first);
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind) {
    if (!names_kind || is_asked_for(kind_names[kind])) {
      if (Value rows = matching(rows_of.at(kind)(), wanted); !rows.items().empty()) {
        kinds.append(kind_names[kind], std::move(rows));
      }
    }
  }
  if (kinds.entries().empty()) {
    throw InputError(
        "nothing matches " + in_quotes(join(wanted, " ")) +
        (names_kind ? "" : ", and it is an " + unknown_name("kind", first, kind_names)));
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
          .examples = {"fabricast list fabrics", "fabricast list gpus --format csv",
                       "fabricast list amd", "fabricast list fabrics supermicro xeon"},
          .flags = {{"KIND", "KIND",
                     "gpus, cpus, switches, fabrics, models or scenarios (default: all)"},
                    {.name = "WORDS",
                     .value = "WORD",
                     .help = "Only those of this vendor, or with this in their name or parts",
                     .repeatable = true}},
          .run = answer<ListResult, read_request>};
}

}  // namespace fabricast
