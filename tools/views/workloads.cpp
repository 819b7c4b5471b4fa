#include <algorithm>

#include <fmt/core.h>

#include "api/commands/predict.hpp"
#include "api/commands/train.hpp"
#include "scenarios/workloads/placement.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

/// Three significant digits, or a whole number.
std::string figure(const Value& field) {
  const double value = field.as_number();
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f}", value, decimals);
}

Column figures(const std::string& heading, const std::string& field) {
  return {heading, [field](const Value& row) { return figure(row.at(field)); }};
}

void add_if_used(const Value& rows, const std::string& field, const Column& shown,
                 std::vector<Column>& columns) {
  if (std::ranges::any_of(rows.items(), [&](const Value& row) {
        return row.at(field).is(Value::Kind::number) && row.at(field).as_number() != 0;
      })) {
    columns.push_back(shown);
  }
}

std::string features(const Value& rows, const Column& load) {
  std::vector<Column> columns{load, figures("GPUs' draw W", "power_w")};
  add_if_used(rows, "throttled_ms", figures("power limit ms", "throttled_ms"), columns);
  add_if_used(rows, "drafting_ms", figures("drafting ms", "drafting_ms"), columns);
  add_if_used(rows, "drafting_ms", figures("tokens a round", "acceptance_length"), columns);
  add_if_used(rows, "context_parallel_ms", figures("DCP ms", "context_parallel_ms"), columns);
  add_if_used(rows, "prefill_busy_share", column("prefill busy", "prefill_busy_share", "{:.0f}%"),
              columns);
  add_if_used(rows, "prefill_busy_share", column("decode busy", "decode_busy_share", "{:.0f}%"),
              columns);
  add_if_used(rows, "prefill_busy_share", figures("KV transfer ms", "kv_transfer_ms"), columns);
  return "\nPower, and what the features take\n" + table_of(rows, columns);
}

std::string result_table(const Value& rows, const Column& load, bool percentiles) {
  const auto interval = [](const Value& row) {
    return figure(row.at("output_tok_s_low")) + " to " + figure(row.at("output_tok_s_high"));
  };
  std::vector<Column> columns{load, figures("tok/s", "output_tok_s"), {"80% interval", interval}};
  for (const auto& [heading, name] :
       {std::pair<std::string, std::string>("TTFT ms", "ttft"), {"TPOT ms", "tpot"}}) {
    columns.push_back(figures(heading, name + "_ms"));
    if (percentiles) {
      columns.insert(columns.end(),
                     {figures("p50", name + "_p50_ms"), figures("p99", name + "_p99_ms")});
    }
  }
  add_if_used(rows, "prefix_hit_rate", column("cached", "prefix_hit_rate", "{:.0f}%"), columns);
  if (!rows.items().front().at("within_limits").is(Value::Kind::null)) {
    columns.push_back(column("within limits", "within_limits", "{:.0f}%"));
  }
  columns.insert(columns.end(), {column("communicating", "communication_share", "{:.0f}%"),
                                 column("bottleneck", "bottleneck")});
  return table_of(rows, columns);
}

std::string layer_kinds(const Value& rows, const Column& load) {
  Value kinds = Value::list();
  for (const Value& row : rows.items()) {
    for (Value kind : row.at("layer_kinds").items()) {
      kind.set("concurrency", row.at("concurrency"));
      kind.set("rate_per_s", row.at("rate_per_s"));
      kinds.push(kind);
    }
  }
  return "\nBy kind of layer, on one GPU\n" +
         table_of(kinds, {load, column("kind", "kind"), column("layers", "layers"),
                          figures("weights GB", "weights_gb"),
                          figures("cache MB a request", "request_cache_mb"),
                          figures("kernels ms a step", "kernels_ms")});
}

std::string explanation(const Value& rows, const Column& load) {
  return "\nMemory per GPU, GB\n" +
         table_of(rows, {load, figures("total", "memory_gb"), figures("weights", "weights_gb"),
                         figures("buffers", "buffers_gb"), figures("KV cache", "kv_cache_gb"),
                         figures("unused", "unused_gb")}) +
         "\nScheduler\n" +
         table_of(rows, {load, column("requests", "requests"),
                         column("cache holds", "kv_cache_requests", "{:.0f}"),
                         column("evictions", "evictions"), column("max sequences", "max_sequences"),
                         column("max tokens", "max_batch_tokens"),
                         figures("mean tokens a step", "step_tokens")}) +
         "\nMean step on one GPU, ms\n" +
         table_of(rows, {load, figures("step", "step_ms"), figures("GEMM", "gemm_ms"),
                         figures("attention", "attention_ms"),
                         figures("collective latency", "collective_latency_ms"),
                         figures("collective bandwidth", "collective_bandwidth_ms"),
                         figures("bubbles", "bubbles_ms"), figures("overhead", "overhead_ms")}) +
         layer_kinds(rows, load) + features(rows, load);
}

