#include "scenarios/workloads/kernels/kernel_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace fabricast {
namespace {

constexpr Bytes activation_size = bytes(2);
/// Tensor cores multiply tiles of at least this many rows, however few are real.
constexpr double smallest_tile = 16;

std::size_t index_of(DataType type) { return static_cast<std::size_t>(type); }

FlopRate datasheet_rate(const GpuPart& gpu, DataType arithmetic) {
  switch (arithmetic) {
    case DataType::fp8:
      return gpu.fp8;
    case DataType::int8:
      return gpu.int8;
    case DataType::nvfp4:
      return gpu.fp4;
    default:
      return gpu.bf16;
  }
}

/// A roofline with a rounded knee, since loads and arithmetic overlap imperfectly.
Duration roofline(Duration memory, Duration compute, double sharpness) {
  const auto [shorter, longer] = std::minmax(memory, compute);
  if (shorter <= Duration()) {
    return longer;
  }
  return longer * std::pow(1 + std::pow(shorter / longer, sharpness), 1 / sharpness);
}

/// The expected largest of `ranks` shares of a whole, in standard deviations above the mean.
double largest_of(int ranks) { return 0.7 * std::sqrt(2 * std::log(ranks) * (1 - 1.0 / ranks)); }

/// What the busiest rank does for one layer of experts.
struct ExpertLoad {
  double experts_read = 0;
  double rows = 0;
};

ExpertLoad busiest_load(const ExpertLayer& layer, double tokens) {
  const double experts = layer.experts;
  const double chosen = layer.experts_per_token;
  // With gamma-distributed popularity, the chance that no later token picks an expert.
  const double variance = std::max(layer.skew * layer.skew, 1e-6);
  const double picks = -std::log1p(-std::min(chosen / experts, 0.999)) * std::max(tokens - 1, 0.0);
  const double unpicked = std::pow(1 + picks * variance, -1 / variance);
  const double active = experts - (experts - chosen) * unpicked;

  const double excess = largest_of(layer.ep);
  const double held = std::ceil(experts / layer.ep);
  const double mean_read = active / layer.ep;
  const double read = mean_read + excess * std::sqrt(mean_read * (1 - active / experts));
  const double mean_rows = tokens * chosen / layer.ep;
  const double rows = mean_rows * (1 + excess * std::sqrt(variance / held + 1 / mean_rows));
  return {.experts_read = std::clamp(read, 1.0, held),
          .rows = std::min(rows, tokens * std::min(chosen, held))};
}

}  // namespace

Bytes element_size(DataType type) {
  switch (type) {
    case DataType::bf16:
      return bytes(2);
    case DataType::fp8:
    case DataType::int8:
      return bytes(1);
    case DataType::int4:
      return bytes(0.5 + 2.5 / 128);
    case DataType::nvfp4:
      return bytes(0.5 + 1.0 / 16);
    case DataType::mxfp4:
      break;
  }
  return bytes(0.5 + 1.0 / 32);
}

DataType arithmetic_for(const GpuPart& gpu, DataType type) {
  if (type == DataType::mxfp4) {
    if (gpu.vendor == GpuVendor::amd && gpu.fp4 > FlopRate()) {
      return DataType::nvfp4;
    }
    // On NVIDIA's GPUs engines pair mxfp4 weights with fp8 activations, on data-centre Blackwell
    // only.
    return gpu.compute_capability / 10 == 10 ? DataType::fp8 : DataType::bf16;
  }
  return type != DataType::int4 && datasheet_rate(gpu, type) > FlopRate() ? type : DataType::bf16;
}

struct KernelModel::State {
  /// How the GPU multiplies weights of one type.
  struct Arithmetic {
    FlopRate gemm;
    FlopRate experts;
    bool quantised_input = false;
    Bytes input_size;
  };
  std::array<Arithmetic, data_type_names.names.size()> arithmetic;
  double knee = 0;

  Rate bandwidth;
  Rate gemm_bandwidth;
  Duration gemm_launch;
  Duration quantise_per_token;

