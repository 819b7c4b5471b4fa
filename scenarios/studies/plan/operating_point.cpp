#include "scenarios/studies/plan/operating_point.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <set>

namespace fabricast {
namespace {

/// For each request of the mix.
double output_of(const MixEntry& entry) { return entry.share * entry.lengths.output_tokens; }

std::optional<OperatingPoint> best_up_to(int most, const std::vector<MixEntry>& mix,
                                         const LayoutCurves& curves) {
  const auto usable_tok_s = [&](const RunPoint& run) {
    return run.meets_limits() && run.clients <= most ? run.output_tok_s : 0;
  };
  OperatingPoint point{curves.layout, curves.attention_dp, curves.tuned};
  for (const std::vector<RunPoint>& curve : curves.workloads) {
    point.runs.push_back(std::ranges::max(curve, {}, usable_tok_s));
    if (usable_tok_s(point.runs.back()) == 0) {
      return std::nullopt;
    }
  }
  point.output_tok_s = mixed_tok_s(mix, point.workload_tok_s());
  double tokens = 0;
  for (const MixEntry& entry : mix) {
    tokens += output_of(entry);
  }
  double clients = 0;
  for (std::size_t index = 0; index < mix.size(); ++index) {
    const RunPoint& run = point.runs[index];
    point.time_shares.push_back(output_of(mix[index]) / tokens * point.output_tok_s /
                                run.output_tok_s);
    clients += point.time_shares.back() * run.clients;
    for (const Latency mean : {Latency::ttft, Latency::tpot}) {
      point.waits[mean] += run.waits[mean] * mix[index].share;
    }
    for (const Latency tail : {Latency::ttft_p99, Latency::tpot_p99}) {
      point.waits[tail] = std::max(point.waits[tail], run.waits[tail]);
    }
  }
  point.clients = static_cast<int>(std::lround(clients));
  return point;
}

}  // namespace

std::vector<double> OperatingPoint::workload_tok_s() const {
  std::vector<double> all(runs.size());
  std::ranges::transform(runs, all.begin(), &RunPoint::output_tok_s);
  return all;
}

double mixed_tok_s(const std::vector<MixEntry>& mix, const std::vector<double>& workload_tok_s) {
  double tokens = 0;
  double busy_seconds = 0;
  for (std::size_t index = 0; index < mix.size(); ++index) {
    tokens += output_of(mix[index]);
    busy_seconds += output_of(mix[index]) / workload_tok_s[index];
  }
  return tokens / busy_seconds;
}

std::vector<OperatingPoint> operating_points(const std::vector<MixEntry>& mix,
                                             const LayoutCurves& curves) {
  std::set<int> caps;
  for (const std::vector<RunPoint>& curve : curves.workloads) {
    std::ranges::transform(curve, std::inserter(caps, caps.end()), &RunPoint::clients);
  }
  std::vector<OperatingPoint> points;
  for (const int cap : caps) {
    const std::optional<OperatingPoint> point = best_up_to(cap, mix, curves);
    if (point && (points.empty() || point->output_tok_s > points.back().output_tok_s)) {
      points.push_back(*point);
    }
  }
  return points;
}

std::vector<OperatingPoint> frontier_of(const std::vector<MixEntry>& mix,
                                        const std::vector<LayoutCurves>& layouts) {
  std::vector<OperatingPoint> points;
  for (const LayoutCurves& curves : layouts) {
    std::ranges::move(operating_points(mix, curves), std::back_inserter(points));
  }
  std::ranges::stable_sort(points, {}, [](const OperatingPoint& point) {
    return std::pair(in_ms(point.waits[Latency::tpot]), -point.output_tok_s);
  });
  std::vector<OperatingPoint> frontier;
  for (const OperatingPoint& point : points) {
    if (frontier.empty() || point.output_tok_s > frontier.back().output_tok_s) {
      frontier.push_back(point);
    }
  }
  return frontier;
}

}  // namespace fabricast
