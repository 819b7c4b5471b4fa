#include <fmt/core.h>

#include "base/files.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "scenarios/workloads/serving/prefix_cache.hpp"
#include "sim/trace.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

Predictor on(const std::string& fabric, std::vector<std::string> overrides = {}) {
  return Predictor(Fabric(load_fabric_spec({fabric, std::move(overrides)})));
}

const Predictor& hgx() {
  static const Predictor predictor = on("hgx-h200");
  return predictor;
}

Deployment serve(const std::string& model, Layout layout,
                 std::initializer_list<Value::Entry> serving = {}) {
  return {.model = load_model(model),
          .layout = std::move(layout),
          .weights = DataType::fp8,
          .serving = Value::table(serving)};
}

Workload replayed(const std::string& text) {
  const testing::TempFolder folder;
  Workload workload = logged_lengths(folder.write("log.csv", text));
  workload.as_logged = true;
  return workload;
}

/// Twelve conversations take turns, each with a prefix of its own.
Workload conversations() {
  std::string text = "arrival_s,input,output,prefix,prefix_tokens\n";
  for (int turn = 0; turn < 240; ++turn) {
    text += fmt::format("{},8400,20,user{},8000\n", turn / 2.0, turn * 7 % 13 % 12);
  }
  return replayed(text);
}

TEST_CASE("request logs load in three forms, in order of arrival, and name a bad row") {
  const RequestLog table = read_request_log(
      "Exported today\n\nOutput;Input;Arrival_s\n5;100;12,5\n7;300;10\n0;9;11\n", "a.csv");
  CHECK(table.requests.front().input == 300);
  CHECK(table.duration() == seconds(2.5));
  CHECK(table.mean_output == 6);
  CHECK_CONTAINS(table.warnings.messages().back(), "left out one request");
  const std::string azure = "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-30 23:59:59.5,10,2\n";
  CHECK(in_seconds(read_request_log(azure + "2023-12-01T01:00:01+01:00,10,2\n", "").duration()) ==
        within(1e-6, 1.5));
  CHECK_CONTAINS(error_of([&] { return read_request_log(azure + "15:46.7,1,1\n", "b.csv"); }),
                 "b.csv:3");
  const std::string line =
      R"({"timestamp": 1500, "input_length": 600, "output_length": 5, "hash_ids": [1, 2]})"
      "\n";
  CHECK(read_request_log(line + line, "").requests.back().blocks.size() == 2);
  CHECK(read_request_log("[" + line + "," + line + "]", "").requests.size() == 2);
  CHECK_CONTAINS(
      error_of([&] { return read_request_log(line + "{\"timestamp\": 1}\n", "c.jsonl"); }),
      "c.jsonl:2");
  CHECK_CONTAINS(
      error_of([] { return read_request_log("arrival_s,input,output\n0,1.5,2\n", "d.csv"); }),
      "d.csv:2");
}

TEST_CASE("a log's requests arrive as logged, at a rate, or from clients") {
  const Deployment llama =
      serve("llama-3.1-8b", {.tp = 1, .replicas = 2}, {{"ttft_limit", "100 ms"}});
  Workload workload = conversations();
  const Prediction logged = hgx().predict(llama, workload);
  CHECK(logged.scheduler.requests == 240);
  CHECK(logged.output_tok_s == within(0.01, 40));
  CHECK(logged.within_limits.value() > 0.8);
  CHECK(logged.within_limits.value() < 1);
  workload.as_logged = false;
  workload.requests_per_s = 4;
  CHECK(hgx().predict(llama, workload).output_tok_s == within(0.01, 80));
  workload.requests_per_s.reset();
  workload.clients = 1;
  const Prediction alone = hgx().predict(llama, workload);
  CHECK(alone.output_tok_s == within(1e-6, 20 / in_seconds(alone.ttft + alone.tpot * 19)));
}