  Duration attention_launch;
  Rate decode_bandwidth;
  /// Of MLA's decode kernels against those.
  double latent_speed = 1;
  /// Whether kernels read a KV head once for all its query heads.
  bool groups_queries = true;
  FlopRate attention_rate;
  Rate recurrent_bandwidth;
  FlopRate recurrent_rate;
  double decode_rows = 0;
  double attention_tile = 0;

  Duration experts_launch;
  Rate experts_bandwidth;
  double experts_tile = 0;
  double experts_passes = 0;
};

KernelModel::KernelModel(const GpuPart& gpu, const Parameters& parameters,
                         const KernelSpeeds& speeds) {
  const auto get = [&](std::string_view name) { return parameters.get(name, gpu.architecture); };
  const double full_clock_share = get("gemm_compute");
  const double watts_needed = get("tensor_power");
  const double exponent = get("power_exponent");
  // Narrow arithmetic does more operations for the same power.
  const auto sustained = [&](DataType arithmetic) {
    const FlopRate peak = datasheet_rate(gpu, arithmetic);
    const double as_bf16 = in_tflops(peak) * std::round(2 * in_bytes(element_size(arithmetic))) / 4;
    const double supply = gpu.power > Power() ? in_watts(gpu.power) / (watts_needed * as_bf16) : 1;
    return peak * full_clock_share * std::pow(std::min(supply, 1.0), exponent);
  };
  const FlopRate bf16 = sustained(DataType::bf16);
  const FlopRate ceiling = tflops(get("weight_only_ceiling"));
  const double eight_bit = get("gemm_8bit");
  const double four_bit = get("gemm_4bit");
  const double experts_share = get("experts_compute") * speeds.experts_compute;

  State state;
  for (std::size_t i = 0; i < state.arithmetic.size(); ++i) {
    const auto type = static_cast<DataType>(i);
    const DataType used = arithmetic_for(gpu, type);
    const bool narrow = used != DataType::bf16;
    const FlopRate native =
        narrow ? sustained(used) * (used == DataType::nvfp4 ? four_bit : eight_bit) : bf16;
    const bool weight_only = !narrow && type != DataType::bf16;
    const auto limited = [&](FlopRate rate, FlopRate most) {
      return weight_only ? flops(1) / roofline(flops(1) / rate, flops(1) / most, 3) : rate;
    };
    const FlopRate experts_ceiling = ceiling * (type == DataType::mxfp4 ? 1 : speeds.weight_only);
    state.arithmetic.at(i) = {.gemm = limited(native * speeds.gemm_compute, ceiling),
                              .experts = limited(native * experts_share, experts_ceiling),
                              .quantised_input = narrow,
                              .input_size = element_size(used)};
  }
  state.knee = get("roofline_knee");
  state.bandwidth =
      gpu.memory_bandwidth * get("gemm_bandwidth") * (gpu.ecc ? 1 : get("consumer_bandwidth"));
  state.gemm_bandwidth = state.bandwidth * speeds.gemm_bandwidth;
  state.gemm_launch = microseconds(get("gemm_launch"));
  state.quantise_per_token = microseconds(get("quantise_token") / 1000);
  state.attention_launch = microseconds(get("attention_launch"));
  state.decode_bandwidth = state.bandwidth * get("attention_bandwidth") * speeds.decode_attention;
  state.attention_rate = bf16 * get("attention_compute");
  // Hand-written MLA kernels exist for the HBM GPUs from Hopper on; others fall back to Triton's.
  const int generation = gpu.compute_capability / 10;
  const bool is_nvidia = gpu.vendor == GpuVendor::nvidia;
  state.latent_speed =
      !is_nvidia || generation == 9 || generation == 10 ? 1 : get("latent_fallback");
  // FlashAttention needs Ampere.
  state.groups_queries = !is_nvidia || generation >= 8;
  state.recurrent_bandwidth = state.bandwidth * get("recurrent_bandwidth");
  state.recurrent_rate = bf16 * get("recurrent_compute");
  state.decode_rows = get("decode_attention_rows") / speeds.decode_attention;
  state.attention_tile = get("attention_tile");
  state.experts_launch = microseconds(get("experts_launch"));
  state.experts_bandwidth = state.bandwidth * get("experts_bandwidth") * speeds.experts_bandwidth;
  state.experts_tile = get("experts_tile");
  state.experts_passes = get("experts_passes");
  state_ = std::make_shared<const State>(state);
}

