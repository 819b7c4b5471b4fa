#include "scenarios/workloads/models/layer.hpp"

#include <cmath>

namespace fabricast {
namespace {

double experts_held(const LayerShard& shard) {
  return shard.experts ? std::ceil(1.0 * shard.experts->experts / shard.experts->ep) : 0;
}

}  // namespace

void CacheUse::add(const CacheUse& other, double times) {
  per_token += other.per_token * times;
  per_window_token += other.per_window_token * times;
  window = std::max(window, other.window);
}

void LayerShard::add_matrix(double outputs, double inputs, DataType type) {
  if (outputs > 0 && inputs > 0) {
    matrices.push_back({.outputs = outputs, .inputs = inputs, .type = type});
  }
}

double LayerShard::dense_parameters() const {
  double sum = 0;
  for (const Gemm& matrix : matrices) {
    sum += matrix.outputs * matrix.inputs;
  }
  return sum;
}

double LayerShard::expert_parameters() const { return experts ? experts->parameters() : 0; }

double LayerShard::parameters() const {
  return dense_parameters() + expert_parameters() * experts_held(*this);
}

Bytes LayerShard::weight_size() const {
  Bytes sum =
      experts ? element_size(experts->type) * expert_parameters() * experts_held(*this) : Bytes();
  for (const Gemm& matrix : matrices) {
    sum += element_size(matrix.type) * matrix.outputs * matrix.inputs;
  }
  return sum;
}

Duration decode_attention_time(const KernelModel& kernels, const LayerShard& layer,
                               const Batch& batch) {
  Duration time;
  if (batch.decodes > 0) {
    for (const AttentionPass& pass : layer.attention) {
      time += kernels.decode_attention(pass.decode, batch.decodes,
                                       std::min(batch.context, batch.decodes * pass.reach));
    }
  }
  return time;
}

Duration prefill_attention_time(const KernelModel& kernels, const LayerShard& layer,
                                const Batch& batch) {
  Duration time;
  if (batch.prefill > 0) {
    for (const AttentionPass& pass : layer.attention) {
      time += kernels.prefill_attention(pass.prefill, batch.prefill,
                                        std::min(batch.pairs, batch.prefill * pass.reach));
    }
  }
  return time;
}

}  // namespace fabricast
