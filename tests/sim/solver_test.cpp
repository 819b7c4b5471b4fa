#include <algorithm>
#include <cmath>

#include "sim/max_min/reduction.hpp"
#include "sim/max_min/small_solver.hpp"
#include "tests/sim/dice.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

/// No constraint overflows, and each busy variable is the fastest on a full one.
bool is_max_min_fair(const MaxMinSolver& solver) {
  constexpr double tolerance = 1e-9;
  std::vector<double> loads(solver.constraint_count());
  std::vector<double> fastest(loads);
  for (int variable = 0; variable < solver.variable_count(); ++variable) {
    for (const auto& [constraint, share] : solver.terms(variable)) {
      loads[constraint] += solver.consumers(variable) * share * solver.rate(variable);
      fastest[constraint] = std::max(fastest[constraint], solver.rate(variable));
    }
  }
  for (int variable = 0; variable < solver.variable_count(); ++variable) {
    const int bottleneck = solver.bottleneck(variable);
    if (solver.consumers(variable) > 0 &&
        (loads[bottleneck] < 1 - tolerance ||
         solver.rate(variable) < fastest[bottleneck] * (1 - tolerance))) {
      return false;
    }
  }
  return std::ranges::max(loads) < 1 + tolerance;
}

}  // namespace

TEST_CASE("in a long chain of full constraints a change stays near, and the rates stay fair") {
  constexpr int length = 400;
  constexpr int changes = 300;
  for (int seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    MaxMinSolver solver;
    // Odd seeds have equal shares, so that levels tie.
    const auto share = [&] { return seed % 2 == 1 ? 1 : dice.between(0.5, 2); };
    for (int index = 0; index < 2 * length; ++index) {
      const std::vector<MaxMinSolver::Term> terms{{index / 2, share()},
                                                  {index / 2 + 1 + dice.below(6), share()}};
      solver.set_consumers(solver.add_variable(terms), 1);
    }
    solver.solve();
    std::size_t affected = 0;
    bool fair = is_max_min_fair(solver);
    for (int change = 0; change < changes; ++change) {
      solver.set_consumers(dice.below(solver.variable_count()), dice.below(3));
      affected += solver.solve().size();
      fair = fair && is_max_min_fair(solver);
    }
    CHECK(fair);
    CHECK(affected / changes < length / 4);
  }
}

TEST_CASE("a change re-solves only what it can affect") {
  using Terms = std::vector<MaxMinSolver::Term>;
  MaxMinSolver solver;
  // All cross constraint 0, which has room to spare.
  const int left = solver.add_variable(Terms{{0, 0.1}, {1, 1}});
  const int neighbour = solver.add_variable(Terms{{0, 0.1}, {1, 1}});
  const int stranger = solver.add_variable(Terms{{0, 0.1}, {2, 1}});
  for (const int variable : {left, neighbour, stranger}) {
    solver.set_consumers(variable, 1);
  }
  solver.solve();
  CHECK(solver.rate(neighbour) == 0.5);
  solver.set_consumers(left, 0);
  const auto affected = solver.solve();
  CHECK(std::count(affected.begin(), affected.end(), stranger) == 0);
  CHECK(solver.rate(neighbour) == 1);
  CHECK(solver.bottleneck(neighbour) == 1);
}

TEST_CASE("a reduction merges the variables that differ only in constraints with room to spare") {
  using Terms = std::vector<MaxMinSolver::Term>;
  MaxMinSolver solver;
  solver.set_consumers(solver.add_variable(Terms{{0, 1}, {1, 0.5}}), 1);
  solver.set_consumers(solver.add_variable(Terms{{0, 1}, {2, 1.2}}), 1);
  solver.solve();
  Reduction reduction(solver);
  REQUIRE(reduction.merged().size() == 1);
  CHECK(reduction.merged()[0].size() == 1);
  CHECK_FALSE(reduction.admits_consumer(0));

  // Alone, variable 1 would run at rate 1 and overflow the constraint that was dropped.
  reduction.consumer_left(0);
  CHECK(reduction.holds(std::vector{0.5}, std::vector{0}));
  CHECK_FALSE(reduction.holds(std::vector{1.0}, std::vector{0}));
}

TEST_CASE("the solver for small problems agrees with the general one, and reports every change") {
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    MaxMinSolver general;
    std::vector<SmallSolver::Terms> variables(1 + dice.below(200));
    for (SmallSolver::Terms& terms : variables) {
      // Odd seeds have equal shares, so that levels tie.
      for (int constraint = dice.below(12); constraint < 20; constraint += 1 + dice.below(12)) {
        terms.push_back({constraint, seed % 2 == 1 ? 0.1 : dice.between(0.01, 3)});
      }
      general.add_variable(terms);
    }
    SmallSolver small(variables);
    std::vector<double> reported(variables.size());
    double worst = 0;
    for (int change = 0; change < 300; ++change) {
      const int variable = dice.below(general.variable_count());
      const int consumers = change < 200 ? dice.below(4) : general.consumers(variable) / 2;
      general.set_consumers(variable, consumers);
      small.set_consumers(variable, consumers);
      general.solve();
      for (const int affected : small.solve()) {
        reported[affected] = small.rate(affected);
      }
      for (int each = 0; each < general.variable_count(); ++each) {
        worst = std::max(worst, std::abs(reported[each] - general.rate(each)) /
                                    std::max(general.rate(each), 1e-12));
      }
    }
    CHECK(worst < 1e-9);
  }
}

}  // namespace fabricast::testing
