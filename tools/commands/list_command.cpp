#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "scenarios/workloads/models/model.hpp"
#include "tools/cli/command.hpp"
#include "tools/render/text_table.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using Rows = std::vector<Value>;

Value unless_zero(double figure) { return figure > 0 ? Value(figure) : Value(); }

Value fields_of(const GpuPart& gpu) {
  return Value::table({{"memory_gb", in_gb(gpu.memory)},
                       {"memory_gb_s", in_gb_s(gpu.memory_bandwidth)},
                       {"bf16_tflops", in_tflops(gpu.bf16)},
                       {"pcie_generation", gpu.pcie_generation},
                       {"p2p", gpu.pcie_p2p},
                       {"nvlink_gb_s", unless_zero(in_gb_s(gpu.nvlink_bandwidth) * gpu.nvlinks)}});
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
Rows part_rows() {
  Rows rows;
  for (const std::string& id : catalog_ids<Part>()) {
    const Part& part = catalog_part<Part>(id);
    Value& row = rows.emplace_back(Value::table({{"id", id}, {"name", part.name}}));
    const Value fields = fields_of(part);
    for (const auto& [key, value] : fields.entries()) {
      row.append(key, value);
    }
  }
  return rows;
}

Rows fabric_rows() {
  Rows rows;
  for (const std::string& id : preset_names()) {
    const FabricSpec spec = load_fabric_spec({.fabric = id});
    rows.push_back(Value::table({{"id", id},
                                 {"name", spec.name},
                                 {"gpus", spec.gpu_count * spec.cluster.nodes},
                                 {"gpu", spec.gpu.id},
                                 {"nvlink", nvlink_kind_names(spec.nvlink.kind)}}));
  }
  return rows;
}

Rows model_rows() {
  Rows rows;
  for (const Model& model : catalog_models()) {
    const ParameterCounts counts = count_parameters(model);
    rows.push_back(Value::table({{"id", model.id},
                                 {"parameters", counts.total},
                                 {"active_parameters", counts.active},
                                 {"weights", data_type_names(model.weights)},
                                 {"source", model.source}}));
  }
  return rows;
}

Rows scenario_rows() {
  Rows rows;
  for (const EmbeddedFile& file : embedded_folder("scenarios/studies/compare/shipped")) {
    const Value document = parse_toml(file.text, std::string(file.path));
    rows.push_back(Value::table({{"id", file_stem(file.path)}, {"name", document.at("name")}}));
  }
  return rows;
}

std::string cell_text(const Value& value) {
  if (value.is(Value::Kind::number)) {
    const double figure = value.as_number();
    return figure < 1e8 ? fmt::format("{:.5g}", figure) : fmt::format("{:.1f} B", figure / 1e9);
  }
  if (value.is(Value::Kind::boolean)) {
    return value.as_bool() ? "yes" : "no";
  }
  return value.is(Value::Kind::null) ? "-" : value.as_text();
}

std::string table_text(const std::string& kind, const Rows& rows) {
  std::vector<std::string> header{kind};
  for (std::size_t i = 1; !rows.empty() && i < rows.front().entries().size(); ++i) {
    header.push_back(rows.front().entries()[i].key);
  }
  TextTable table(header);
  for (const Value& row : rows) {
    std::vector<std::string> cells(header.size());
    std::ranges::transform(row.entries(), cells.begin(), cell_text, &Value::Entry::value);
    table.add_row(cells);
  }
  return table.render();
}

Output list(const Arguments& arguments) {
  const std::vector<std::string> kinds{"gpus",    "cpus",   "switches",
                                       "fabrics", "models", "scenarios"};
  constexpr std::array rows_of{part_rows<GpuPart>, part_rows<CpuPart>, part_rows<SwitchPart>,
                               fabric_rows,        model_rows,         scenario_rows};
  std::vector<std::string> tables;
  Value results = Value::list();
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    if (arguments.has("KIND") && index_of_name("kind", arguments.text("KIND"), kinds, "") != kind) {
      continue;
    }
    Rows rows = rows_of.at(kind)();
    tables.push_back(table_text(kinds[kind], rows));
    for (Value& row : rows) {
      row.append("kind", kinds[kind]);
      results.push(row);
    }
  }
  return {.fields = Value::table({{"results", results}}), .text = join(tables, "\n")};
}

}  // namespace

Command list_command() {
  return {.name = "list",
          .summary = "List the built-in parts, fabrics, models and scenarios",
          .examples = {"fabricast list fabrics", "fabricast list gpus --format csv"},
          .flags = {{"KIND", "KIND",
                     "gpus, cpus, switches, fabrics, models or scenarios (default: all)"}},
          .run = list};
}

}  // namespace fabricast
