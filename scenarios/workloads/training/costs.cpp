#include "scenarios/workloads/training/costs.hpp"

#include <algorithm>
#include <cmath>

#include "scenarios/workloads/kernels/power.hpp"

namespace fabricast {
namespace {

/// A fused kernel forms the scores again, so its backward pass has five products for the forward
/// pass's two. With stored scores it has four.
constexpr double fused_attention_backward = 2.5;
/// Scores are written, pass through the softmax and dropout, and are read: six moves of two bytes,
/// and the mask.
constexpr Bytes traffic_per_score = bytes(13);

/// The GPU's rate under a training run's steady load, against that of the kernel model, which comes
/// from short benchmarks and serving. With too few watts for its tensor cores, the clock falls.
double sustained_share(const GpuPart& gpu, const Parameters& parameters) {
  const double supply = gpu.power > Power() ? in_watts(gpu.power) / in_tflops(gpu.bf16) /
                                                  parameters.get("sustained_power")
                                            : 1;
  const FlopRate sustained = gpu.bf16 * parameters.get("sustained_compute", gpu.architecture) *
                             (gpu.ecc ? 1 : parameters.get("consumer_boost")) *
                             std::pow(std::min(supply, 1.0), parameters.get("sustained_exponent"));
  constexpr double large = 65536;
  return KernelModel(gpu, parameters).gemm({large, large, large}) /
         (flops(2 * large * large * large) / sustained);
}

}  // namespace

TrainingCosts::TrainingCosts(const FabricSpec& fabric, const Parameters& parameters,
                             const Partition& whole)
    : whole_(&whole),
      sustained_(sustained_share(fabric.gpu, parameters)),
      kernels_(fabric.gpu, parameters, {.gemm_compute = sustained_, .experts_compute = sustained_}),
      // Training keeps the tensor cores busy, so it wants all of the rated power.
      throttling_(PowerModel(fabric.gpu, parameters).slowdown(fabric.gpu.power)) {
  const Trainer& trainer = *whole.trainer;
  const auto get = [&](std::string_view name) { return parameters.get(name, trainer.parameters); };
  activation_passes_ = get("activation_passes") * (trainer.fused ? 1 : get("unfused_passes"));
  gradient_passes_ = get("gradient_passes");
  const bool sharded = whole.shards(Strategy::fsdp);
  gathered_passes_ = sharded ? get("gathered_passes") : 0;
  optimiser_passes_ = get("optimiser_passes");
  fp8_passes_ = whole.job.precision == Precision::fp8 ? get("fp8_passes") : 0;
  const int generation = fabric.gpu.compute_capability / 10;
  const bool outdated =
      trainer.attention == AttentionKernel::flash2 && (generation == 9 || generation == 10);
  attention_speed_ =
      sustained_ * get("training_attention") * (outdated ? get("flash2_from_hopper") : 1);
  if (!trainer.graphs) {
    const CpuPart cpu = fabric.cpus.empty() ? CpuPart() : fabric.cpus.front().part;
    launch_ =
        microseconds(get("layer_launch") + (sharded ? get("shard_launch") : 0)) / cpu.core_speed;
  }
}

Duration TrainingCosts::multiply(Gemm matrix, double tokens) const {
  matrix.tokens = tokens;
  const Bytes operands = bf16_size * tokens * (matrix.inputs + matrix.outputs);
  return kernels_.gemm(matrix) +
         kernels_.elementwise(operands * (matrix.type == DataType::fp8 ? fp8_passes_ : 0));
}

/// Two thin GEMMs, and the sum of their output and the frozen matrix's.
Duration TrainingCosts::adapter(const Gemm& matrix, double tokens) const {
  const double rank = whole_->job.lora_rank;
  return kernels_.gemm({tokens, rank, matrix.inputs}) +
         kernels_.gemm({tokens, matrix.outputs, rank}) +
         kernels_.elementwise(3 * bf16_size * tokens * matrix.outputs);
}

Duration TrainingCosts::attention(const TrainedBlock& block, double tokens) const {
  // Only a fused kernel skips the half that the causal mask hides.
  const double keys = block.scores > 0 ? whole_->job.sequence : (whole_->job.sequence + 1) / 2.0;
  const Batch batch{.prefill = tokens, .pairs = tokens * keys};
  return prefill_attention_time(kernels_, block.shard, batch) / attention_speed_ +
         kernels_.elementwise(traffic_per_score * block.scores * tokens);
}

BlockTimes TrainingCosts::block(const TrainedBlock& block, const MicroBatches& batches) const {
  const Trainer& trainer = *whole_->trainer;
  const LayerShard& shard = block.shard;
  const double tokens = batches.tokens;
  const bool frozen = whole_->job.lora_rank > 0;
  Duration gemms = shard.experts ? kernels_.experts(*shard.experts, tokens) : Duration();
  Duration adapters;
  for (const Gemm& matrix : shard.matrices) {
    gemms += multiply(matrix, tokens);
    adapters += frozen && block.trained > 0 ? adapter(matrix, tokens) : Duration();
  }
  const Duration first = shard.matrices.empty() ? Duration() : multiply(shard.matrices[0], tokens);
  const Duration attending = attention(block, tokens);
  const Duration small = kernels_.elementwise(block.activations * tokens * activation_passes_);
  const Duration copies = kernels_.elementwise(bf16_size * block.parameters * gathered_passes_);

  const Duration forward = gemms + adapters + attending + small;
  const Duration selective = (gemms + adapters) * trainer.selective_gemms +
                             attending * trainer.selective_attention +
                             small * (1 - trainer.selective_kept);
  const Duration recompute = batches.recompute == Recompute::full        ? forward
                             : batches.recompute == Recompute::selective ? selective
                                                                         : Duration();
  // Each matrix gives the gradient of its input and, unless it is frozen, that of its weights.
  const Duration backward =
      (gemms - first) * (frozen ? 1 : 2) + 2 * (adapters + small) +
      attending * (block.scores > 0 ? 2 : fused_attention_backward) +
      kernels_.elementwise(trainer.gradient_size * block.trained * gradient_passes_);
  return {.forward = (forward + copies) * throttling_,
          .recompute = recompute * throttling_,
          .backward_before = (backward + copies) * throttling_,
          .input_gradient = first * throttling_,
          .weight_gradient = frozen ? Duration() : first * throttling_};
}

Duration TrainingCosts::optimiser(double parameters) const {
  const Bytes state = bf16_size + whole_->trainer->gradient_size + whole_->trainer->optimiser_size;
  return kernels_.elementwise(state * parameters * optimiser_passes_);
}

}  // namespace fabricast
