#include "scenarios/studies/measure_next.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/ranges.h>

namespace fabricast {
namespace {

constexpr double worth_asking = 0.03;
/// Below this, a measurement of one side gives way to one of both that helps much more.
constexpr double enough_alone = 0.1;

ErrorTerms after_sweep(ErrorTerms terms) {
  for (auto& [source, term] : terms) {
    term *= source.left_by_sweep;
  }
  return terms;
}

ErrorTerms after_benchmark(ErrorTerms terms) {
  const double left = Parameters::catalog().estimate("calibrated_error").value;
  for (auto& [source, term] : terms) {
    term *= left;
  }
  return terms;
}

double width_of_ratio(const ErrorTerms& a, const ErrorTerms& b) {
  const Interval interval = interval_around(1, terms_of_ratio(a, b));
  return interval.high - interval.low;
}

/// One thread for each GPU, as engines run them; one thread for all would time its own launches.
std::string sweep_command(const Contender& side) {
  const bool from_first = side.gpus == first_gpus(static_cast<int>(side.gpus.size()));
  const std::string devices =
      from_first ? ""
                 : fmt::format("CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={} ",
                               fmt::join(side.gpus, ","));
  return fmt::format("{}{}{}all_reduce_perf -b 8 -e 1G -f 2 -t {} -g 1 > all_reduce.log", devices,
                     side.environment, side.environment.empty() ? "" : " ", side.gpus.size());
}

}  // namespace

std::vector<NextMeasurement> measure_next(const Contender& a, const Contender& b) {
  const double width = width_of_ratio(a.terms, b.terms);
  const auto narrowing = [&](const ErrorTerms& one, const ErrorTerms& other) {
    return width > 0 ? 1 - width_of_ratio(one, other) / width : 0;
  };
  const double both_swept = narrowing(after_sweep(a.terms), after_sweep(b.terms));
  std::vector<NextMeasurement> next;
  for (const auto& [side, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    const double alone = narrowing(after_sweep(side->terms), other->terms);
    if (alone >= worth_asking) {
      next.push_back(
          {side->fabric, "an all-reduce sweep", sweep_command(*side), alone, both_swept});
    }
  }
  std::ranges::stable_sort(next, std::greater(), &NextMeasurement::narrows_by);
  // Measuring one side alone would only uncover errors that the two now share.
  const auto ask_both = [&](const char* what, const auto& command, double together) {
    const double best = next.empty() ? 0 : next.front().narrows_by;
    if (best < enough_alone && together >= std::max(worth_asking, 2 * best)) {
      next.clear();
      for (const Contender* side : {&a, &b}) {
        next.push_back({side->fabric, what, std::invoke(command, *side), together, together, true});
      }
    }
  };
  if (a.gpus.size() > 1 && b.gpus.size() > 1) {
    ask_both("an all-reduce sweep", sweep_command, both_swept);
  }
  if (!a.benchmark.empty() && !b.benchmark.empty()) {
    ask_both("a serving benchmark", &Contender::benchmark,
             narrowing(after_benchmark(a.terms), after_benchmark(b.terms)));
  }
  return next;
}

}  // namespace fabricast
