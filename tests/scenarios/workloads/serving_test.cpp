#include <cmath>

#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

Predictor predictor_for(const std::string& fabric, std::vector<std::string> overrides = {}) {
  return Predictor(Fabric(load_fabric_spec({.fabric = fabric, .overrides = std::move(overrides)})));
}

const Predictor& hgx() {
  static const Predictor predictor = predictor_for("hgx-h100");
  return predictor;
}

Deployment fp8(const std::string& model, Layout layout = {},
               std::initializer_list<Value::Entry> serving = {}) {
  return {.model = load_model(model),
          .layout = std::move(layout),
          .weights = DataType::fp8,
          .serving = Value::table(serving)};
}

const Workload busy{2000, 100, 64};
const Workload alone{500, 200, 1};
const Workload offline{500, 200};

double width_of(const ErrorTerms& terms) { return std::log(interval_around(1, terms).high); }

ErrorTerms terms_for(const Predictor& predictor, const Deployment& deployment) {
  return predictor.error_terms(deployment, busy, predictor.predict(deployment, busy));
}

TEST_CASE("a weaker fabric lowers tokens/s, and the bottleneck is the link that it weakened") {
  const Deployment llama = fp8("llama-3.1-70b");
  const auto check_slower = [&](const std::string& fabric, const std::string& change,
                                const std::string& link) {
    CAPTURE(change);
    const Prediction before = predictor_for(fabric).predict(llama, busy);
    const Prediction after = predictor_for(fabric, {change}).predict(llama, busy);
    CHECK(after.output_tok_s < 0.95 * before.output_tok_s);
    CHECK(after.communication_share > before.communication_share);
    CHECK_CONTAINS(to_text(after.bottleneck), link);
  };
  check_slower("single-switch-144", "pcie.p2p=false", "cpu0");
  check_slower("single-switch-144", "pcie.acs=true", "cpu0");
  check_slower("single-switch-144", "pcie.generation=4", "gpu");
  check_slower("hgx-h100", "nvlink.links=6", "nvswitch");
  check_slower("hgx-h100", "nvlink.kind=none", "cpu");
}

TEST_CASE("pipelines barely need NVLink, and tensor parallelism does") {
  const Predictor without = predictor_for("hgx-h100", {"nvlink.kind=none"});
  const auto loss = [&](const Layout& layout) {
    const Deployment llama = fp8("llama-3.1-70b", layout);
    return hgx().predict(llama, offline).output_tok_s /
           without.predict(llama, offline).output_tok_s;
  };
  CHECK(loss({.tp = 8}) > 3);
  CHECK(loss({.pp = 4, .replicas = 2}) == within(0.1, 1));
}

TEST_CASE("replicas add up unless they share a link, and spare ones idle") {
  const auto throughput = [](const Predictor& predictor, int replicas, int clients) {
    return predictor
        .predict(fp8("qwen3-32b", {.tp = 2, .replicas = replicas}), {2000, 100, clients})
        .output_tok_s;
  };
  CHECK(throughput(hgx(), 4, 64) == within(0.01, 4 * throughput(hgx(), 1, 16)));
  CHECK(throughput(hgx(), 4, 1) == within(1e-9, throughput(hgx(), 1, 1)));
  CHECK(throughput(hgx(), 2, 5) == within(0.01, throughput(hgx(), 1, 3) + throughput(hgx(), 1, 2)));
  const Predictor staged = predictor_for("single-switch-144", {"pcie.p2p=false"});
  CHECK(throughput(staged, 4, 64) < 3 * throughput(staged, 1, 16));
}

TEST_CASE("one client's throughput follows from its latencies, and leaves a pipeline idle") {
  const Prediction one = hgx().predict(fp8("llama-3.1-70b", {.tp = 1, .pp = 4}), alone);
  CHECK(one.output_tok_s == within(1e-6, 200 / in_seconds(one.ttft + one.tpot * 199)));
  const TimeShares& shares = one.shares;
  CHECK(shares.bubbles == within(0.01, 0.75));
  CHECK(shares.gemm + shares.attention + shares.collective_latency + shares.collective_bandwidth +
            shares.bubbles + shares.overhead ==
        within(1e-6, 1));
  CHECK(hgx().predict(fp8("llama-3.1-70b", {.tp = 1, .pp = 4}), offline).shares.bubbles < 0.35);
}

TEST_CASE("one GPU communicates nothing, and is bound by its memory or its arithmetic") {
  const Deployment qwen = fp8("qwen3-32b", {.tp = 1});
  CHECK(hgx().predict(qwen, alone).communication_share == 0);
  CHECK(to_text(hgx().predict(qwen, alone).bottleneck) == "gpu memory");
  CHECK(to_text(hgx().predict(qwen, {3000, 1, 8}).bottleneck) == "gpu compute");
  CHECK(hgx().predict(qwen, {3000, 1, 8}).tpot == Duration());
}

