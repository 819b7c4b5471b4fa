// The engine against a naive simulator that shares no code with it, on seeded random networks.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/json.hpp"
#include "sim/replay/task_graph.hpp"
#include "sim/trace.hpp"
#include "tests/sim/dice.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Copy {
  int path = 0;
  double size = 0;
  double release = 0;
  std::vector<int> after;
};

struct Problem {
  std::vector<Resource> resources;
  std::vector<std::vector<Usage>> paths;
  std::vector<double> latencies;
  std::vector<Copy> copies;
};

/// Odd seeds draw from few values, so that levels and finishes tie.
Problem random_problem(int seed) {
  Dice dice(seed);
  const auto draw = [&](double low, double high) {
    return seed % 2 == 1 ? low * (1 + dice.below(2)) : dice.between(low, high);
  };
  Problem problem;
  const int resources = 1 + dice.below(14);
  for (int i = 0; i < resources; ++i) {
    problem.resources.push_back({"r" + std::to_string(i), gb_per_s(draw(10, 100))});
  }
  const int paths = 1 + dice.below(24);
  for (int i = 0; i < paths; ++i) {
    auto& path = problem.paths.emplace_back(1 + dice.below(4));
    for (Usage& usage : path) {
      usage = {dice.below(resources), draw(0.5, 3)};
    }
    problem.latencies.push_back(dice.below(2) * draw(1e-6, 5e-5));
  }
  const int copies = 1 + dice.below(50);
  for (int i = 0; i < copies; ++i) {
    Copy copy{dice.below(paths), dice.below(20) == 0 ? 0 : draw(1e6, 9e6),
              dice.below(4) == 0 ? draw(1e-4, 1e-3) : 0};
    for (int n = i == 0 ? 0 : dice.below(3); n > 0; --n) {
      copy.after.push_back(dice.below(i));
    }
    problem.copies.push_back(copy);
  }
  return problem;
}

/// All-to-all over leaves with thin uplinks, which the engine reduces. Some copies come again at
/// once, and some late, which a reduction must allow for or give way to.
Problem leaf_problem(int seed) {
  constexpr int leaves = 3;
  constexpr int ranks = 12;
  Dice dice(seed);
  Problem problem;
  for (int i = 0; i < 2 * (ranks + leaves); ++i) {
    problem.resources.push_back(
        {"r" + std::to_string(i), gb_per_s(i < 2 * ranks ? dice.between(30, 90) : 50)});
  }
  for (int pair = 0; pair < ranks * ranks; ++pair) {
    const int src = pair / ranks;
    const int dst = pair % ranks;
    if (src % leaves != dst % leaves) {
      const int path = static_cast<int>(problem.paths.size());
      problem.paths.push_back(
          {{src}, {2 * ranks + src % leaves}, {2 * ranks + leaves + dst % leaves}, {ranks + dst}});
      problem.latencies.push_back(seed % 2 * 1e-6);
      problem.copies.push_back({path, dice.between(1e6, 2e6)});
      if (dice.below(5) == 0) {
        const int previous = static_cast<int>(problem.copies.size()) - 1;
        problem.copies.push_back({path, dice.between(1e5, 1e6), 0, {previous}});
      } else if (dice.below(40) == 0) {
        problem.copies.push_back({path, 1e6, dice.between(5e-4, 1e-3)});
      }
    }
  }
  return problem;
}

/// Raises all rates together, and stops those on each resource that fills up.
std::vector<double> naive_rates(const Problem& problem, const std::vector<int>& draining) {
  std::vector<double> rates(problem.copies.size());
  std::vector<double> spare;
  spare.reserve(problem.resources.size());
  for (const Resource& resource : problem.resources) {
    spare.push_back(resource.capacity.si());
  }
  const auto path_of = [&](int copy) -> auto& { return problem.paths[problem.copies[copy].path]; };
  for (std::vector<int> rising = draining; !rising.empty();) {
    std::vector<double> weight(spare.size());
    for (const int copy : rising) {
      for (const Usage& usage : path_of(copy)) {
        weight[usage.resource] += usage.weight;
      }
    }
    double step = infinity;
    int full = 0;
    for (int r = 0; r < std::ssize(spare); ++r) {
      if (weight[r] > 0 && spare[r] / weight[r] < step) {
        step = spare[r] / weight[r];
        full = r;
      }
    }
    for (std::size_t r = 0; r < spare.size(); ++r) {
      spare[r] -= step * weight[r];
    }
    std::erase_if(rising, [&](int copy) {
      rates[copy] += step;
      return std::any_of(path_of(copy).begin(), path_of(copy).end(),
                         [&](const Usage& usage) { return usage.resource == full; });
    });
  }
  return rates;
}

