#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "base/value.hpp"

namespace fabricast {

/// What the data-parallel ranks shard: nothing, the optimiser's state, also the gradients, or also
/// the weights.
enum class Strategy { ddp, zero1, zero2, fsdp };
inline constexpr EnumNames<Strategy, 4> strategy_names{"strategy",
                                                       {"ddp", "zero1", "zero2", "fsdp"}};

/// How much of a layer the backward pass computes again, in place of keeping its activations.
enum class Recompute { none, selective, full };
inline constexpr EnumNames<Recompute, 3> recompute_names{"recomputation",
                                                         {"none", "selective", "full"}};

enum class Precision { bf16, fp16, fp8 };
inline constexpr EnumNames<Precision, 3> precision_names{"precision", {"bf16", "fp16", "fp8"}};

inline constexpr int most_batch_tokens = 1 << 30;
inline constexpr int most_sequence_tokens = 1 << 24;

/// One optimiser step with Adam.
struct TrainingJob {
  Strategy strategy = Strategy::fsdp;
  int tp = 1;
  /// Of all GPUs together.
  int batch_tokens = 0;
  int sequence = 0;
  int pp = 1;
  /// With `tp` varying fastest and `pp` slowest. Empty for all, grouped by the wiring.
  GpuList gpus;
  /// For each data-parallel rank and step. What is left empty is chosen to fit and be fast.
  std::optional<int> micro_batches;
  std::optional<Recompute> recompute;
  Precision precision = Precision::bf16;
  /// A table of trainers.toml.
  std::string trainer = "torchtitan";
  /// Of LoRA adapters on frozen weights. Zero trains all weights.
  int lora_rank = 0;
};

/// The keys that `read_training_job` knows, which are `train`'s flags.
std::vector<std::string> training_job_keys();
/// From flags, a study file's table or a row of measurements. Needs strategy, batch_tokens and
/// sequence, and ignores keys that it does not know.
TrainingJob read_training_job(const Value& keys);

/// How a trainer computes attention.
enum class AttentionKernel {
  /// Writes the scores to memory.
  unfused,
  /// FlashAttention 2, which was written for Ampere.
  flash2,
  /// One that is written for each architecture, such as cuDNN's.
  native
};

/// What a training framework does, as trainers.toml has it.
struct Trainer {
  std::string name;
  /// The member of the fitted parameters that it reads.
  std::string parameters;

  /// For each trained parameter, beside its two bytes of weight. The optimiser's state includes any
  /// fp32 copy of the weights.
  Bytes gradient_size;
  Bytes optimiser_size;
  /// Of a gradient in a collective.
  Bytes reduced_size;

  /// Whether norms, activations and the loss run as fused kernels.
  bool fused = false;
  /// Whether CUDA graphs spare the host from launching each layer.
  bool graphs = false;
  AttentionKernel attention = AttentionKernel::flash2;
  /// Whether the loss takes a few tokens' logits at a time, in bf16.
  bool chunked_loss = false;
  /// The share of a layer's activations that it keeps without recomputation, and with selective.
  double kept = 1;
  double selective_kept = 1;
  /// The shares of the forward GEMMs and attention that selective recomputation runs again.
  double selective_gemms = 0;
  double selective_attention = 0;

  /// Gradients are reduced once this many have gathered, during the backward pass or else after it.
  Bytes bucket;
  bool overlaps_gradients = false;
  /// Whether ZeRO gathers the new weights during the next forward pass.
  bool overlaps_weights = false;
  /// Whether FSDP keeps whole gradients until the last micro-batch, where they fit.
  bool holds_gradients = false;
  /// Whether fp8 weights are gathered as such.
  bool gathers_fp8 = false;

  /// Whether tensor parallelism also splits the tokens between blocks, so that each all-reduce
  /// becomes an all-gather and a reduce-scatter.
  bool sequence_parallel = false;
  /// Whether the gradient of a block's input is reduced while that of its weights is computed.
  bool overlaps_input_gradient = false;
  /// Whether the last pipeline stage gets fewer layers for its output head.
  bool balances_stages = false;
};

std::vector<std::string> trainer_names();
/// Throws an InputError at `place` for an unknown name.
const Trainer& find_trainer(std::string_view name, const std::string& place = "--trainer");

}  // namespace fabricast
