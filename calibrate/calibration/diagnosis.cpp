#include "calibrate/calibration/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <numbers>
#include <utility>

#include <fmt/core.h>

#include "base/statistics.hpp"
#include "calibrate/calibration/benchmarks.hpp"
#include "calibrate/calibration/stated_faults.hpp"
#include "calibrate/measurements/scores.hpp"

namespace fabricast {
namespace {

// A figure's slowness is the logarithm of its measured over its simulated time.
/// Healthy machines differ from the catalog by less than this, which is a factor of 1.55.
constexpr double suspicious = 0.44;
/// A fault concerns the figures that it slows by this much, and must bring them this near.
constexpr double noticeable = 0.2;
/// No healthy part is this far from the catalog, which is a factor of 2.5.
constexpr double implausible = 0.92;
/// From this much faster than staging in host memory, a factor of 1.42, P2P is the likelier cause.
constexpr double faster_than_staged = 0.35;
constexpr int most_inferred_faults = 8;

/// The figures that show the rate of links rather than their delay.
Evidence bandwidth_figures(const Evidence& evidence) {
  constexpr std::size_t sizes_kept = 2;
  Evidence large{
      .sweeps = evidence.sweeps, .copies = evidence.copies, .peer_access = evidence.peer_access};
  for (Sweep& sweep : large.sweeps) {
    std::erase_if(sweep.rows, [](const TimedSize& row) { return row.size < mib(8); });
    std::ranges::sort(sweep.rows, std::greater<>(),
                      [](const TimedSize& row) { return std::pair(row.size, row.time); });
    sweep.rows.resize(std::min(sweep.rows.size(), sizes_kept));
  }
  std::erase_if(large.sweeps, [](const Sweep& sweep) { return sweep.rows.empty(); });
  return large;
}

std::vector<double> slowness_on(const FabricSpec& spec, const Evidence& evidence,
                                const Parameters& parameters) {
  const std::vector<RowResult> results =
      simulate(benchmarks_of(evidence, spec), [&](const Machine&) { return std::cref(parameters); },
               {.threads = 1});
  std::vector<double> slowness(results.size());
  std::ranges::transform(results, slowness.begin(), [](const RowResult& result) {
    constexpr double beyond_any_link = 20;
    return std::min(-std::log1p(deviation_of(result).value_or(0)), beyond_any_link);
  });
  return slowness;
}

struct Suspect {
  FaultKind kind = FaultKind::link;
  /// Completes "as if".
  std::string clause;
  FabricSpec spec;
};

/// A link halves its rate with each step down, in lanes and then in generation.
LinkSpec trained_down(const Link& link, int steps) {
  const int narrowings = std::min(steps, static_cast<int>(std::log2(link.lanes)));
  return {.generation = link.generation - (steps - narrowings), .lanes = link.lanes >> narrowings};
}

/// `worst` is the greatest slowness, which bounds how far a link can have fallen.
std::vector<Suspect> suspects_in(const FabricSpec& spec, double worst) {
  const int most_steps = std::max(2, static_cast<int>(worst / std::numbers::ln2 + 1.5));
  std::vector<Suspect> suspects;
  const auto add = [&](FaultKind kind, const std::string& clause) -> FabricSpec& {
    suspects.push_back({kind, clause, spec});
    return suspects.back().spec;
  };
  if (spec.pcie.p2p && !spec.cpus.empty()) {
    add(FaultKind::p2p, "P2P were not in use").pcie.p2p = false;
  }
  if (spec.nvlink.kind != NvlinkKind::none && !spec.cpus.empty() && spec.cluster.nodes == 1) {
    FabricSpec& without = add(FaultKind::p2p, "neither NVLink nor P2P were in use");
    without.nvlink = {};
    without.pcie.p2p = false;
  }
  if (!spec.pcie.acs) {
    add(FaultKind::acs, "ACS were on").pcie.acs = true;
  }
  const Fabric fabric(spec);
  int generation = 0;
  for (const Link& link : tree_links(fabric)) {
    generation = std::max(generation, link.generation);
    for (int steps = 1; steps <= most_steps && trained_down(link, steps).generation > 0; ++steps) {
      const LinkSpec state = trained_down(link, steps);
      add(FaultKind::link,
          fmt::format("the link {} had trained down to {}", link_name(fabric, link),
                      state.generation == link.generation
                          ? fmt::format("x{}, or to a generation as slow", state.lanes)
                          : fmt::format("Gen{} x1", *state.generation))) =
          with_link(fabric, link, state);
    }
  }
  for (int slower = generation - 1; slower >= std::max(1, generation - most_steps); --slower) {
    add(FaultKind::link, fmt::format("every PCIe link had trained down to Gen{}", slower))
        .pcie.generation = slower;
  }
  if (spec.nvlink.kind == NvlinkKind::nvswitch) {
    for (int links = spec.nvlink.links * 2 / 3; links > 0; links -= std::max(1, links / 4)) {
      add(FaultKind::link,
          fmt::format("a GPU had only {} of its {} NVLinks", links, spec.nvlink.links))
          .nvlink.links = links;
    }
  }
  return suspects;
}

/// Links at whatever rate the slowest copies had. One that resends damaged packets has no state's.
std::vector<Suspect> lossy_links(const FabricSpec& spec, const Evidence& evidence,
                                 const std::vector<double>& before, const Parameters& parameters) {
  std::vector<Suspect> suspects;
  // Only figures that are healthy can show that the fault is one link's.
  if (evidence.copies.empty() || std::ranges::min(before) > noticeable) {
    return suspects;
  }
  const Fabric fabric(spec);
  for (const Link& link : tree_links(fabric)) {
    // Far too slow at first, so that it limits every figure that crosses it.
    Rate rate = link.bandwidth / link.count / std::exp(std::ranges::max(before) + 1);
    const auto at_rate = [&] { return with_link(fabric, link, {.bandwidth = rate}); };
    const std::vector<double> after = slowness_on(at_rate(), evidence, parameters);
    std::vector<double> crossing;
    for (std::size_t index = 0; index < after.size(); ++index) {
      if (before[index] - after[index] > noticeable) {
        crossing.push_back(after[index]);
      }
    }
    constexpr double mb_s = 1e6;
    rate = Rate(std::max(1.0, std::round(rate.si() / std::exp(median(crossing)) / mb_s)) * mb_s);
    suspects.push_back({FaultKind::link,
                        fmt::format("the link {} carried only {}, having trained down or by "
                                    "resending damaged packets",
                                    link_name(fabric, link), to_text(rate)),
                        at_rate()});
  }
  return suspects;
}

/// How much slowness a fault explains; zero unless it explains most of the figures it concerns.
double explained(const std::vector<double>& before, const std::vector<double>& after) {
  std::vector<double> concerned;
  std::vector<double> remaining;
  std::vector<double> others;
  for (std::size_t index = 0; index < before.size(); ++index) {
    if (before[index] - after[index] > noticeable) {
      concerned.push_back(before[index]);
      remaining.push_back(after[index]);
    } else {
      others.push_back(after[index]);
    }
  }
  // What the other figures share is the parts' doing, and the fit's to explain.
  const double usual = std::clamp(median(others), -noticeable, noticeable);
  if (median(concerned) - usual < suspicious || std::abs(median(remaining) - usual) > noticeable) {
    return 0;
  }
  double gain = 0;
  for (std::size_t index = 0; index < concerned.size(); ++index) {
    gain += std::abs(concerned[index] - usual) - std::abs(remaining[index] - usual);
  }
  return gain;
}

/// `before` is the slowness on the diagnosis so far. False if no suspect explains it.
bool blame_one_of(const std::vector<Suspect>& suspects, const Evidence& evidence,
                  const std::vector<double>& before, const Parameters& parameters,
                  const Workers& workers, Diagnosis& diagnosis) {
  constexpr double as_good = 0.9;
  std::vector<double> gains(suspects.size());
  const auto examine = [&](std::size_t index) {
    gains[index] = explained(before, slowness_on(suspects[index].spec, evidence, parameters));
  };
  parallel_for(suspects.size(), examine, workers);
  const auto best = std::ranges::max_element(gains);
  if (best == gains.end() || *best <= 0) {
    return false;
  }
  const Suspect& suspect = suspects[best - gains.begin()];
  const bool rivalled =
      std::ranges::count_if(gains, [&](double gain) { return gain > as_good * *best; }) > 1;
  diagnosis.spec = suspect.spec;
  diagnosis.faults.push_back(
      {suspect.kind,
       fmt::format("the machine is as slow as if {}{}", suspect.clause,
                   rivalled
                       ? ". Other faults would look the same; fabricast-probe can tell them apart"
                       : "")});
  return true;
}

/// The typical factor of the figures beyond `limit`, if over a quarter are: "2.0 times as fast".
std::string gap_beyond(double limit, const std::vector<double>& slowness) {
  for (const double side : {1.0, -1.0}) {
    std::vector<double> beyond;
    std::ranges::copy_if(slowness, std::back_inserter(beyond),
                         [&](double each) { return side * each > limit; });
    if (4 * beyond.size() > slowness.size()) {
      return fmt::format("{:.1f} times as {}", std::exp(side * median(beyond)),
                         side > 0 ? "slow" : "fast");
    }
  }
  return "";
}

/// The fit could explain such a gap by many small moves, of which none looks wrong.
void judge_gap(const std::vector<double>& slowness, Diagnosis& diagnosis) {
  const auto finding = [](const std::string& gap, std::string_view outcome) {
    return fmt::format(
        "large transfers are {} as the catalog expects, and no known fault explains it. {}, so "
        "check the wiring, and give with --set any NCCL setting that the log does not show; "
        "NCCL_DEBUG=INFO shows them, and any fallback to TCP sockets",
        gap, outcome);
  };
  if (const std::string gap = gap_beyond(implausible, slowness); !gap.empty()) {
    diagnosis.faults.push_back({FaultKind::unexplained, finding(gap, "No link's value is fitted")});
    diagnosis.trusted.sweeps.clear();
    diagnosis.trusted.copies.clear();
    diagnosis.trusted.loads.clear();
    diagnosis.trusted.served.clear();
  } else if (const std::string mild = gap_beyond(suspicious, slowness); !mild.empty()) {
    diagnosis.warnings.add(
        finding(mild, "The parts' values absorb this and carry it to other fabrics"));
  }
}

/// A delay far beyond any part's leaves only the rows of which it is under a tenth.
void judge_delays(const Parameters& parameters, Diagnosis& diagnosis) {
  std::vector<Sweep>& sweeps = diagnosis.trusted.sweeps;
  for (Sweep& sweep : sweeps) {
    Sweep small = sweep;
    std::erase_if(small.rows, [](const TimedSize& row) { return row.size > kib(64); });
    if (small.rows.empty()) {
      continue;
    }
    const double slowness = median(slowness_on(diagnosis.spec, {.sweeps = {small}}, parameters));
    if (slowness > implausible) {
      const Duration delay = std::ranges::min(small.rows, {}, &TimedSize::time).time;
      diagnosis.faults.push_back(
          {FaultKind::unexplained,
           fmt::format("{}: small collectives are {:.1f} times as slow as the catalog expects, so "
                       "only rows above {:.0f} us are fitted. Check the launch mode, CPU binding "
                       "and power saving, other jobs, and any network",
                       small.rows.front().place, std::exp(slowness), in_us(10 * delay))});
      std::erase_if(sweep.rows, [&](const TimedSize& row) { return row.time < 10 * delay; });
    }
  }
  std::erase_if(sweeps, [](const Sweep& sweep) { return sweep.rows.empty(); });
}

/// Transfers that the fabric stages in host memory may have gone peer to peer.
void infer_p2p(const Evidence& large, const Parameters& parameters, std::vector<double>& slowness,
               Diagnosis& diagnosis) {
  const double usual = median(slowness);
  const bool denied = !large.peer_access.empty() && !diagnosis.spec.pcie.p2p;
  if (usual > -faster_than_staged || denied) {
    return;
  }
  FabricSpec direct = diagnosis.spec;
  direct.pcie.p2p = true;
  direct.collectives.p2p_level = P2pLevel::sys;
  const std::vector<double> after = slowness_on(direct, large, parameters);
  if (std::abs(median(after)) < noticeable) {
    diagnosis.warnings.add(fmt::format(
        "the log contradicts the fabric: large transfers are {:.1f} times as fast as through host "
        "memory, as if NCCL used P2P between all GPUs, so the file has pcie.p2p = true and "
        "collectives.p2p_level = sys. If the GPUs share a switch instead, correct the wiring",
        std::exp(-usual)));
    diagnosis.spec = direct;
    slowness = after;
  }
}

void infer_faults(const Evidence& evidence, const Parameters& parameters, const Workers& workers,
                  Diagnosis& diagnosis) {
  const Evidence large = bandwidth_figures(evidence);
  std::vector<double> slowness = slowness_on(diagnosis.spec, large, parameters);
  infer_p2p(large, parameters, slowness, diagnosis);
  const auto blame = [&](const std::vector<Suspect>& suspects) {
    return blame_one_of(suspects, large, slowness, parameters, workers, diagnosis);
  };
  for (int found = 0; found < most_inferred_faults && !slowness.empty(); ++found) {
    const double worst = std::ranges::max(slowness);
    const bool blamed =
        worst >= suspicious - noticeable &&
        (blame(suspects_in(diagnosis.spec, worst)) ||
         (worst > suspicious && blame(lossy_links(diagnosis.spec, large, slowness, parameters))));
    if (!blamed) {
      break;
    }
    slowness = slowness_on(diagnosis.spec, large, parameters);
  }
  judge_gap(slowness, diagnosis);
}

}  // namespace

Diagnosis diagnose(const Evidence& evidence, const FabricSpec& spec, const Parameters& parameters,
                   const Workers& workers) {
  Diagnosis diagnosis{spec, evidence.faults};
  // Against the wrong fabric, a healthy machine would look sick.
  if (evidence.misdescribed) {
    return diagnosis;
  }
  diagnosis.trusted = evidence;
  note_stated_faults(evidence, diagnosis);
  infer_faults(evidence, parameters, workers, diagnosis);
  judge_delays(parameters, diagnosis);
  return diagnosis;
}

}  // namespace fabricast