TEST_CASE("a prefix cache shares pinned blocks, and evicts the oldest prompt's tail first") {
  const LoggedRequest first{.input = 30, .blocks = {1, 2, 3}, .block_tokens = 10};
  const LoggedRequest second{.input = 25, .blocks = {1, 2, 4}, .block_tokens = 10};
  PrefixCache cache;
  CHECK(cache.pin(first) == 0);
  CHECK(cache.pin(second) == 20);
  CHECK(cache.unpin(first) == 20);
  CHECK(cache.unpin(second) == 0);
  CHECK(cache.match(first).cached == 30);
  cache.trim(25);
  CHECK(cache.match(first).cached == 20);
  CHECK(cache.match(second).cached == 25);
  cache.trim(10);
  CHECK(cache.match(second).cached == 10);
}

TEST_CASE("each replica has its own prefix cache, which only a cache-aware router exploits") {
  const auto hits = [](std::initializer_list<Value::Entry> serving) {
    return hgx()
        .predict(serve("llama-3.1-8b", {.tp = 1, .replicas = 4}, serving), conversations())
        .prefix_hit_rate;
  };
  const double ideal = 228.0 / 240 * 8000 / 8400;
  CHECK(hits({{"router", "cache-aware"}}) == within(0.01, ideal));
  CHECK(hits({}) < 0.9 * ideal);
  CHECK(hits({{"prefix_caching", false}}) == 0);
  CHECK(hits({{"memory_fraction", 0.12}}) < 0.7 * hits({}));
}

TEST_CASE("a cached prefix spares its prefill, and not its attention") {
  const auto run = [](int input, int cached) {
    return hgx().predict(serve("qwen3-32b", {.tp = 2}, {{"cached_prefix", cached}}),
                         {input, 50, 32});
  };
  const Prediction cached = run(8448, 8192);
  CHECK(cached.prefix_hit_rate == within(1e-9, 8192.0 / 8448));
  CHECK(cached.output_tok_s > 3 * run(8448, 0).output_tok_s);
  CHECK(cached.output_tok_s < run(256, 0).output_tok_s);
}

TEST_CASE("speculation's gain fades with load, and sooner on PCIe") {
  const auto gain = [](const Predictor& predictor, int clients) {
    const auto tpot = [&](int drafts) {
      return predictor
          .predict(
              serve("llama-3.1-70b", {}, {{"draft_tokens", drafts}, {"acceptance_length", 2.5}}),
              {100, 1000, clients})
          .tpot;
    };
    return tpot(0) / tpot(3);
  };
  CHECK(gain(hgx(), 1) > 1.5);
  CHECK(gain(hgx(), 1) < 2.5);
  CHECK(gain(hgx(), 256) < gain(hgx(), 1));
  CHECK(gain(on("dual-switch-144"), 32) < 0.8 * gain(hgx(), 32));
}

TEST_CASE("each drafter takes its own memory, and what an engine refuses is refused") {
  const auto weights = [](const std::string& model, std::initializer_list<Value::Entry> serving) {
    return in_gb(hgx().memory(serve(model, {}, serving), {100, 100, 1}).weights) * 8;
  };
  CHECK(weights("deepseek-v3", {{"draft_tokens", 1}}) - weights("deepseek-v3", {}) ==
        within(0.1, 12.5));
  CHECK(weights("llama-3.1-70b", {{"draft_tokens", 2}, {"draft_model", "llama-3.1-8b"}}) -
            weights("llama-3.1-70b", {}) ==
        within(0.01, 16.06));
  const auto refusal = [](const std::string& engine, Deployment deployment) {
    deployment.engine = parse_engine(engine, "");
    return error_of([&] { return hgx().predict(deployment, {100, 100, 1}); });
  };
  CHECK_CONTAINS(refusal("sglang", serve("qwen3-32b", {.pp = 2}, {{"draft_tokens", 3}})),
                 "does not speculate in a pipeline");
  CHECK_CONTAINS(
      refusal("vllm", serve("qwen3-32b", {}, {{"draft_tokens", 1}, {"acceptance_length", 3}})),
      "at most 2 tokens");
  CHECK_CONTAINS(refusal("vllm", serve("qwen3-32b", {}, {{"dcp", 2}})), "serving.dcp");
}

