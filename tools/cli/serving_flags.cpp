#include "tools/cli/serving_flags.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_loads = 1000;

std::string required(const Arguments& arguments, const std::string& flag,
                     std::string_view example) {
  if (!arguments.has(flag)) {
    throw InputError(fmt::format("{} is required; add, for example, {} {}", flag, flag, example));
  }
  return arguments.text(flag);
}

DataType type_from(const Arguments& arguments, const std::string& flag) {
  const std::string text = arguments.text(flag, "bf16");
  // Both 16-bit types cost the same.
  const bool half =
      same_name(text, "fp16") || same_name(text, "float16") || same_name(text, "bfloat16");
  return half ? DataType::bf16 : data_type_names.parse(text, flag);
}

}  // namespace

std::vector<Flag> serving_flags() {
  return {
      {"--model", "MODEL", "A catalog id, a Hugging Face config.json or its folder"},
      {"--input", "N", "Prompt tokens of each request"},
      {"--output", "N", "Output tokens of each request"},
      {"--concurrency", "LIST",
       "Closed-loop clients of the whole deployment, such as 1,64,max; max queues every request at "
       "once"},
      {"--rate", "LIST", "Poisson arrivals in requests/s, in place of --concurrency"},
      {"--tp", "N", "Tensor-parallel GPUs (default: all GPUs left)"},
      {"--pp", "N", "Pipeline stages (default: 1)"},
      {"--ep", "N", "Ways to split the experts within the tp group (default: 1)"},
      {"--replicas", "N", "Independent copies of the model (default: 1)"},
      {"--gpus", "LIST", "The GPUs to use, tp varying fastest (default: in index order)"},
      {"--weights", "TYPE", "bf16, fp8, int8, int4, nvfp4 or mxfp4 (default: the checkpoint's)"},
      {"--kv", "TYPE", "Type of the KV cache (default: bf16)"},
      {"--engine", "NAME[:VERSION]", "vllm (default), trtllm or sglang; newest unless named"}};
}

Deployment deployment_from(const Arguments& arguments) {
  const auto ways = [&](const std::string& flag) { return arguments.count(flag, 1, most_gpus); };
  Deployment deployment;
  deployment.model = load_model(required(arguments, "--model", "llama-3.1-70b"));
  deployment.layout.tp = ways("--tp");
  deployment.layout.pp = ways("--pp").value_or(1);
  deployment.layout.ep = ways("--ep").value_or(1);
  deployment.layout.replicas = ways("--replicas").value_or(1);
  if (arguments.has("--gpus")) {
    deployment.layout.gpus = parse_gpu_list(arguments.text("--gpus"), "--gpus");
  }
  if (arguments.has("--weights")) {
    deployment.weights = type_from(arguments, "--weights");
  }
  deployment.kv = type_from(arguments, "--kv");
  deployment.engine = parse_engine(arguments.text("--engine", "vllm"), "--engine");
  return deployment;
}

std::vector<Workload> workloads_from(const Arguments& arguments) {
  const auto tokens = [&](const std::string& flag) {
    return parse_count(required(arguments, flag, "1024"), flag, 1, most_tokens);
  };
  const Workload lengths{.input_tokens = tokens("--input"), .output_tokens = tokens("--output")};
  const bool arrivals = arguments.has("--rate");
  if (arrivals == arguments.has("--concurrency")) {
    throw InputError(
        "give either --concurrency (closed-loop clients, such as 1,64,max) or --rate (requests/s)");
  }
  const std::string flag = arrivals ? "--rate" : "--concurrency";
  const std::string list = arguments.text(flag);
  const auto loads = words(list, ", \t");
  if (loads.empty() || loads.size() > most_loads) {
    throw InputError(flag, fmt::format("list from 1 to {} figures, such as 1,8,64", most_loads));
  }
  std::vector<Workload> workloads(loads.size(), lengths);
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (arrivals) {
      const std::string_view figure = loads[i].substr(0, loads[i].rfind("/s"));
      workloads[i].requests_per_s =
          Value(figure).written_at(flag).as_number(lowest_rate, highest_rate);
    } else if (!same_name(loads[i], "max")) {
      workloads[i].clients = parse_count(loads[i], flag, 1, most_clients);
    }
  }
  return workloads;
}

std::string load_text(const Workload& workload) {
  if (workload.requests_per_s) {
    return fmt::format("{:g}/s", *workload.requests_per_s);
  }
  return workload.clients ? std::to_string(*workload.clients) : "max";
}

Value prediction_fields(const Workload& workload, const Prediction& prediction,
                        const ErrorTerms& terms) {
  const Interval interval = interval_of(prediction, terms);
  const bool offline = !workload.clients && !workload.requests_per_s;
  return Value::table({{"concurrency", offline ? Value("max") : Value(workload.clients)},
                       {"rate_per_s", workload.requests_per_s},
                       {"output_tok_s", prediction.output_tok_s},
                       {"output_tok_s_low", interval.low},
                       {"output_tok_s_high", interval.high},
                       {"ttft_ms", in_ms(prediction.ttft)},
                       {"ttft_p50_ms", in_ms(prediction.ttft_p50)},
                       {"ttft_p99_ms", in_ms(prediction.ttft_p99)},
                       {"tpot_ms", in_ms(prediction.tpot)},
                       {"tpot_p50_ms", in_ms(prediction.tpot_p50)},
                       {"tpot_p99_ms", in_ms(prediction.tpot_p99)},
                       {"communication_share", prediction.communication_share},
                       {"bottleneck", to_text(prediction.bottleneck)}});
}

}  // namespace fabricast
