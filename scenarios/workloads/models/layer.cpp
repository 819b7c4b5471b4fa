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
  per_sequence += other.per_sequence * times;
  index_per_token += other.index_per_token * times;
}

void LayerShard::add_matrix(double outputs, double inputs, DataType type) {
  if (outputs > 0 && inputs > 0) {
    matrices.push_back({.outputs = outputs, .inputs = inputs, .type = type});
  }
}

void LayerShard::add_recurrence(Bytes state, Flops per_token) {
  recurrence = {state, per_token};
  cache.per_sequence = state;
  // A convolution, gates and a gated norm.
  side_kernels += 1;
}

void LayerShard::split_context(int ranks) {
  for (AttentionPass& pass : attention) {
    pass.decode.heads *= ranks;
    pass.held /= ranks;
  }
  cache.per_token = cache.per_token / ranks;
  cache.per_window_token = cache.per_window_token / ranks;
  cache.index_per_token = cache.index_per_token / ranks;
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
    if (layer.recurrence) {
      // The state is read once, and written after each draft.
      time += kernels.recurrent_decode(layer.recurrence->state * batch.decodes *
                                       (1 + batch.queries) / 2);
    }
    for (const AttentionPass& pass : layer.attention) {
      const double readers = pass.selects ? batch.queries : 1;
      AttentionHeads heads = pass.decode;
      heads.heads *= batch.queries / readers;
      const double entries =
          std::min(batch.context / pass.tokens_per_entry, batch.decodes * pass.reach);
      time +=
          kernels.decode_attention(heads, batch.decodes * readers, entries * pass.held * readers);
    }
  }
  return time;
}

Duration prefill_attention_time(const KernelModel& kernels, const LayerShard& layer,
                                const Batch& batch) {
  Duration time;
  if (batch.prefill > 0) {
    if (layer.recurrence) {
      time += kernels.recurrent_prefill(layer.recurrence->per_token * batch.prefill);
    }
    for (const AttentionPass& pass : layer.attention) {
      time += kernels.prefill_attention(
          pass.prefill, batch.prefill,
          std::min(batch.pairs / pass.tokens_per_entry, batch.prefill * pass.reach));
    }
  }
  return time;
}

}  // namespace fabricast
