#include <map>
#include <memory>

#include <fmt/core.h>

#include "calibrate/measurements/tables/cells.hpp"
#include "calibrate/measurements/tables/readers.hpp"
#include "scenarios/workloads/kernels/kernel_model.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

struct Kernel {
  std::string label;
  std::function<Duration(const KernelModel&, const Parameters&)> time;
  /// Whether it shows what the GPU can do. Only such rows are fitted; all are scored.
  bool representative = true;
};

Kernel read_gemm(const Cells& cells, const GpuPart& /*gpu*/) {
  const Gemm shape{.tokens = cells.positive("m"),
                   .outputs = cells.positive("n"),
                   .inputs = cells.positive("k"),
                   .type = cells.choice("dtype", data_type_names)};
  return {fmt::format("{} {} x {} x {}", data_type_names(shape.type), shape.tokens, shape.outputs,
                      shape.inputs),
          [shape](const KernelModel& model, const Parameters&) {
            return model.gemm(shape) + model.quantise_input(shape);
          }};
}

Kernel read_attention(const Cells& cells, const GpuPart& /*gpu*/) {
  const bool decode =
      index_of_name("phase", cells.text("phase"), {"decode", "prefill"}, cells.place("phase")) == 0;
  const AttentionHeads heads{.heads = cells.positive("heads"),
                             .kv_heads = cells.positive("kv_heads"),
                             .head_dim = cells.positive("head_dim"),
                             .kv = cells.choice("kv_dtype", data_type_names)};
  const double batch = cells.count("batch");
  const double length = cells.count("seq");
  return {fmt::format("{} {} of {} x {}, {} heads", data_type_names(heads.kv),
                      decode ? "decode" : "prefill", batch, length, heads.heads),
          [=](const KernelModel& model, const Parameters&) {
            const double tokens = batch * length;
            return decode ? model.decode_attention(heads, batch, tokens)
                          : model.prefill_attention(heads, tokens, tokens * (length + 1) / 2);
          }};
}

Kernel read_experts(const Cells& cells, const GpuPart& gpu) {
  const ExpertLayer layer{.hidden = cells.count("hidden"),
                          .intermediate = cells.count("expert_intermediate"),
                          .experts = cells.count("experts"),
                          .experts_per_token = cells.count("experts_per_token"),
                          .tp = cells.count("tp"),
                          .ep = cells.count("ep"),
                          .type = cells.choice("dtype", data_type_names)};
  const double tokens = cells.count("tokens");
  // Benchmarks reach these types through untuned kernels, slower than the ones that engines use.
  const bool untuned = (gpu.architecture == "hopper" && layer.type == DataType::fp8) ||
                       (gpu.architecture == "blackwell" && layer.type == DataType::mxfp4);
  return {fmt::format("{} {} tokens, {} experts of {}, tp {} ep {}", data_type_names(layer.type),
                      tokens, layer.experts, layer.intermediate, layer.tp, layer.ep),
          [=](const KernelModel& model, const Parameters& parameters) {
            ExpertLayer skewed = layer;
            skewed.skew = parameters.get("benchmark_skew");
            return model.experts(skewed, tokens);
          },
          !untuned};
}

/// `shape` lists the columns that `read` needs.
Table kernel_table(std::string_view text, const std::string& file, Warnings& warnings,
                   const std::string& metric, const std::vector<std::string>& shape,
                   Kernel (*read)(const Cells&, const GpuPart&)) {
  std::vector<std::string> required{"gpu", "time_us"};
  required.insert(required.end(), shape.begin(), shape.end());
  const auto kernels = std::make_shared<std::vector<Kernel>>();
  Table table;
  std::map<std::string, std::size_t> positions;
  for (Cells cells(text, file, required, &warnings); cells.next_row();) {
    const GpuPart& gpu = catalog_part<GpuPart>(cells.text("gpu"), cells.place("gpu"));
    const auto [position, is_new] = positions.emplace(gpu.id, table.setups.size());
    if (is_new) {
      const auto prepare = [gpu, kernels](const Parameters& parameters) -> Simulator {
        return [kernels, parameters,
                model = KernelModel(gpu, parameters)](const Row& row) -> RowOutcome {
          return {.predicted = {in_us((*kernels)[row.index].time(model, parameters))}};
        };
      };
      table.setups.push_back({.machine = {gpu.id, "gpu", gpu.id}, .prepare = prepare});
    }
    const Kernel& kernel = kernels->emplace_back(read(cells, gpu));
    table.setups[position->second].rows.push_back(
        {.index = cells.index(),
         .place = cells.place(),
         .columns = cells.columns(shape),
         .label = kernel.label,
         .quantity = "time_us",
         .figures = {{metric, cells.positive("time_us"), kernel.representative ? 1.0 : 0.0}}});
  }
  return table;
}

}  // namespace

Table gemm_table(std::string_view text, const std::string& file, Machines& machines) {
  return kernel_table(text, file, machines.warnings, "GEMM time", {"dtype", "m", "n", "k"},
                      read_gemm);
}

Table attention_table(std::string_view text, const std::string& file, Machines& machines) {
  return kernel_table(text, file, machines.warnings, "attention time",
                      {"phase", "kv_dtype", "batch", "seq", "heads", "kv_heads", "head_dim"},
                      read_attention);
}

Table experts_table(std::string_view text, const std::string& file, Machines& machines) {
  return kernel_table(text, file, machines.warnings, "experts time",
                      {"dtype", "tokens", "hidden", "expert_intermediate", "experts",
                       "experts_per_token", "tp", "ep"},
                      read_experts);
}

}  // namespace fabricast
