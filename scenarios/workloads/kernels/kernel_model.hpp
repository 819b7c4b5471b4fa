#pragma once

#include <memory>

#include "scenarios/workloads/kernels/data_type.hpp"
#include "topologies/catalog/parameters.hpp"
#include "topologies/catalog/parts.hpp"

namespace fabricast {

/// What one stored number takes, with its share of the block scales.
Bytes element_size(DataType type);

/// [tokens, inputs] x [inputs, outputs], with weights of `type`.
struct Gemm {
  double tokens = 0;
  double outputs = 0;
  double inputs = 0;
  DataType type = DataType::bf16;
};

/// The attention heads that one GPU holds in one layer.
struct AttentionHeads {
  double heads = 0;
  double kv_heads = 0;
  double head_dim = 0;
  DataType kv = DataType::bf16;
  /// Whether keys and values are the same compressed vector of `head_dim` numbers.
  bool latent = false;
};

/// One layer's routed experts, each split `tp` ways and dealt out to `ep` ranks.
struct ExpertLayer {
  int hidden = 0;
  int intermediate = 0;
  int experts = 0;
  int experts_per_token = 0;
  int tp = 1;
  int ep = 1;
  DataType type = DataType::bf16;
  /// How unevenly tokens choose experts: the standard deviation of popularity over its mean.
  double skew = 0;
  /// Whether an expert has three matrices, not two.
  bool gated = true;

  /// Of one rank's slice of one expert.
  [[nodiscard]] double parameters() const {
    return (gated ? 3.0 : 2.0) * hidden * intermediate / tp;
  }
};

/// How a program's kernels compare with the ones that the parameters were fitted to.
struct KernelSpeeds {
  double gemm_compute = 1;
  double experts_compute = 1;
  /// Of kernels that expand weights of other types than mxfp4, which benchmarks do not cover.
  double weight_only = 1;
  double gemm_bandwidth = 1;
  double experts_bandwidth = 1;
  double decode_attention = 1;
};

/// The type in which a GPU multiplies weights of `type`: bf16 where it lacks their arithmetic and
/// has to expand them first.
DataType arithmetic_for(const GpuPart& gpu, DataType type);

/// Kernel times on one GPU: a smooth roofline on its datasheet figures, with the efficiencies of
/// its architecture (see parameters.toml). Immutable and cheap to copy.
class KernelModel {
 public:
  KernelModel(const GpuPart& gpu, const Parameters& parameters, const KernelSpeeds& speeds = {});

  [[nodiscard]] Duration gemm(const Gemm& shape) const;
  /// Converting a GEMM's bf16 input to the type of its arithmetic, as a kernel of its own.
  [[nodiscard]] Duration quantise_input(const Gemm& shape) const;
  /// One new token for each of `sequences`, which attend to `context` tokens in all.
  [[nodiscard]] Duration decode_attention(const AttentionHeads& shape, double sequences,
                                          double context) const;
  /// `tokens` queries that form `pairs` query-key pairs: n(n + 1)/2 for a whole prompt of n.
  [[nodiscard]] Duration prefill_attention(const AttentionHeads& shape, double tokens,
                                           double pairs) const;
  /// One token for each of the sequences that have this much recurrent state in all.
  [[nodiscard]] Duration recurrent_decode(Bytes state) const;
  /// A recurrence over prompts, which kernels take in chunks.
  [[nodiscard]] Duration recurrent_prefill(Flops work) const;
  /// On the busiest rank, when `tokens` are routed over all ranks.
  [[nodiscard]] Duration experts(const ExpertLayer& layer, double tokens) const;
  /// Norms, activations and copies that read and write `traffic` in all, without a launch cost.
  [[nodiscard]] Duration elementwise(Bytes traffic) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fabricast