TEST_CASE("memory holds the model's weights once, and KV heads once or replicated") {
  for (const Model& model : catalog_models()) {
    CAPTURE(model.id);
    const Predictor huge = predictor_for("hgx-b200", {"gpu.memory=8000 GB"});
    const Deployment whole{.model = model, .layout = {.tp = 1}, .weights = DataType::bf16};
    CHECK(in_bytes(huge.memory(whole, alone).weights) ==
          within(1e-6, 2 * count_parameters(model).total));
  }
  const auto bytes_per_token = [](const Deployment& deployment) {
    const MemoryUse memory = hgx().memory(deployment, alone);
    return in_bytes(memory.kv_cache) / memory.requests / 700;
  };
  CHECK(bytes_per_token(fp8("llama-3.1-70b")) == within(0.01, 80 * 2 * 128 * 2));
  CHECK(bytes_per_token(fp8("qwen3-235b-a22b")) == within(0.01, 94 * 2 * 128 * 2));
  CHECK(bytes_per_token(fp8("gpt-oss-120b")) == within(0.01, 18 * 2 * 64 * 2 * (1 + 128.0 / 700)));
  Deployment deepseek = fp8("deepseek-v3");
  deepseek.weights = DataType::int4;
  deepseek.kv = DataType::fp8;
  CHECK(bytes_per_token(deepseek) == within(0.01, 61 * 576));
}

TEST_CASE("each [serving] key has its effect") {
  const auto with = [](const Value::Entry& key, const Workload& workload = busy) {
    return hgx().predict(fp8("qwen3-235b-a22b", {.ep = 8}, {key}), workload);
  };
  const Prediction stock = with({"seed", 1});
  CHECK(stock.scheduler.requests == 640);
  CHECK(with({"requests", 100}).scheduler.requests == 100);
  CHECK(with({"max_batch_tokens", 256}).output_tok_s < stock.output_tok_s * 0.9);
  CHECK(with({"max_sequences", 8}).ttft > stock.ttft * 2);
  CHECK(with({"max_sequences", 8}).tpot < stock.tpot);
  CHECK(with({"memory_fraction", 0.6}).memory.kv_cache < stock.memory.kv_cache * 0.6);
  CHECK(with({"cuda_graphs", false}, alone).tpot > with({"cuda_graphs", true}, alone).tpot * 1.2);
  CHECK(with({"attention_dp", true}).memory.requests > stock.memory.requests * 1.3);
  CHECK(with({"sequence_parallel", true}).shares.collective_latency >
        stock.shares.collective_latency);
  CHECK(with({"length_spread", 0.5}, alone).output_tok_s !=
        with({"length_spread", 0}, alone).output_tok_s);

  const Predictor set =
      predictor_for("hgx-h100", {"serving.requests=7", "serving.max_sequences=3"});
  const Prediction layered = set.predict(fp8("qwen3-32b", {.tp = 1}, {{"requests", 9}}), busy);
  CHECK(layered.scheduler.requests == 9);
  CHECK(layered.scheduler.max_sequences == 3);
}

TEST_CASE("Poisson arrivals are seeded, served at their rate, and queue under overload") {
  const auto at = [](double rate, int seed = 1) {
    return hgx().predict(fp8("qwen3-32b", {.tp = 1, .replicas = 2}, {{"seed", seed}}),
                         {1000, 100, {}, rate});
  };
  const Prediction light = at(4);
  CHECK(light.output_tok_s == within(0.01, 400));
  CHECK(light.ttft_p99 > light.ttft_p50);
  CHECK(light.tpot_p99 > light.tpot_p50);
  CHECK(light.warnings.messages().empty());
  CHECK(at(4).ttft == light.ttft);
  CHECK(at(4, 2).ttft != light.ttft);

  const Prediction heavy = at(200);
  CHECK(heavy.output_tok_s < 10000);
  CHECK(heavy.ttft > light.ttft * 100);
  REQUIRE(heavy.warnings.messages().size() == 1);
  CHECK_CONTAINS(heavy.warnings.messages()[0], "more than this deployment serves");
}

TEST_CASE("near its capacity, an interval under arrivals opens downwards only") {
  const Deployment llama = fp8("llama-3.1-8b", {.tp = 1});
  const auto at = [&](double rate) {
    const Workload arriving{.input_tokens = 1000, .output_tokens = 100, .requests_per_s = rate};
    const Prediction run = hgx().predict(llama, arriving);
    return std::pair(run, interval_of(run, hgx().error_terms(llama, arriving, run)));
  };
  const auto [light, narrow] = at(2);
  CHECK(narrow.low > 0.98 * light.output_tok_s);
  const double most = light.arrivals.value().capacity / 100;
  const auto [heavy, wide] = at(0.97 * most);
  CHECK(wide.low < 0.9 * heavy.output_tok_s);
  CHECK(wide.high <= 0.97 * most * 100 * (1 + 1e-9));
  CHECK(heavy.warnings.messages().empty());
  CHECK_CONTAINS(at(1.2 * most).first.warnings.messages().front(), "serves on hgx-h100");
}

TEST_CASE("uneven replicas obey Little's law") {
  const Prediction run =
      hgx().predict(fp8("llama-3.1-8b", {.tp = 1, .replicas = 6}), {30000, 16, 8});
  CHECK(run.output_tok_s == within(0.05, 8 * 16 / in_seconds(run.ttft + run.tpot * 15)));
}

