#include <algorithm>

#include <fmt/core.h>

#include "tools/cli/fabric_flags.hpp"
#include "tools/cli/serving_flags.hpp"
#include "tools/cli/trace_flag.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

struct Result {
  Workload workload;
  Prediction prediction;
  ErrorTerms terms;
};

/// Three significant digits, or a whole number.
std::string figure(double value) {
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string load_header(const std::vector<Result>& results) {
  return results.front().workload.requests_per_s ? "rate" : "clients";
}

std::string result_table(const std::vector<Result>& results) {
  const bool percentiles = results.front().workload.requests_per_s.has_value();
  std::vector<std::string> header{load_header(results), "tok/s", "80% interval"};
  for (const char* latency : {"TTFT ms", "TPOT ms"}) {
    header.emplace_back(latency);
    if (percentiles) {
      header.insert(header.end(), {"p50", "p99"});
    }
  }
  header.insert(header.end(), {"communicating", "bottleneck"});
  TextTable table(header);
  for (const auto& [workload, prediction, terms] : results) {
    const Interval interval = interval_of(prediction, terms);
    std::vector<std::string> row{load_text(workload), figure(prediction.output_tok_s),
                                 figure(interval.low) + " to " + figure(interval.high)};
    const auto add_latency = [&](Duration mean, Duration p50, Duration p99) {
      row.push_back(figure(in_ms(mean)));
      if (percentiles) {
        row.insert(row.end(), {figure(in_ms(p50)), figure(in_ms(p99))});
      }
    };
    add_latency(prediction.ttft, prediction.ttft_p50, prediction.ttft_p99);
    add_latency(prediction.tpot, prediction.tpot_p50, prediction.tpot_p99);
    row.insert(row.end(),
               {percent(prediction.communication_share), to_text(prediction.bottleneck)});
    table.add_row(row);
  }
  return table.render();
}

/// Figures that --explain shows, each a JSON field and a column.
struct Column {
  std::string field;
  std::string heading;
  double value = 0;
  bool whole = false;
};

struct Section {
  std::string title;
  std::vector<Column> columns;
};

std::vector<Section> explain(const Prediction& prediction) {
  const MemoryUse& memory = prediction.memory;
  const SchedulerReport& scheduler = prediction.scheduler;
  const TimeShares& shares = prediction.shares;
  const double step = in_ms(scheduler.mean_step);
  const Bytes unused = memory.total - memory.weights - memory.reserve - memory.kv_cache;
  return {{"Memory per GPU, GB",
           {{"memory_gb", "total", in_gb(memory.total)},
            {"weights_gb", "weights", in_gb(memory.weights)},
            {"buffers_gb", "buffers", in_gb(memory.reserve)},
            {"kv_cache_gb", "KV cache", in_gb(memory.kv_cache)},
            {"unused_gb", "unused", std::max(0.0, in_gb(unused))}}},
          {"Scheduler",
           {{"requests", "requests", 1.0 * scheduler.requests, true},
            {"kv_cache_requests", "cache holds", memory.requests, true},
            {"evictions", "evictions", 1.0 * scheduler.evictions, true},
            {"max_sequences", "max sequences", 1.0 * scheduler.max_sequences, true},
            {"max_batch_tokens", "max tokens", 1.0 * scheduler.max_batch_tokens, true},
            {"step_tokens", "mean tokens a step", scheduler.mean_step_tokens}}},
          {"Mean step on one GPU, ms",
           {{"step_ms", "step", step},
            {"gemm_ms", "GEMM", step * shares.gemm},
            {"attention_ms", "attention", step * shares.attention},
            {"collective_latency_ms", "collective latency", step * shares.collective_latency},
            {"collective_bandwidth_ms", "collective bandwidth", step * shares.collective_bandwidth},
            {"bubbles_ms", "bubbles", step * shares.bubbles},
            {"overhead_ms", "overhead", step * shares.overhead}}}};
}

std::string explanation(const std::vector<Result>& results) {
  std::string text;
  const std::vector<Section> sections = explain(results.front().prediction);
  for (std::size_t i = 0; i < sections.size(); ++i) {
    std::vector<std::string> header{load_header(results)};
    for (const Column& column : sections[i].columns) {
      header.push_back(column.heading);
    }
    TextTable table(header);
    for (const Result& result : results) {
      std::vector<std::string> row{load_text(result.workload)};
      const Section section = explain(result.prediction)[i];
      for (const Column& column : section.columns) {
        row.push_back(column.whole ? fmt::format("{:.0f}", column.value) : figure(column.value));
      }
      table.add_row(row);
    }
    text += fmt::format("\n{}\n{}", sections[i].title, table.render());
  }
  return text;
}

Value result_fields(const Result& result, bool explained) {
  Value fields = prediction_fields(result.workload, result.prediction, result.terms);
  if (explained) {
    for (const Section& section : explain(result.prediction)) {
      for (const Column& column : section.columns) {
        fields.set(column.field, column.value);
      }
    }
  }
  return fields;
}

Output describe(const FabricSpec& fabric, const Deployment& deployment, const Result& first) {
  const Layout& layout = first.prediction.layout;
  const std::string weights =
      data_type_names(deployment.weights.value_or(deployment.model.weights));
  const std::string engine =
      deployment.engine.name +
      (deployment.engine.version ? ":" + to_text(*deployment.engine.version) : "");
  Output output;
  output.fields = Value::table({{"fabric", fabric.id},
                                {"model", deployment.model.id},
                                {"weights", weights},
                                {"kv", data_type_names(deployment.kv)},
                                {"engine", engine},
                                {"tp", layout.tp},
                                {"pp", layout.pp},
                                {"ep", layout.ep},
                                {"replicas", layout.replicas},
                                {"gpus", layout.gpus},
                                {"input_tokens", first.workload.input_tokens},
                                {"output_tokens", first.workload.output_tokens}});
  output.text = fmt::format(
      "{} ({} weights, {} KV) under {}, {} tokens in and {} out\n"
      "{}, {} x {}: tp {}, pp {}, ep {}, replicas {}\n\n",
      deployment.model.id, weights, data_type_names(deployment.kv), engine,
      first.workload.input_tokens, first.workload.output_tokens, fabric.id, layout.gpus.size(),
      fabric.gpu.id, *layout.tp, layout.pp, layout.ep, layout.replicas);
  return output;
}

Output run(const Arguments& arguments) {
  const FabricSpec spec = load_given_fabric(arguments);
  const Deployment deployment = deployment_from(arguments);
  const std::vector<Workload> workloads = workloads_from(arguments);
  const Predictor predictor{Fabric(spec)};
  TraceFile trace(arguments);
  std::vector<Result> results(workloads.size());
  parallel_for(
      workloads.size(),
      [&](std::size_t i) {
        const Prediction prediction = predictor.predict(
            deployment, workloads[i], i + 1 == workloads.size() ? trace.trace() : nullptr);
        results[i] = {workloads[i], prediction,
                      predictor.error_terms(deployment, workloads[i], prediction)};
      },
      arguments.workers());

  Output output = describe(spec, deployment, results.front());
  const bool explained = arguments.has("--explain");
  output.text += result_table(results) + (explained ? explanation(results) : "");
  Value& rows = output.fields.set("results", Value::list());
  for (const Result& result : results) {
    rows.push(result_fields(result, explained));
    output.warnings.add(result.prediction.warnings);
  }
  trace.save(output.warnings);
  return output;
}

}  // namespace

Command predict_command() {
  std::vector<Flag> flags = serving_flags();
  flags.insert(flags.begin(), fabric_flag());
  flags.insert(flags.end(),
               {{"--explain", "", "Also show memory per GPU and where a step's time goes"},
                trace_flag(),
                threads_flag()});
  return {.name = "predict",
          .summary = "Predict tokens/s and latency for a model on a fabric",
          .examples = {"fabricast predict --fabric dual-switch-144 --model qwen3-32b --input 3500 "
                       "--output 500 --concurrency 1,64,512",
                       "fabricast predict --fabric hgx-h100 --model llama-3.1-70b --weights fp8 "
                       "--tp 2 --replicas 4 --input 1024 --output 256 --rate 10,30 --explain"},
          .flags = with_fabric_overrides(flags),
          .run = run};
}

}  // namespace fabricast
