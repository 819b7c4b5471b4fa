#include "scenarios/workloads/training/admission.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "scenarios/workloads/placement.hpp"

namespace fabricast {
namespace {

/// The estimate is the least that a job needs. What we choose ourselves leaves room for
/// fragmentation and workspaces.
constexpr double comfortable_share = 0.9;

/// What a tensor-parallel size must divide.
int heads_of(const Model& model) {
  int heads = 0;
  for (const auto& kind : model.kinds) {
    heads = std::gcd(heads, kind->heads);
  }
  return heads;
}

bool can_split(int tp, int gpus, const Model& model) {
  return gpus % tp == 0 && heads_of(model) % tp == 0;
}

InputError wrong(const std::string& place, const std::string& flag, const std::string& message) {
  return {place.empty() ? flag : place, message};
}

GpuList gpus_of(const Partition& whole) {
  GpuList all;
  for (const TrainingStage& stage : whole.stages) {
    all.insert(all.end(), stage.gpus.begin(), stage.gpus.end());
  }
  return all;
}

/// In the order of their memory, the most first.
std::vector<int> counts_to_try(const Partition& whole, Recompute recompute, Bytes memory) {
  if (whole.job.micro_batches) {
    return {*whole.job.micro_batches};
  }
  const int sequences = whole.sequences();
  const auto count_for = [&](int each) { return (sequences - 1) / each + 1; };
  const auto sizes = std::views::iota(2, sequences + 1);
  const auto too_large = std::ranges::partition_point(sizes, [&](int each) {
    return whole.memory(whole.split(count_for(each), recompute)).total() <=
           memory * comfortable_share;
  });
  int each = 1 + static_cast<int>(too_large - sizes.begin());
  std::vector<int> counts{count_for(each)};
  // Smaller micro-batches shrink a pipeline's bubble.
  while (whole.job.pp > 1 && each > 1) {
    each /= 2;
    counts.push_back(count_for(each));
  }
  return counts;
}

/// The choices that the job leaves open and that need at most `limit` of a GPU's `memory`.
std::vector<MicroBatches> ways_within(const Partition& whole, Bytes limit, Bytes memory) {
  std::vector<MicroBatches> ways;
  // Recomputing more is no faster unless it allows other micro-batches.
  std::set<int> counts;
  for (const Recompute recompute : {Recompute::none, Recompute::selective, Recompute::full}) {
    if (whole.job.recompute.value_or(recompute) != recompute) {
      continue;
    }
    for (const int count : counts_to_try(whole, recompute, memory)) {
      MicroBatches way = whole.split(count, recompute);
      if (whole.memory(way).total() <= limit && counts.insert(count).second) {
        way.holds_gradients =
            whole.trainer->holds_gradients && whole.shards(Strategy::fsdp) && count > 1;
        way.holds_gradients = way.holds_gradients && whole.memory(way).total() <= memory;
        ways.push_back(way);
      }
    }
  }
  return ways;
}

Bytes least_memory(const Partition& whole) {
  return whole
      .memory(whole.split(whole.job.micro_batches.value_or(whole.sequences()),
                          whole.job.recompute.value_or(Recompute::full)))
      .total();
}

/// Names the least change that makes the job fit.
std::string remedy(const Fabric& fabric, const Model& model, const Partition& whole) {
  const GpuList gpus = gpus_of(whole);
  TrainingJob job = whole.job;
  const auto fits = [&] {
    return least_memory(Partition(model, job, gpus)) <= fabric.spec().gpu.memory;
  };
  const bool was_told = job.micro_batches || job.recompute;
  job.micro_batches.reset();
  job.recompute.reset();
  if (was_told && fits()) {
    return "it fits if --micro-batches and --recompute are left out";
  }
  job.strategy = Strategy::fsdp;
  for (; job.tp <= std::max(whole.job.tp, fabric.spec().gpu_count); ++job.tp) {
    if (can_split(job.tp, static_cast<int>(gpus.size()) / job.pp, model) && fits()) {
      return fmt::format("it fits with --strategy fsdp --tp {}{}", job.tp,
                         was_told ? ", without --micro-batches and --recompute" : "");
    }
  }
  return fmt::format(
      "use more GPUs ({}), {}a smaller model or a shorter --sequence",
      std::ssize(gpus) < fabric.gpu_count() ? "leave out --gpus" : "--set cluster.nodes=N",
      job.lora_rank == 0 ? "--lora-rank 16, " : "");
}

}  // namespace

GpuList admitted_gpus(const Fabric& fabric, const Model& model, const TrainingJob& job,
                      const std::string& place) {
  fabric.check_gpus(job.gpus, place.empty() ? "--gpus" : place);
  GpuList gpus = job.gpus.empty() ? gpus_by_wiring(fabric) : job.gpus;
  const auto count = static_cast<int>(gpus.size());
  if (!can_split(job.tp, count, model)) {
    throw wrong(place, "--tp",
                fmt::format("{} must divide both the {} GPUs and the {} attention heads of {}; "
                            "choose a tp that does",
                            job.tp, count, heads_of(model), model.id));
  }
  if (count / job.tp % job.pp != 0 || job.pp > model.depth()) {
    throw wrong(place, "--pp",
                fmt::format("tp {} times pp {} must divide the {} GPUs, and each stage needs one "
                            "of the {} layers of {}; choose another pp",
                            job.tp, job.pp, count, model.depth(), model.id));
  }
  if (job.batch_tokens < job.sequence) {
    throw InputError(place,
                     fmt::format("a batch of {} tokens cannot hold one sequence of {}; raise "
                                 "--batch-tokens, which counts the tokens of all GPUs together",
                                 job.batch_tokens, job.sequence));
  }
  const GpuPart& gpu = fabric.spec().gpu;
  if (job.precision == Precision::fp8 && arithmetic_for(gpu, DataType::fp8) != DataType::fp8) {
    throw wrong(place, "--precision",
                fmt::format("{} has no fp8 arithmetic; train in bf16 or fp16", gpu.id));
  }
  return gpus;
}

std::vector<MicroBatches> ways_that_fit(const Fabric& fabric, const Model& model,
                                        const Partition& whole, const std::string& place) {
  const TrainingJob& job = whole.job;
  if (job.micro_batches > whole.sequences()) {
    throw wrong(place, "--micro-batches",
                fmt::format("{0} micro-batches need a sequence each, but each of {1} data-parallel "
                            "ranks has at most {2}; use {2} or fewer, or a larger batch",
                            job.micro_batches.value_or(0), whole.ranks, whole.sequences()));
  }
  const GpuPart& gpu = fabric.spec().gpu;
  std::vector<MicroBatches> ways = ways_within(whole, gpu.memory * comfortable_share, gpu.memory);
  if (ways.empty()) {
    ways = ways_within(whole, gpu.memory, gpu.memory);
  }
  if (ways.empty()) {
    const Bytes needed = least_memory(whole);
    throw DoesNotFit(fmt::format(
        "training {} with {} needs {:.1f} GB on each GPU, {:.1f} GB more than {} has; {}", model.id,
        strategy_names(job.strategy), in_gb(needed), in_gb(needed - gpu.memory), gpu.id,
        remedy(fabric, model, whole)));
  }
  return ways;
}

bool has_training_runs(const GpuPart& gpu, const Parameters& parameters) {
  return parameters.estimate("sustained_compute." + gpu.architecture).basis >= Basis::fitted;
}

Warnings training_caveats(const Fabric& fabric, const Model& model, const Partition& whole,
                          Bytes memory) {
  const TrainingJob& job = whole.job;
  const GpuPart& gpu = fabric.spec().gpu;
  Warnings warnings = model.warnings;
  if (job.batch_tokens / whole.ranks < job.sequence) {
    warnings.add(
        fmt::format("a batch of {} tokens is less than one sequence for each of {} data-parallel "
                    "ranks, so some idle; the batch counts the tokens of all GPUs together",
                    job.batch_tokens, whole.ranks));
  }
  if (job.gpus.size() == 1 && job.gpus.front() > 1) {
    warnings.add(fmt::format("--gpus is a list, so this is GPU {0} alone; for {0} GPUs write 0-{1}",
                             job.gpus.front(), job.gpus.front() - 1));
  }
  if (job.precision == Precision::bf16 && gpu.vendor == GpuVendor::nvidia &&
      gpu.compute_capability < 80) {
    warnings.add(gpu.id + " has no bf16 arithmetic, so the job is timed in fp16");
  }
  if (model.weights != DataType::bf16) {
    warnings.add(fmt::format("{} is stored in {}, but is trained from 16-bit weights", model.id,
                             data_type_names(model.weights)));
  }
  if (memory > gpu.memory * comfortable_share) {
    warnings.add(fmt::format(
        "the job needs at least {:.1f} of the {:.1f} GB of {}, so fragmentation may still stop it",
        in_gb(memory), in_gb(gpu.memory), gpu.id));
  }
  if (!has_training_runs(gpu, fabric.parameters())) {
    warnings.add(fmt::format(
        "no measured training run is on a {} GPU, so the interval is widened by an assumed amount",
        gpu.architecture));
  }
  if (job.lora_rank > 0) {
    warnings.add("no measurement checks LoRA, so its interval is widened by an assumed amount");
  }
  if (whole.has_unmeasured_layers()) {
    warnings.add(
        "no measured training run has experts or recurrent layers, so the interval is widened by "
        "an assumed amount; experts are split by tp, without expert parallelism");
  }
  return warnings;
}

}  // namespace fabricast