TEST_CASE("attention over a long prompt is arithmetic") {
  CHECK(to_text(hgx().predict(fp8("llama-3.1-8b", {.tp = 1}), {100000, 1, 1}).bottleneck) ==
        "gpu compute");
}

TEST_CASE("layouts and settings that cannot run are refused with a fix") {
  const auto refusal = [](const Deployment& deployment, const Workload& workload = busy) {
    return error_of([&] { return hgx().predict(deployment, workload); });
  };
  CHECK_CONTAINS(refusal(fp8("llama-3.1-70b", {.tp = 6})), "use one of 1, 2, 4");
  CHECK_CONTAINS(refusal(fp8("llama-3.1-70b", {.tp = 8, .pp = 2})), "takes 16 GPUs");
  CHECK_CONTAINS(refusal(fp8("llama-3.1-70b", {.tp = 2, .gpus = {0, 1, 2}})), "--gpus lists 3");
  CHECK_CONTAINS(refusal(fp8("llama-3.1-70b", {.ep = 2})), "no experts");
  CHECK_CONTAINS(refusal(fp8("mixtral-8x7b", {.tp = 4, .ep = 8})), "must divide tp 4");
  CHECK_CONTAINS(refusal(fp8("mixtral-8x7b", {.pp = 0})), "at least 1");
  CHECK_CONTAINS(refusal(fp8("qwen3-32b", {}, {{"max_sequence", 4}})), "max_sequences");
  CHECK_CONTAINS(refusal(fp8("qwen3-32b", {}, {{"memory_fraction", 90}})), "write 0.9");
  CHECK_CONTAINS(refusal(fp8("qwen3-32b"), {0, 1, 1}), "--input");
  CHECK_CONTAINS(refusal(fp8("qwen3-32b", {}, {{"max_batch_tokens", 1}}), {100'000, 1, 1000}),
                 "too many to simulate");
}

TEST_CASE("a workload that does not fit says by how much, and what would") {
  const auto refusal = [](const std::string& model, const Layout& layout, int input = 500) {
    return error_of<DoesNotFit>([&] {
      return hgx().predict({.model = load_model(model), .layout = layout}, {input, 100, 1});
    });
  };
  CHECK_CONTAINS(refusal("llama-3.1-70b", {.tp = 1}), "GB short");
  CHECK_CONTAINS(refusal("llama-3.1-70b", {.tp = 1}), "would fit with --tp 2");
  CHECK_CONTAINS(refusal("llama-3.1-70b", {.tp = 2}, 200'000), "would fit with --tp 4");
  CHECK_CONTAINS(refusal("llama-3.1-405b", {}), "would fit with --weights fp8");
  CHECK(refusal("llama-3.1-405b", {}).ends_with("fp8"));
}

TEST_CASE("errors that two fabrics share cancel in a gain, and their own do not") {
  const Deployment llama = fp8("llama-3.1-70b");
  const ErrorTerms a = terms_for(hgx(), llama);
  const ErrorTerms b = terms_for(predictor_for("hgx-h100", {"nvlink.links=9"}), llama);
  const ErrorTerms c = terms_for(predictor_for("hgx-h100", {"nvlink.kind=none"}), llama);
  const double gain = width_of(terms_of_ratio(a, b));
  CHECK(gain > 0.005);
  CHECK(gain < 0.7 * std::hypot(width_of(a), width_of(b)));
  CHECK(width_of(terms_of_ratio(a, c)) > 2 * gain);
  CHECK(width_of(terms_of_ratio(a, a)) == 0);

  const ErrorTerms terms{{"a", 0.3}, {"b", 0.4}};
  CHECK(chance_above_one(interval_around(1, terms).high, terms) == within(1e-6, 0.9));
  CHECK(chance_above_one(interval_around(1, terms).low, terms) == within(1e-6, 0.1));
}

TEST_CASE("an interval is wider for a part that nobody measured, and narrower after calibration") {
  const Deployment llama = fp8("llama-3.1-70b");
  const Predictor stock = predictor_for("single-hop-320");
  const auto width_with = [&](const std::string& key, std::optional<Basis> basis) {
    Parameters parameters = stock.fabric().parameters();
    const Estimate before = parameters.estimate(key);
    parameters.erase(key);
    if (basis) {
      parameters.set(key, {before.value, before.uncertainty / 3, *basis});
    }
    return width_of(terms_for(stock.with_parameters(parameters), llama));
  };
  const std::string chip = "pcie_efficiency.scorpio-x-320";
  CHECK(width_with(chip, std::nullopt) > width_with(chip, Basis::fitted));
  CHECK(width_with(chip, std::nullopt) > width_with(chip, Basis::calibrated));
  const std::string benchmarked = calibrated_error_key(llama);
  CHECK(width_with(benchmarked, Basis::calibrated) < 0.5 * width_with(benchmarked, std::nullopt));
  const std::string gpu = "gemm_compute.blackwell-rtx";
  CHECK(width_with(gpu, std::nullopt) > width_with(gpu, Basis::calibrated));
}

}  // namespace
}  // namespace fabricast
