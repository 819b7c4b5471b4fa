#pragma once

#include <map>
#include <string>

#include "calibrate/logs/log.hpp"

// What the readers of serving benchmarks share. Each turns its tool's labels or keys into Facts.
namespace fabricast {

enum class Fact {
  // What was asked for.
  model,
  backend,
  version,
  tp,
  pp,
  ep,
  replicas,
  attention_dp,
  weights,
  kv,
  max_batch_tokens,
  max_sequences,
  memory_fraction,
  draft_tokens,
  dataset,
  nominal_input,
  range_ratio,
  prefix_tokens,
  rate,
  concurrency,
  // What came of it.
  requests,
  failed,
  duration_s,
  total_input,
  total_output,
  mean_input,
  mean_output,
  output_tok_s,
  ttft_ms,
  tpot_ms,
  acceptance_length,
  drafts,
  drafted_tokens,
  gpu_name
};

/// As it was written, and where.
struct Stated {
  std::string text;
  std::string place;
};

/// One run, as its tool reported it.
struct ServingReport {
  LogKind kind = LogKind::vllm_console;
  std::string place;
  std::map<Fact, Stated> facts;
};

/// Appends the run to `log`, or a warning if it served nothing. Throws an InputError for a figure
/// that cannot be read or is missing.
void add_report(const ServingReport& report, Log& log);

}  // namespace fabricast
