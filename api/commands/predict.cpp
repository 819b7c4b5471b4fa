#include "api/commands/predict.hpp"

#include <algorithm>

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "scenarios/studies/launch.hpp"

namespace fabricast {
namespace {

PredictRequest read_request(const Arguments& arguments) {
  return {.predictor = Predictor(Fabric(given_fabric(arguments))),
          .deployment = given_deployment(arguments),
          .workloads = given_workloads(arguments),
          .explain = arguments.has("--explain"),
          .trace_file = arguments.text("--trace"),
          .workers = arguments.workers()};
}

Value explanation_fields(const Prediction& prediction) {
  const MemoryUse& memory = prediction.memory;
  const SchedulerReport& scheduler = prediction.scheduler;
  const TimeShares& shares = prediction.shares;
  const FeatureReport& features = prediction.features;
  const double step = in_ms(scheduler.mean_step);
  const Bytes unused = memory.total - memory.weights - memory.reserve - memory.kv_cache;
  const auto kind_fields = [&](const LayerKindUse& kind) {
    return Value::table({{"kind", kind.name},
                         {"layers", kind.layers},
                         {"weights_gb", in_gb(kind.weights)},
                         {"request_cache_mb", 1000 * in_gb(kind.request_cache)},
                         {"kernels_ms", step * kind.time_share}});
  };
  return Value::table({{"memory_gb", in_gb(memory.total)},
                       {"weights_gb", in_gb(memory.weights)},
                       {"buffers_gb", in_gb(memory.reserve)},
                       {"kv_cache_gb", in_gb(memory.kv_cache)},
                       {"unused_gb", std::max(0.0, in_gb(unused))},
                       {"kv_cache_requests", memory.requests},
                       {"evictions", scheduler.evictions},
                       {"max_sequences", scheduler.max_sequences},
                       {"max_batch_tokens", scheduler.max_batch_tokens},
                       {"step_tokens", scheduler.mean_step_tokens},
                       {"step_ms", step},
                       {"gemm_ms", step * shares.gemm},
                       {"attention_ms", step * shares.attention},
                       {"collective_latency_ms", step * shares.collective_latency},
                       {"collective_bandwidth_ms", step * shares.collective_bandwidth},
                       {"bubbles_ms", step * shares.bubbles},
                       {"overhead_ms", step * shares.overhead},
                       {"acceptance_length", features.acceptance_length},
                       {"drafting_ms", step * features.drafting_share},
                       {"context_parallel_ms", step * features.context_parallel_share},
                       {"throttled_ms", step * features.throttled_share},
                       {"decode_busy_share", features.decode_busy},
                       {"prefill_busy_share", features.prefill_busy},
                       {"kv_transfer_ms", in_ms(features.kv_transfer)},
                       {"layer_kinds", list_of(prediction.layer_kinds, kind_fields)}});
}

}  // namespace

PredictResult::PredictResult(PredictRequest given)
    : request(std::move(given)), runs(request.workloads.size()) {
  const TraceFile trace(request.trace_file);
  // Several loads report their progress as each is done.
  const bool alone = runs.size() == 1;
  const auto predict = [&](std::size_t index) {
    auto& [workload, prediction, terms] = runs[index];
    workload = request.workloads[index];
    prediction = request.predictor.predict(request.deployment, workload,
                                           index + 1 == runs.size() ? trace.trace() : nullptr,
                                           alone ? request.workers.progress : nullptr);
    terms = request.predictor.error_terms(request.deployment, workload, prediction);
  };
  parallel_for(runs.size(), predict, request.workers);
  launch = launch_command(request.predictor.fabric(), request.deployment, request.workloads);
  warnings = request.predictor.fabric().spec().warnings;
  for (const PredictedRun& run : runs) {
    warnings.add(run.prediction.warnings);
  }
  trace.add_to(*this);
}

Value PredictResult::fields() const {
  const auto run_fields = [&](const PredictedRun& run) {
    Value row = prediction_fields(run.workload, run.prediction, run.terms);
    add_fields(row, request.explain ? explanation_fields(run.prediction) : Value::table());
    return row;
  };
  const Deployment& deployment = request.deployment;
  const ServingEngine& engine = deployment.engine;
  const Layout& layout = runs.front().prediction.layout;
  return Value::table(
      {{"fabric", request.predictor.fabric().spec().id},
       {"model", deployment.model.id},
       {"weights", data_type_names(deployment.weight_type())},
       {"kv", data_type_names(deployment.kv_type())},
       {"engine", engine.name + (engine.version ? ":" + to_text(*engine.version) : "")},
       {"tp", layout.tp},
       {"pp", layout.pp},
       {"ep", layout.ep},
       {"replicas", layout.replicas},
       {"gpus", layout.gpus},
       {"prefill_gpus", runs.front().prediction.prefill_gpus},
       {"input_tokens", runs.front().workload.input_tokens},
       {"output_tokens", runs.front().workload.output_tokens},
       {"launch", launch},
       {"results", list_of(runs, run_fields)}});
}

Command predict_command() {
  return {
      .name = "predict",
      .summary = "Predict tokens/s and latency for a model on a fabric",
      .examples = {"fabricast predict --fabric dual-switch-144 --model qwen3-32b --input 3500 "
                   "--output 500 --concurrency 1,64,512",
                   "fabricast predict --fabric hgx-h100 --model llama-3.1-70b --weights fp8 "
                   "--tp 2 --replicas 4 --input 1024 --output 256 --rate 10,30 --explain",
                   "fabricast predict --fabric single-hop-320 --model qwen3-32b --tp 4 --replicas "
                   "2 --requests examples/requests.csv --set serving.router=cache-aware"},
      .flags = with_fabric_overrides(around_serving_flags(
          {fabric_flag()},
          {{"--explain", "", "Also show memory per GPU and where a step's time goes"},
           trace_flag(),
           threads_flag()})),
      .unused_tables = {"cost"},
      .run = answer<PredictResult, read_request>};
}

}  // namespace fabricast