TEST_CASE("context parallelism divides the KV cache, and pays only for long contexts") {
  const Predictor pcie = on("single-hop-320");
  const auto run = [&](int dcp, int input) {
    return pcie.predict({.model = load_model("kimi-k2.5"),
                         .serving = Value::table({{"dcp", dcp}, {"requests", 1}})},
                        {input, 50, 1});
  };
  CHECK(run(8, 100).memory.requests == within(0.01, 8 * run(1, 100).memory.requests));
  CHECK(run(8, 100).tpot > run(1, 100).tpot);
  CHECK(run(8, 100).features.context_parallel_share > 0.05);
  CHECK(run(8, 100'000).tpot < run(1, 100'000).tpot);
}

TEST_CASE(
    "prefill workers keep prompts out of decode steps, and their KV transfers cross the fabric") {
  const Deployment apart = serve("llama-3.1-70b", {.tp = 4}, {{"prefill_tp", 4}});
  const Workload load{8192, 200, 8};
  Trace trace;
  const Prediction separate = hgx().predict(apart, load, &trace);
  CHECK(separate.prefill_gpus == GpuList{4, 5, 6, 7});
  CHECK(separate.tpot_p99 <
        hgx().predict(serve("llama-3.1-70b", {.tp = 4, .replicas = 2}), load).tpot_p99);
  CHECK_CONTAINS(trace.to_json(), "KV transfers");
  // A request's 2.7 GB pass one x16 uplink.
  const Prediction pcie = on("dual-switch-144").predict(apart, {8192, 200, 1});
  CHECK(in_ms(pcie.features.kv_transfer) > 2.68 / 64 * 1000);
  CHECK(in_ms(pcie.features.kv_transfer) < 2.68 / 20 * 1000);
  CHECK(separate.features.kv_transfer < pcie.features.kv_transfer / 10);
}

TEST_CASE("KV transfers slow the collectives that share their links") {
  const auto bandwidth_time = [](DataType kv) {
    Deployment deployment =
        serve("llama-3.1-8b", {.tp = 2}, {{"prefill_tp", 1}, {"prefill_replicas", 6}});
    deployment.kv = kv;
    const Prediction run =
        on("single-switch-144", {"pcie.generation=3"}).predict(deployment, {8192, 100, 64});
    return run.scheduler.mean_step * run.shares.collective_bandwidth /
           run.scheduler.mean_step_tokens;
  };
  CHECK(bandwidth_time(DataType::bf16) > 1.1 * bandwidth_time(DataType::int4));
}

TEST_CASE("a power limit bounds the draw, and slows prefill more than one client's decoding") {
  const auto run = [](const std::string& limit, const Workload& workload) {
    return on("single-switch-144", {"gpu.power_limit=" + limit})
        .predict(serve("qwen3-32b", {.tp = 1}), workload);
  };
  const Workload prefill{4000, 1, 8};
  const Workload decode{10, 500, 1};
  const auto kept = [&](const Workload& load) {
    return run("300 W", load).output_tok_s / run("600 W", load).output_tok_s;
  };
  CHECK(kept(prefill) < kept(decode));
  CHECK(kept(decode) < 1);
  CHECK(in_watts(run("300 W", prefill).power) == within(0.02, 300));
  CHECK(run("600 W", decode).power < run("600 W", prefill).power);
}

TEST_CASE("published traces replay whole, with the hits of an unbounded cache" *
          doctest::skip(!is_folder(testing::source_path("../shared/samples")))) {
  const auto replay = [](const std::string& name) {
    Workload workload =
        logged_lengths(testing::source_path("../shared/samples/serving/traces/" + name));
    workload.as_logged = true;
    return hgx().predict(serve("llama-3.1-8b", {}), workload);
  };
  CHECK(replay("azure-2023-conv.csv").scheduler.requests == 299);
  const Prediction mooncake = replay("mooncake-conversation.jsonl");
  CHECK(mooncake.scheduler.requests == 300);
  CHECK(mooncake.prefix_hit_rate == within(0.02, 0.081));
}

}  // namespace
}  // namespace fabricast
