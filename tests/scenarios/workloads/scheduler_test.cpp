#include <algorithm>
#include <random>

#include "scenarios/workloads/serving/share_out.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::within;

constexpr SchedulerPolicy evicting{};
constexpr SchedulerPolicy reserving{.reserves_output = true, .fills_steps = false};
constexpr SchedulerPolicy prefill_first{.prefill_first = true};

/// A scheduler whose every step takes a second.
struct Bench {
  Bench(std::vector<ServedRequest> all, const SchedulerPolicy& policy, Budgets budgets,
        double capacity)
      : requests(std::move(all)),
        scheduler(
            requests, policy,
            {.kv_cache = bytes(capacity), .cache = {.per_token = bytes(1)}, .budgets = budgets}) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      scheduler.enqueue(static_cast<int>(i));
    }
    while (scheduler.load() > 0 && batches.size() < 100'000) {
      batches.push_back(scheduler.start(0));
      scheduler.finish(0, seconds(static_cast<double>(batches.size())), outcomes);
    }
  }

  std::vector<ServedRequest> requests;
  Scheduler scheduler;
  std::vector<Batch> batches;
  std::vector<StepOutcome> outcomes;
};

TEST_CASE("prompts are cut to fill what decoding leaves of the token budget") {
  const Bench bench({{100, 3}, {100, 2}}, evicting, {.tokens = 64, .sequences = 8}, 1e6);
  REQUIRE(bench.batches.size() == 5);
  CHECK(bench.batches[1].prefill == 64);
  CHECK(bench.batches[2].decodes == 1);
  CHECK(bench.batches[2].context == 101);
  CHECK(bench.batches[2].prefill == 63);
  CHECK(bench.requests[0].first_token == seconds(2));
  CHECK(bench.requests[0].last_token == seconds(4));
  CHECK(bench.requests[1].first_token == seconds(4));
  double pairs = 0;
  for (const Batch& batch : bench.batches) {
    pairs += batch.pairs;
  }
  CHECK(pairs == 100 * 101);
}

TEST_CASE("a prefill-first scheduler pauses decoding while prompts wait") {
  const Bench bench({{60, 5}, {60, 5}, {60, 5}}, prefill_first, {.tokens = 60, .sequences = 8},
                    1e6);
  REQUIRE(bench.batches.size() == 7);
  CHECK(bench.batches[2].decodes == 0);
  CHECK(bench.batches[3].decodes == 3);
}

TEST_CASE("a full cache makes requests queue where outputs are reserved, and evicts elsewhere") {
  const std::vector<ServedRequest> requests{{10, 40}, {10, 40}};
  const Bench queued(requests, reserving, {.tokens = 64, .sequences = 8}, 60);
  CHECK(queued.scheduler.evictions() == 0);
  CHECK(queued.scheduler.cache_was_full());
  CHECK(queued.requests[1].first_token == seconds(41));

  const Bench evicted(requests, evicting, {.tokens = 64, .sequences = 8}, 60);
  CHECK(evicted.scheduler.evictions() == 1);
  CHECK(evicted.requests[1].first_token == seconds(1));
  // The newer request had 20 tokens when the cache ran out, and recomputes them with its prompt.
  CHECK(evicted.batches.at(40).prefill == 30);
  CHECK(evicted.requests[1].last_token == seconds(60));
}

TEST_CASE("random requests get each of their tokens, within every budget") {
  std::mt19937 random(7);
  const auto draw = [&](int highest) { return 1 + static_cast<int>(random() % highest); };
  for (int trial = 0; trial < 150; ++trial) {
    CAPTURE(trial);
    std::vector<ServedRequest> requests(draw(30));
    double outputs = 0;
    for (ServedRequest& request : requests) {
      request = {draw(100), draw(50)};
      outputs += request.output;
    }
    const Budgets budgets{.tokens = 16 + draw(100), .sequences = draw(16)};
    const double capacity = 150 + draw(600);
    const Bench bench(requests, std::array{evicting, reserving, prefill_first}.at(trial % 3),
                      budgets, capacity);
    double sampled = 0;
    bool within_budgets = true;
    for (const Batch& batch : bench.batches) {
      sampled += batch.sampled();
      within_budgets = within_budgets && batch.tokens() <= budgets.tokens &&
                       batch.sampled() <= budgets.sequences && batch.context <= capacity;
    }
    CHECK(bench.scheduler.load() == 0);
    CHECK(sampled == outputs);
    CHECK(within_budgets);
  }
}

TEST_CASE("skipping steady decode steps changes a run by less than one percent") {
  const Fabric fabric(load_fabric_spec({.fabric = "hgx-h100"}));
  const CollectiveCache collectives(fabric);
  for (const char* engine : {"vllm", "trtllm", "sglang"}) {
    for (const int stages : {1, 4}) {
      for (const Workload& workload :
           {Workload{200, 900, 12}, Workload{3000, 2000}, Workload{500, 300, {}, 0.5}}) {
        CAPTURE(engine);
        CAPTURE(stages);
        CAPTURE(workload.input_tokens);
        const ServingSetup setup =
            set_up(fabric,
                   {.model = load_model("qwen3-32b"),
                    .layout = {.tp = 1, .pp = stages},
                    .weights = DataType::fp8,
                    .engine = parse_engine(engine, ""),
                    .serving = Value::table({{"length_spread", 0.3}, {"requests", 100}})},
                   fabric.parameters(), first_gpus(8));
        const Pool pool{setup, plan_memory(fabric, setup, workload)};
        const auto mean_latency = [&](bool skip) {
          std::vector<Service> services =
              plan_services(pool, nullptr, workload, collectives, fabric.parameters());
          run_services(fabric, {}, services, {.skip_steady_steps = skip});
          const Service& run = services.front();
          Duration sum;
          for (const ServedRequest& request : run.requests) {
            sum += request.last_token - request.sent;
          }
          return in_seconds(sum);
        };
        CHECK(mean_latency(true) == within(0.01, mean_latency(false)));
      }
    }
  }
}

}  // namespace
}  // namespace fabricast
