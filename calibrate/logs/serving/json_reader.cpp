// The result files of vLLM's and SGLang's benchmarks, of trtllm-bench and of AIPerf. A file may
// hold many objects, one after another, whatever its name says.
#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/serving/report.hpp"

namespace fabricast {
namespace {

using enum Fact;

/// Where each fact is kept. The first path that leads to a value wins, and * is a first entry.
constexpr auto paths = std::to_array<std::pair<std::string_view, Fact>>({
    {"completed", requests},
    {"failed", failed},
    {"duration", duration_s},
    {"total_input_tokens", total_input},
    {"total_output_tokens", total_output},
    {"output_throughput", output_tok_s},
    {"mean_ttft_ms", ttft_ms},
    {"mean_tpot_ms", tpot_ms},
    {"max_concurrency", concurrency},
    {"request_rate", rate},
    {"model_id", model},
    {"backend", backend},
    {"spec_decode_acceptance_length", acceptance_length},
    {"spec_decode_num_drafts", drafts},
    {"spec_decode_draft_tokens", drafted_tokens},

    {"dataset_name", dataset},
    {"random_input_len", nominal_input},
    {"random_range_ratio", range_ratio},
    {"accept_length", acceptance_length},
    {"server_info.model_path", model},
    {"server_info.version", version},
    {"server_info.tp_size", tp},
    {"server_info.pp_size", pp},
    {"server_info.ep_size", ep},
    {"server_info.dp_size", replicas},
    {"server_info.enable_dp_attention", attention_dp},
    {"server_info.quantization", weights},
    {"server_info.kv_cache_dtype", kv},
    {"server_info.chunked_prefill_size", max_batch_tokens},
    {"server_info.max_running_requests", max_sequences},
    {"server_info.mem_fraction_static", memory_fraction},
    {"server_info.speculative_num_steps", draft_tokens},

    {"request_info.num_requests", requests},
    {"request_info.avg_input_length", mean_input},
    {"request_info.avg_output_length", mean_output},
    {"performance.system_output_throughput_tok_s", output_tok_s},
    {"streaming_metrics.avg_ttft_ms", ttft_ms},
    {"streaming_metrics.avg_tpot_ms", tpot_ms},
    {"engine.model", model},
    {"engine.version", version},
    {"engine.quantization", weights},
    {"engine.kv_cache_dtype", kv},
    {"world_info.tp_size", tp},
    {"world_info.pp_size", pp},
    {"world_info.ep_size", ep},
    {"world_info.max_batch_size", max_sequences},
    {"world_info.max_num_tokens", max_batch_tokens},

    {"request_count.avg", requests},
    {"error_request_count.avg", failed},
    {"input_sequence_length.avg", mean_input},
    {"output_sequence_length.avg", mean_output},
    {"output_token_throughput.avg", output_tok_s},
    {"time_to_first_token.avg", ttft_ms},
    {"inter_token_latency.avg", tpot_ms},
    {"input_config.loadgen.concurrency", concurrency},
    {"input_config.loadgen.request_rate", rate},
    {"input_config.endpoint.model_names.*", model},
    {"telemetry_data.endpoints.*.gpus.*.gpu_name", gpu_name},
});

/// Null unless the path leads to a single value.
const Value* value_at(const Value& document, std::string_view path) {
  const Value* value = &document;
  for (const std::string_view key : split(path, '.')) {
    if (value->is(Value::Kind::table) && !value->entries().empty()) {
      value = key == "*" ? &value->entries().front().value : value->find(key);
    } else {
      const bool listed = key == "*" && value->is(Value::Kind::list) && !value->items().empty();
      value = listed ? &value->items().front() : nullptr;
    }
    if (value == nullptr) {
      return nullptr;
    }
  }
  const bool single = !value->is(Value::Kind::null) && !value->is(Value::Kind::table) &&
                      !value->is(Value::Kind::list);
  return single ? value : nullptr;
}

LogKind kind_of(const Value& result) {
  const auto has = [&](std::string_view key) { return result.find(key) != nullptr; };
  if (has("output_token_throughput") || has("request_info")) {
    return has("request_info") ? LogKind::trtllm_bench : LogKind::aiperf_json;
  }
  return has("server_info") || has("total_output_tokens_retokenized") ? LogKind::sglang_jsonl
                                                                      : LogKind::vllm_json;
}

void read_result(const Value& result, const std::string& place, Log& log) {
  ServingReport report{.kind = kind_of(result), .place = place};
  for (const auto& [path, fact] : paths) {
    if (const Value* value = value_at(result, path)) {
      report.facts.try_emplace(fact, Stated{std::string(trim(value->as_text())), value->place()});
    }
  }
  for (const char* path : {"time_to_first_token.unit", "inter_token_latency.unit"}) {
    if (const Value* unit = value_at(result, path); unit != nullptr && unit->as_text() != "ms") {
      unit->fail("expected times in ms; export the result without changing its units");
    }
  }
  // A file may wrap its results, as in {"runs": [...]}.
  if (report.facts.contains(output_tok_s)) {
    add_report(report, log);
    return;
  }
  for (const auto& [key, value] : result.entries()) {
    for (const Value& inner : value.is(Value::Kind::list) ? value.items() : std::vector{value}) {
      if (inner.is(Value::Kind::table)) {
        read_result(inner, inner.place(), log);
      }
    }
  }
}

/// The length of the object that `text` starts with; all of it if the object never closes.
std::size_t object_length(std::string_view text) {
  bool quoted = false;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    quoted = quoted != (text[at] == '"');
    if (quoted) {
      at += text[at] == '\\' ? 1 : 0;
    } else if (text[at] == '{') {
      ++depth;
    } else if (text[at] == '}' && --depth == 0) {
      return at + 1;
    }
  }
  return text.size();
}

}  // namespace

bool is_serving_json(std::string_view text) {
  return contains(text, "\"output_throughput\"") || contains(text, "\"output_token_throughput\"") ||
         contains(text, "\"system_output_throughput_tok_s\"");
}

void read_serving_json(std::string_view text, Log& log) {
  std::ptrdiff_t line = 1;
  for (auto start = text.find('{'); start != std::string_view::npos; start = text.find('{')) {
    line += std::ranges::count(text.substr(0, start), '\n');
    text.remove_prefix(start);
    // A brace in a prompt or a command starts no object.
    const bool opens = trim(text.substr(1, 256)).starts_with('"');
    const std::string_view object = text.substr(0, opens ? object_length(text) : 1);
    if (opens) {
      const std::string place = fmt::format("{}:{}", log.file, line);
      read_result(parse_pasted_json(object, place), place, log);
    }
    line += std::ranges::count(object, '\n');
    text.remove_prefix(object.size());
  }
}

}  // namespace fabricast