Duration KernelModel::gemm(const Gemm& shape) const {
  const State& gpu = *state_;
  const State::Arithmetic& arithmetic = gpu.arithmetic.at(index_of(shape.type));
  const double weights = shape.inputs * shape.outputs;
  const Bytes traffic =
      element_size(shape.type) * weights +
      (arithmetic.input_size * shape.inputs + activation_size * shape.outputs) * shape.tokens;
  const Flops work = flops(2 * std::max(shape.tokens, smallest_tile) * weights);
  return gpu.gemm_launch + roofline(traffic / gpu.gemm_bandwidth, work / arithmetic.gemm, gpu.knee);
}

Duration KernelModel::quantise_input(const Gemm& shape) const {
  const State::Arithmetic& arithmetic = state_->arithmetic.at(index_of(shape.type));
  if (!arithmetic.quantised_input) {
    return {};
  }
  const Duration copy =
      elementwise((activation_size + arithmetic.input_size) * shape.inputs * shape.tokens);
  // Eight-bit types find a scale for each token; nvfp4 scales short blocks as it goes.
  const double scales = shape.type == DataType::nvfp4 ? 0 : shape.tokens;
  return state_->gemm_launch + copy + state_->quantise_per_token * scales;
}

Duration KernelModel::decode_attention(const AttentionHeads& shape, double sequences,
                                       double context) const {
  const State& gpu = *state_;
  const double readers = gpu.groups_queries || shape.latent ? shape.kv_heads : shape.heads;
  const double vectors = readers * shape.head_dim * (shape.latent ? 1 : 2);
  const Duration memory = element_size(shape.kv) * vectors * context / gpu.decode_bandwidth;
  const double rows = std::max(shape.heads, shape.kv_heads * gpu.decode_rows);
  const Duration per_key = flops(4 * rows * shape.head_dim) / gpu.attention_rate;
  const double loads = in_seconds(memory) / (shape.latent ? gpu.latent_speed : 1);
  const double products = in_seconds(per_key) * (context + sequences * gpu.attention_tile);
  // This runs for every step of a simulation, so its knee takes a square root and no powers.
  return gpu.attention_launch + seconds(std::sqrt(loads * loads + products * products));
}

Duration KernelModel::prefill_attention(const AttentionHeads& shape, double tokens,
                                        double pairs) const {
  const State& gpu = *state_;
  const double padded = pairs + tokens * gpu.attention_tile;
  return gpu.attention_launch +
         flops(4 * shape.heads * shape.head_dim * padded) / gpu.attention_rate;
}

Duration KernelModel::recurrent_decode(Bytes state) const {
  // It is read and written whole.
  return state_->attention_launch + 2 * state / state_->recurrent_bandwidth;
}

Duration KernelModel::recurrent_prefill(Flops work) const {
  return state_->attention_launch + work / state_->recurrent_rate;
}

Duration KernelModel::experts(const ExpertLayer& layer, double tokens) const {
  const State& gpu = *state_;
  const ExpertLoad load = busiest_load(layer, tokens);
  const double width = static_cast<double>(layer.intermediate) / layer.tp;
  const double weights = layer.parameters();
  const Duration memory =
      element_size(layer.type) * weights * load.experts_read / gpu.experts_bandwidth;
  // Kernels choose smaller tiles while experts have few rows each.
  constexpr double least = smallest_tile / 2;
  const double each = load.rows / load.experts_read;
  const double padding = least + gpu.experts_tile * each / (each + least);
  const double padded_rows = load.rows + load.experts_read * padding;
  const Duration compute =
      flops(2 * weights * padded_rows) / gpu.arithmetic.at(index_of(layer.type)).experts;
  const Bytes shuffled =
      activation_size * gpu.experts_passes * (load.rows + tokens) * (layer.hidden + width);
  return gpu.experts_launch + roofline(memory, compute, gpu.knee) + elementwise(shuffled);
}

Duration KernelModel::elementwise(Bytes traffic) const { return traffic / state_->bandwidth; }

}  // namespace fabricast