/// Recomputes everything at every event.
std::vector<TaskGraph::Timing> naive_replay(const Problem& problem) {
  const int count = static_cast<int>(problem.copies.size());
  std::vector<TaskGraph::Timing> timings(count, {seconds(infinity), seconds(infinity)});
  std::vector<double> sent(count);
  for (double now = 0;;) {
    double next = infinity;
    std::vector<int> draining;
    for (int i = 0; i < count; ++i) {
      timings[i].start = seconds(problem.copies[i].release);
      for (const int prerequisite : problem.copies[i].after) {
        timings[i].start = std::max(timings[i].start, timings[prerequisite].finish);
      }
      if (timings[i].start.si() > now) {
        next = std::min(next, timings[i].start.si());
      } else if (timings[i].finish.si() == infinity) {
        draining.push_back(i);
      }
    }
    if (draining.empty() && next == infinity) {
      return timings;
    }
    const std::vector<double> rates = naive_rates(problem, draining);
    const auto drained_at = [&](int i) {
      return now + std::max(0.0, problem.copies[i].size - sent[i]) / rates[i];
    };
    for (const int i : draining) {
      next = std::min(next, drained_at(i));
    }
    for (const int i : draining) {
      if (drained_at(i) <= next) {
        timings[i].finish = seconds(next + problem.latencies[problem.copies[i].path]);
      }
      sent[i] += rates[i] * (next - now);
    }
    now = next;
  }
}

std::vector<TaskGraph::Timing> replay(const Problem& problem, Engine& engine) {
  for (std::size_t i = 0; i < problem.paths.size(); ++i) {
    engine.add_path(problem.paths[i], seconds(problem.latencies[i]));
  }
  TaskGraph graph;
  for (const Copy& copy : problem.copies) {
    const int task = graph.add_task({copy.path, bytes(copy.size), seconds(copy.release)});
    for (const int prerequisite : copy.after) {
      graph.add_dependency(task, prerequisite);
    }
  }
  return graph.replay(engine);
}

void check_against_naive(const Problem& problem) {
  Engine engine(problem.resources);
  const auto timings = replay(problem, engine);
  const auto expected = naive_replay(problem);
  double worst = 0;
  double draining = 0;
  for (std::size_t i = 0; i < timings.size(); ++i) {
    const double error = std::max(std::abs((timings[i].start - expected[i].start).si()),
                                  std::abs((timings[i].finish - expected[i].finish).si()));
    worst = std::max(worst, error / std::max(expected[i].finish.si(), 1e-12));
    draining +=
        (timings[i].finish - timings[i].start).si() - problem.latencies[problem.copies[i].path];
  }
  CHECK(worst < 1e-9);
  // At each moment of its life, a flow is bounded by exactly one resource.
  double bounding = 0;
  for (ResourceId id = 0; id < engine.resource_count(); ++id) {
    bounding += engine.use(id).bounding.si();
  }
  CHECK(std::abs(bounding - draining) <= 1e-9 * engine.now().si());
}

}  // namespace

TEST_CASE("replay matches a naive max-min simulator on random networks") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    check_against_naive(random_problem(seed));
  }
}

TEST_CASE("replay matches a naive max-min simulator where the problem is reduced") {
  for (int seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    check_against_naive(leaf_problem(seed));
  }
}

TEST_CASE("no link exceeds its rate, and bytes are conserved") {
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const Problem problem = seed < 2 ? leaf_problem(seed) : random_problem(seed);
    Engine engine(problem.resources);
    Trace trace;
    engine.record_utilisation(&trace);
    replay(problem, engine);

    struct Counter {
      double time_us = 0;
      double share = 0;
      double busy_us = 0;
    };
    std::map<std::string, Counter> counters;
    double highest = 0;
    const Value document = parse_json(trace.to_json(), "trace");
    for (const Value& event : document.at("traceEvents").items()) {
      if (event.at("ph").as_text() == "C") {
        Counter& counter = counters[event.at("name").as_text()];
        const double time_us = event.at("ts").as_number();
        counter = {time_us, event.at("args").at("share").as_number(),
                   counter.busy_us + counter.share * (time_us - counter.time_us)};
        highest = std::max(highest, counter.share);
      }
    }
    CHECK(highest == within(1e-6, 1));

    std::vector<double> offered(problem.resources.size());
    for (const Copy& copy : problem.copies) {
      for (const Usage& usage : problem.paths[copy.path]) {
        offered[usage.resource] += usage.weight * copy.size;
      }
    }
    for (ResourceId id = 0; id < engine.resource_count(); ++id) {
      const auto& [name, capacity] = problem.resources[id];
      CHECK(counters[name].share == 0);
      // The trace is written to the nanosecond.
      CHECK(std::abs(counters[name].busy_us - in_us(bytes(offered[id]) / capacity)) < 0.02);
      CHECK(in_bytes(engine.use(id).carried) + 1 == within(1e-12, offered[id] + 1));
    }
  }
}

}  // namespace fabricast::testing