std::string training_explanation(const Value& rows) {
  return "\nMemory per GPU, GB\n" +
         table_of(rows,
                  {figures("weights", "weights_gb"), figures("gradients", "gradients_gb"),
                   figures("optimiser", "optimiser_gb"), figures("activations", "activations_gb"),
                   figures("buffers", "buffers_gb")}) +
         "\nThe step on the busiest GPU, ms\n" +
         table_of(rows,
                  {figures("forward", "forward_ms"), figures("recompute", "recompute_ms"),
                   figures("backward", "backward_ms"), figures("optimiser", "optimiser_ms"),
                   figures("waiting for host", "host_wait_ms"), figures("bubble", "bubble_ms"),
                   figures("exposed communication", "exposed_communication_ms")}) +
         "\nIts collectives if each ran alone, ms\n" +
         table_of(rows, {figures("tensor-parallel", "tensor_collectives_ms"),
                         figures("gradients", "gradient_collectives_ms"),
                         figures("weights", "weight_collectives_ms"),
                         figures("pipeline", "pipeline_sends_ms")});
}

}  // namespace

std::string text_of(const PredictResult& result) {
  const Value fields = result.fields();
  const auto field = [&](std::string_view key) { return fields.at(key).as_text(); };
  const Prediction& prediction = result.runs.front().prediction;
  const std::string heading = fmt::format(
      "{} ({} weights, {} KV) under {}, {} tokens in and {} out\n"
      "{}, {} x {}: tp {}, pp {}, ep {}, replicas {}{}{}\n\n",
      field("model"), field("weights"), field("kv"), field("engine"), field("input_tokens"),
      field("output_tokens"), title_of(result.request.predictor.fabric().spec()),
      prediction.gpu_count(), result.request.predictor.fabric().spec().gpu.id, field("tp"),
      field("pp"), field("ep"), field("replicas"), placement_text(prediction.layout.gpus),
      prediction.prefill_gpus.empty() ? ""
                                      : "; prefill on GPUs " + to_text(prediction.prefill_gpus));
  const Workload& first = result.runs.front().workload;
  const Column logged{"load", [](const Value&) { return "as logged"; }};
  const Column load = first.as_logged        ? logged
                      : first.requests_per_s ? column("rate", "rate_per_s", "{:g}/s")
                                             : column("clients", "concurrency");
  const Value& rows = fields.at("results");
  return heading + result_table(rows, load, first.is_open() || first.log) +
         (result.request.explain ? explanation(rows, load) : "") +
         fmt::format("\nTo start it:\n{}\n", result.launch);
}

std::string text_of(const TrainResult& result) {
  const TrainRequest& request = result.request;
  const TrainingJob& job = request.job;
  const TrainingStep& step = result.step;
  const MicroBatches& batches = step.micro_batches;
  const std::string heading = fmt::format(
      "{} on {}: {} in {}{}, {} over {} rank{} of tp {} and pp {}{}, each in {} micro-batch{} of "
      "{:.0f} tokens, recomputation {}",
      request.model.id, title_of(request.fabric.spec()), job.trainer,
      precision_names(job.precision),
      job.lora_rank > 0 ? fmt::format(" with LoRA of rank {}", job.lora_rank) : "",
      strategy_names(job.strategy), step.data_parallel, step.data_parallel == 1 ? "" : "s", job.tp,
      job.pp, placement_text(step.gpus), batches.count, batches.count == 1 ? "" : "es",
      batches.tokens, recompute_names(batches.recompute));
  const auto interval = [](const Value& row) {
    return cell_of(row, "tok_s_low", "{:.0f}") + cell_of(row, "tok_s_high", " to {:.0f}");
  };
  const Value rows = result.rows();
  return wrapped(heading) + "\n" +
         table_of(rows, {column("step ms", "step_ms", "{:.1f}"),
                         column("tokens/s", "tok_s", "{:.0f}"),
                         {"80% interval", interval},
                         column("exposed communication", "communication_share", "{:.0f}%"),
                         column("GB per GPU", "memory_gb", "{:.1f}"),
                         column("bottleneck", "bottleneck")}) +
         (request.explain ? training_explanation(rows) : "");
}

}  // namespace fabricast
