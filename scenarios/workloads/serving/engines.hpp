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
  /// The share of their remaining output that running requests keep room for when another is
  /// admitted. It falls while none is evicted.
  double expects_output = 0;
  /// Whether the limit on sequences is for all micro-batches together, and not for each.
  bool limits_whole_pipeline = false;
  /// Whether a prefill worker sends each chunk's KV cache as it is done, and not all at the end.
  bool pushes_kv_chunks = false;
};

/// What `memory_fraction` is a share of, and what it pays for.
enum class MemoryRule {
  /// All memory, for weights, buffers and the KV cache.
  total,
  /// What weights and buffers leave, for the KV cache.
  free,
  /// All memory, for weights and the KV cache. Its default follows from the budgets.
  fixed
};

/// The stages that take a layer more where the layers do not divide evenly.
enum class SpareLayers { first, before_last, last };
enum class ModelClass { none, unquantised_dense, dense, all };

/// The default limits of a step. The last rule that suits a GPU applies, and keeps the limits of
/// the one before it unless it has its own.
struct BudgetRule {
  Bytes from_memory;
  int from_tp = 1;
  std::string except_architecture;
  std::string only_architecture;

  int tokens = 0;
  /// With every request queued at once, where that is more.
  int offline_tokens = 0;
  int sequences = 0;
  /// The largest steps that replay from CUDA graphs: with prompt tokens, and with decodes alone.
  int graphed_tokens = 0;
  int graphed_sequences = 0;
  /// For MemoryRule::fixed: the graphs that it makes room for, and the least that it holds back.
  int prefill_graphs = 0;
  Bytes least_reserve;
};

/// How an engine behaves from one release on.
struct EngineProfile {
  Version from;
  /// The last release that is modelled.
  Version newest;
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
  /// Whether attention ranks divide the default budgets among themselves.
  bool ranks_share_budgets = false;
  /// If set, the default sequences for each whole context that the KV cache holds, within half to
  /// all of the rule's.
  int sequences_per_context = 0;
  /// Whether CUDA graphs come out of `memory_fraction`, and so out of the KV cache.
  bool counts_graph_memory = false;
  /// Copies of a request's recurrent state, which prefix caching needs.
  int state_copies = 1;
  /// Tokens in a block of the prefix cache.
  int cache_block = 1;
  /// Whether it caches prefixes of models with recurrent state, and how many tokens lie between
  /// saved states; zero for as many as take the room of one state.
  bool caches_recurrent = false;
  int state_interval = 0;
  /// The default limit on sequences under speculation, if it has another.
  int speculative_sequences = 0;
  bool speculates_in_pipeline = true;
  /// Whether decode context parallelism takes sliding windows and an fp8 latent cache.
  bool dcp_takes_any_cache = true;
  SpareLayers spare_layers = SpareLayers::first;
  /// Whether the CPU prepares the next step while the GPU runs this one, and for which models it
  /// also does in a pipeline.
  bool overlapped = false;
  ModelClass overlaps_pipeline = ModelClass::none;
  /// Whether graphs with prompt tokens end at twice the limit on sequences, or cover every step.
  bool graphs_twice_the_sequences = false;
  bool graphs_prefill = false;
  /// The most sequences per rank that replay from graphs under attention data parallelism.
  int graphed_parallel_sequences = std::numeric_limits<int>::max();
  /// What it sets aside to sample, for each sequence and vocabulary entry.
  Bytes logit_size = bytes(4);
  /// Whether a pipeline passes on the residual beside the hidden state.
  bool sends_residual = true;
  /// Whether tokens are quantised before they travel to their experts.
  bool quantises_dispatch = false;
  /// Whether they travel by all-to-all where NVLink joins the ranks; otherwise all are gathered.
  bool all_to_all_over_nvlink = false;
  /// Whether a graphed step pads every attention rank to the fullest.
  bool pads_attention_ranks = false;
  /// Whether dense MLPs and the output head stay split over all GPUs under attention data
  /// parallelism, and take all ranks' tokens.
  bool splits_dense_mlps = false;
  /// Whether `ep` can only be 1 or all of a stage.
  bool whole_expert_groups = false;
  bool runs_on_amd = true;
};

/// Lives as long as the program.
const EngineProfile& profile_of(const ServingEngine& engine);

}  // namespace fabricast
