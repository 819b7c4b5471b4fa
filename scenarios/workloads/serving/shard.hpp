#pragma once

#include <vector>

#include "scenarios/workloads/kernels/kernel_model.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

/// Of one number that flows between kernels or GPUs.
inline constexpr Bytes bf16_size = bytes(2);

/// What one GPU holds of a model's average layer.
struct Shard {
  struct Matrix {
    /// With no tokens yet.
    Gemm shape;
    /// The share of layers that have it.
    double layers = 1;
  };
  std::vector<Matrix> matrices;
  /// Also the size of the embedding table.
  Gemm output_head;
  ExpertLayer experts;
  /// Shares of the layers.
  double expert_layers = 0;
  double sliding_layers = 0;
  AttentionHeads decode_heads;
  AttentionHeads prefill_heads;
};
Shard shard_of(const ServingSetup& setup);

/// On each GPU of a stage.
Bytes weight_size(const ServingSetup& setup, const Shard& shard, int stage);
/// Of one token in one layer.
Bytes kv_size(const Shard& shard);

}  // namespace fabricast
