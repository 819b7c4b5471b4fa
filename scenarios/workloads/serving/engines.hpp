#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/quantity.hpp"
#include "topologies/spec/collective_settings.hpp"

// Serving engines. Each is a file of engines/, whose keys are the members below.
namespace fabricast {

struct ServingEngine {
  std::string name = "vllm";
  /// Empty for the newest modelled.
  std::optional<Version> version;
};

/// "NAME[:VERSION]". Throws an InputError at `place`.
ServingEngine parse_engine(std::string_view text, const std::string& place);

struct SchedulerPolicy {
  /// Whether a request waits until its whole output has room, so that none is ever evicted.
  bool reserves_output = false;
  /// Whether waiting prompts run in steps of their own, while decoding pauses.
  bool prefill_first = false;
  /// Whether a prompt is cut to fill a step, and not only when no step could hold it.
  bool fills_steps = true;
};

/// What `memory_fraction` is a share of, and what it pays for.
enum class MemoryRule {
  /// All memory, for weights, buffers and the KV cache.
  total,
  /// What weights and buffers leave, for the KV cache.
  free,
  /// All memory, for weights and the KV cache.
  fixed
};

/// The default limits of a step. The last that suits a GPU applies.
struct BudgetRule {
  Bytes from_memory;
  std::string except_architecture;
  int tokens = 0;
  /// With every request queued at once.
  int offline_tokens = 0;
  int sequences = 0;
};

/// How an engine behaves from one release on.
struct EngineProfile {
  Version from;
  /// The member of the fitted parameters that it takes.
  std::string parameters;
  /// Its own collectives, and the NCCL that it ships with.
  Library library = Library::nccl;
  Version nccl;
  SchedulerPolicy policy;
  MemoryRule memory_rule = MemoryRule::total;
  double memory_fraction = 0;
  std::vector<BudgetRule> budgets;
  /// Whether its users fit the budgets to the workload, so that `budgets` only bounds them.
  bool tunes_budgets = false;
  /// Whether the CPU prepares the next step while the GPU runs this one, outside a pipeline.
  bool overlapped = false;
  /// The largest step with prompt tokens that still replays from CUDA graphs.
  int graphed_prefill_tokens = 0;
  /// The most sequences per rank that do so under attention data parallelism.
  int graphed_parallel_sequences = std::numeric_limits<int>::max();
  /// What it sets aside to sample, for each sequence and vocabulary entry.
  Bytes logit_size = bytes(4);
  /// Whether a pipeline passes on the residual beside the hidden state.
  bool sends_residual = true;
  /// Whether tokens are quantised before they travel to their experts.
  bool quantises_dispatch = false;
  /// Whether they travel by all-to-all where that moves less than gathering them everywhere.
  bool dispatches_all_to_all = false;
};

/// Lives as long as the program.
const EngineProfile& profile_of(const ServingEngine& engine);

}  // namespace fabricast
