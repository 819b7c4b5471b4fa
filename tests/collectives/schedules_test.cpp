#include <algorithm>
#include <numeric>
#include <random>

#include "collectives/schedule/checker.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

std::vector<int> shuffled(int ranks, unsigned seed) {
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(seed));
  return order;
}

/// Runs `check` for 1 to 17 ranks, with a buffer smaller than the group and one that is prime.
template <class Check>
void for_each_job(std::initializer_list<Operation> operations, Check check) {
  for (const Operation operation : operations) {
    for (int ranks = 1; ranks <= 17; ++ranks) {
      for (const int size : {5, 101}) {
        INFO(operation_names(operation), " of ", size, " bytes on ", ranks, " ranks");
        check(Job{operation, ranks, {0, size}, 2.4, 1.5});
      }
    }
  }
}

void check_correct(const std::unique_ptr<Schedule>& schedule, const Job& job) {
  CHECK(find_fault(*schedule, job).value_or("correct") == "correct");
}

/// Another schedule with one step changed.
class Tampered final : public Schedule {
 public:
  Tampered(const Schedule& original, void (*change)(Step&)) : original_(original), change_(change) {
    for (const Worker& worker : original.workers()) {
      add_worker(worker);
    }
  }

 private:
  void fill(int worker, int index, Step& step) const override {
    original_.make_step(worker, index, step);
    if (worker == 1 && index == 1) {
      change_(step);
    }
  }

  const Schedule& original_;
  void (*change_)(Step&);
};

}  // namespace

TEST_CASE("ring schedules are correct") {
  for_each_job(
      {Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter},
      [](const Job& job) {
        check_correct(
            ring_schedule(job, {{shuffled(job.ranks, 1), 2}, {shuffled(job.ranks, 2), 1}}), job);
        check_correct(
            ring_schedule(job, {{shuffled(job.ranks, 1), 5}, {shuffled(job.ranks, 2), 3}}), job);
      });
}

TEST_CASE("chain schedules are correct") {
  for_each_job(
      {Operation::all_reduce, Operation::broadcast, Operation::reduce}, [](const Job& job) {
        check_correct(tree_schedule(job, {chain_along({shuffled(job.ranks, 3), 2}, job.operation),
                                          chain_along({shuffled(job.ranks, 4), 1}, job.operation)}),
                      job);
      });
}

TEST_CASE("double binary trees are correct") {
  for_each_job({Operation::all_reduce}, [](const Job& job) {
    const Ring ring{shuffled(job.ranks, 5), 3};
    for (const int per_host : {1, 3}) {
      std::vector<int> host_of_rank(job.ranks);
      for (int position = 0; position < job.ranks; ++position) {
        host_of_rank[ring.order[position]] = position / per_host;
      }
      check_correct(tree_schedule(job, double_binary_trees(ring, host_of_rank)), job);
    }
  });
}

TEST_CASE("a host forwards in at most one of the two binary trees") {
  for (int hosts = 2; hosts <= 17; ++hosts) {
    std::vector<int> each(hosts);
    std::iota(each.begin(), each.end(), 0);
    const std::vector<Tree> trees = double_binary_trees({each, 2}, each);
    const auto inner_in_both = std::ranges::count_if(each, [&](int host) {
      return std::ranges::count(trees[0].parents, host) > 0 &&
             std::ranges::count(trees[1].parents, host) > 0;
    });
    // With an odd number, one root has to.
    CHECK(inner_in_both <= hosts % 2);
    CHECK(depth_of(trees[0]) <= std::ceil(std::log2(hosts)));
  }
}

TEST_CASE("exchanges are correct") {
  for_each_job({Operation::all_to_all, Operation::send_recv, Operation::send}, [](const Job& job) {
    if (job.operation != Operation::send || job.ranks > 1) {
      check_correct(exchange_schedule(job), job);
    }
  });
}

TEST_CASE("direct, two-shot and in-switch schedules are correct") {
  for_each_job({Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter,
                Operation::broadcast, Operation::reduce},
               [](const Job& job) {
                 check_correct(direct_schedule(job, Carrier::pushed, Carrier::pushed), job);
                 check_correct(direct_schedule(job, Carrier::pulled, Carrier::pulled), job);
                 check_correct(direct_schedule(job, Carrier::switch_reduced, Carrier::multicast),
                               job);
               });
}

TEST_CASE("switches joined by trees are correct") {
  for_each_job({Operation::all_reduce}, [](const Job& job) {
    const std::vector<int> order = shuffled(job.ranks, 7);
    for (int width = 1; width <= job.ranks; ++width) {
      if (job.ranks % width == 0) {
        std::vector<std::vector<int>> islands;
        for (auto first = order.begin(); first != order.end(); first += width) {
          islands.emplace_back(first, first + width);
        }
        check_correct(switch_tree_schedule(job, islands, width), job);
        check_correct(switch_tree_schedule(job, islands, (width + 1) / 2), job);
      }
    }
  });
}

TEST_CASE("PAT schedules are correct") {
  for_each_job({Operation::all_gather, Operation::reduce_scatter},
               [](const Job& job) { check_correct(pat_schedule(job), job); });
}

TEST_CASE("one-shot, halving-doubling and hierarchical schedules are correct") {
  for_each_job({Operation::all_reduce}, [](const Job& job) {
    const std::vector<int> order = shuffled(job.ranks, 6);
    check_correct(one_shot_schedule(job), job);
    check_correct(halving_doubling_schedule(job, order), job);
    for (const int width : {1, 3, 4, 17}) {
      std::vector<std::vector<int>> islands((job.ranks + width - 1) / width);
      for (int position = 0; position < job.ranks; ++position) {
        islands[position / width].push_back(order[position]);
      }
      check_correct(hierarchical_schedule(job, islands), job);
    }
  });
}

TEST_CASE("the checker finds wrong schedules") {
  const Job job{Operation::all_reduce, 4, {0, 16}};
  const auto ring = ring_schedule(job, {{{0, 1, 2, 3}}});
  const auto fault = [&](void (*change)(Step&)) {
    return find_fault(Tampered(*ring, change), job).value_or("correct");
  };
  CHECK_CONTAINS(fault([](Step& step) { step.receives[0].reduce = false; }), "wrong value");
  CHECK_CONTAINS(fault([](Step& step) { step.receives[0].result = true; }), "again");
  CHECK_CONTAINS(fault([](Step& step) { step.sends.clear(); }), "waits for ever");
  CHECK_CONTAINS(fault([](Step& step) { step.sends[0].bytes.end -= 1; }), "disagree");
  CHECK_CONTAINS(fault([](Step& step) { step.sends.push_back(step.sends[0]); }), "never reads");
}

}  // namespace fabricast::testing
