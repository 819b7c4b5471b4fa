#include "calibrate/calibration/evidence.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

int gpu_count_of(const FabricSpec& spec) { return spec.gpu_count * spec.cluster.nodes; }

void check_gpu_count(int measured, const FabricSpec& spec, const std::string& place) {
  if (measured > gpu_count_of(spec)) {
    throw InputError(place, fmt::format("this was measured on {} GPUs, but the fabric {} has {}; "
                                        "name the measured machine with --fabric",
                                        measured, spec.id, gpu_count_of(spec)));
  }
}

std::vector<Sweep> sweeps_of_fabric(std::vector<Sweep> sweeps, const FabricSpec& spec,
                                    const std::string& file) {
  std::set<std::string> named;
  for (const Sweep& sweep : sweeps) {
    named.insert(lower_case(sweep.fabric));
  }
  if (named.size() > 1) {
    std::erase_if(sweeps, [&](const Sweep& sweep) {
      return !same_name(sweep.fabric, spec.id) && !same_name(sweep.fabric, spec.name);
    });
    if (sweeps.empty()) {
      throw InputError(file, fmt::format("no row is of the fabric {}; name the fabric file after "
                                         "one of {}, or keep just one machine's rows",
                                         spec.id, join({named.begin(), named.end()}, ", ")));
    }
  }
  return sweeps;
}

Operation operation_of(const CollectiveRun& run, const LogHints& hints, Warnings& warnings) {
  if (run.operation && hints.operation && run.operation != hints.operation) {
    warnings.add(fmt::format("{}: the log says {}, so --op does not apply to this run", run.place,
                             operation_names(*run.operation)));
  }
  if (run.operation || hints.operation) {
    return run.operation ? *run.operation : *hints.operation;
  }
  std::vector<std::string> names(run.candidates.size());
  std::ranges::transform(run.candidates, names.begin(), operation_names);
  if (names.size() != 1) {
    throw InputError(run.place, "the log does not name its collective; say which with --op" +
                                    (names.empty() ? "" : " (" + join(names, " or ") + ")"));
  }
  warnings.add(
      fmt::format("{}: the log does not name its collective; it looks like {}, and --op "
                  "says otherwise",
                  run.place, names.front()));
  return run.candidates.front();
}

GpuList gpus_of(const CollectiveRun& run, const FabricSpec& spec, const LogHints& hints,
                Warnings& warnings) {
  check_gpu_count(run.ranks, spec, run.place);
  if (!hints.gpus.empty()) {
    if (run.ranks != 0 && run.ranks != std::ssize(hints.gpus)) {
      throw InputError("--gpus", fmt::format("lists {} GPUs, but the run at {} has {} ranks",
                                             hints.gpus.size(), run.place, run.ranks));
    }
    return hints.gpus;
  }
  if (!run.gpus.empty() && std::ranges::max(run.gpus) < spec.gpu_count) {
    return run.gpus;
  }
  if (run.ranks == 0) {
    warnings.add(run.place + ": the log does not list its ranks; all GPUs are assumed (--gpus)");
    return first_gpus(gpu_count_of(spec));
  }
  const int hosts = std::clamp(run.hosts, 1, run.ranks);
  const int per_host = (run.ranks + hosts - 1) / hosts;
  if (hosts == 1) {
    return first_gpus(run.ranks);
  }
  if (hosts > spec.cluster.nodes || per_host > spec.gpu_count) {
    throw InputError(run.place, fmt::format("this ran on {} hosts with {} GPUs each, but the "
                                            "fabric has {} of {}; describe them under [cluster]",
                                            hosts, per_host, spec.cluster.nodes, spec.gpu_count));
  }
  GpuList gpus(run.ranks);
  for (int rank = 0; rank < run.ranks; ++rank) {
    gpus[rank] = rank / per_host * spec.gpu_count + rank % per_host;
  }
  return gpus;
}

std::vector<std::string> overrides_of(const CollectiveSettings& settings) {
  std::vector<std::string> overrides;
  const auto add = [&](std::string_view key, const std::string& value) {
    overrides.push_back(fmt::format("collectives.{}={}", key, value));
  };
  add("library", library_names(settings.library.value_or(Library::nccl)));
  if (settings.version) {
    add("version", to_text(*settings.version));
  }
  if (settings.launch) {
    add("launch", launch_names(*settings.launch));
  }
  if (settings.algorithm != Algorithm::automatic) {
    add("algorithm", algorithm_names(settings.algorithm));
  }
  if (settings.protocol != Protocol::automatic) {
    add("protocol", protocol_names(settings.protocol));
  }
  if (settings.channels) {
    add("channels", std::to_string(*settings.channels));
  }
  if (settings.p2p_level != P2pLevel::standard) {
    add("p2p_level", p2p_level_names(settings.p2p_level));
  }
  return overrides;
}

/// Why the log says that NCCL used no peer transfers; empty if it does not say so.
std::string sign_of_no_p2p(const CollectiveRun& run) {
  const auto disabled = run.environment.find("NCCL_P2P_DISABLE");
  if (disabled != run.environment.end() && disabled->second == "1") {
    return "NCCL_P2P_DISABLE=1 was set";
  }
  const auto uses = [&](const char* name) { return std::ranges::count(run.transports, name) > 0; };
  return uses("SHM") && !uses("P2P") ? "every hop went through host memory (SHM)" : "";
}

std::vector<TimedSize> valid_rows(const CollectiveRun& run, std::vector<Fault>& faults) {
  const auto is_wrong = [](const CollectiveRow& row) { return row.wrong.value_or(0) > 0; };
  const auto wrong = std::ranges::count_if(run.rows, is_wrong);
  if (wrong > 0 || run.validation_failed) {
    faults.push_back(
        {FaultKind::validation,
         fmt::format("{}: validation failed: the collective gave wrong values, so {} "
                     "left out. Check ACS, the IOMMU and the links",
                     run.place,
                     wrong > 0 ? fmt::format("{} of its rows are", wrong) : "the whole run is")});
  }
  std::vector<TimedSize> rows;
  for (const CollectiveRow& row : run.rows) {
    const bool trusted = wrong > 0 ? !is_wrong(row) : !run.validation_failed;
    if (trusted && row.size > Bytes() && row.time > Duration()) {
      rows.push_back({.place = run.place, .size = row.size, .time = row.time});
    }
  }
  return rows;
}

/// Empty for a run that can be fitted.
std::string why_unusable(const CollectiveRun& run) {
  if (!run.other_operation.empty()) {
    return run.other_operation + " is not modelled";
  }
  if (run.launch_only) {
    return "it timed only the launch (--cputime)";
  }
  if (run.groups > 1) {
    return "the log does not say which GPUs formed each group";
  }
  return run.ranks == 1 ? "it has one rank" : "";
}

void add_run(const CollectiveRun& run, const FabricSpec& spec, const LogHints& hints,
             Evidence& evidence) {
  Sweep sweep{.overrides = overrides_of(run.settings), .rows = valid_rows(run, evidence.faults)};
  if (sweep.rows.empty()) {
    return;
  }
  if (const std::string reason = why_unusable(run); !reason.empty()) {
    evidence.warnings.add(fmt::format("{}: left out, since {}", run.place, reason));
    return;
  }
  sweep.operation = operation_of(run, hints, evidence.warnings);
  sweep.gpus = gpus_of(run, spec, hints, evidence.warnings);
  const std::string sign = sign_of_no_p2p(run);
  if (!sign.empty() && (spec.pcie.p2p || spec.nvlink.kind != NvlinkKind::none)) {
    sweep.overrides.insert(sweep.overrides.end(), {"pcie.p2p=false", "nvlink.kind=none"});
    evidence.faults.push_back(
        {FaultKind::p2p, fmt::format("{}: P2P was not in use: {}. The run is fitted as staged in "
                                     "host memory",
                                     run.place, sign)});
  }
  evidence.sweeps.push_back(std::move(sweep));
}

/// Routes model a copy engine that writes. Of the ways in which a log made the same copies, this
/// keeps the nearest to that.
void add_copies(const Log& log, Evidence& evidence) {
  const auto remoteness = [](const CopyTest& test) {
    return std::pair(test.by_kernel, test.pulled);
  };
  std::map<std::vector<int>, const CopyTest*> best;
  std::set<std::string> corrupt;
  for (const CopyTest& test : log.copies) {
    std::vector<int> ends{test.p2p == false ? 0 : 1};
    for (const CopyFlow& flow : test.flows) {
      ends.insert(ends.end(), {flow.src, flow.dst, flow.host_near, flow.rate ? 1 : 0});
    }
    // The driver takes turns between staged copies, which sharing a route does not show.
    const bool staged_together = test.p2p == false && test.flows.size() > 1;
    if (test.corrupt) {
      corrupt.insert(test.name);
    } else if (!staged_together) {
      const CopyTest*& kept = best.emplace(ends, &test).first->second;
      kept = remoteness(test) < remoteness(*kept) ? &test : kept;
    }
  }
  for (const auto& [ends, test] : best) {
    evidence.copies.push_back(*test);
  }
  if (!corrupt.empty()) {
    evidence.faults.push_back(
        {FaultKind::validation,
         fmt::format("{}: validation failed: bytes did not arrive as sent in {}, so those copies "
                     "are left out. Check ACS, the IOMMU and the links",
                     log.file, join({corrupt.begin(), corrupt.end()}, ", "))});
  }
}

void add_log(const Log& log, const FabricSpec& spec, const LogHints& hints, Evidence& evidence) {
  evidence.warnings.add(log.warnings);
  if (log.kind != LogKind::nccl_tests) {
    check_gpu_count(log.gpu_count, spec, log.file);
  }
  for (const CollectiveRun& run : log.runs) {
    add_run(run, spec, hints, evidence);
  }
  add_copies(log, evidence);
  // The mean of queued copies is the copy engine's pace, not the delay of a route.
  std::ranges::copy_if(log.latencies, std::back_inserter(evidence.loads), [](const auto& test) {
    return test.method == LatencyTest::Method::read && test.p2p != false;
  });
  std::ranges::copy(log.memory, std::back_inserter(evidence.memory));
  std::ranges::copy(log.gemms, std::back_inserter(evidence.gemms));
  std::ranges::copy(log.links, std::back_inserter(evidence.links));
  if (!log.peer_access.empty()) {
    evidence.peer_access = log.peer_access;
  }
  for (const std::string& failure : log.failures) {
    evidence.faults.push_back(
        {FaultKind::failed_test, fmt::format("{}: a test failed: {}", log.file, failure)});
  }
}

}  // namespace

Evidence gather_evidence(const std::vector<std::string>& files, const FabricSpec& spec,
                         const LogHints& hints) {
  Evidence evidence;
  for (const std::string& file : files) {
    const std::string text = read_text_file(file);
    std::string kind = log_kind_names(LogKind::collectives_table);
    if (detect_log_kind(text) == LogKind::collectives_table) {
      std::ranges::move(sweeps_of_fabric(read_sweeps(text, file), spec, file),
                        std::back_inserter(evidence.sweeps));
    } else {
      const Log log = read_log(text, file);
      kind = (log.simulated ? "simulated " : "") + log_kind_names(log.kind);
      add_log(log, spec, hints, evidence);
    }
    evidence.sources.push_back(fmt::format("{} ({})", file.substr(file.rfind('/') + 1), kind));
  }
  return evidence;
}

}  // namespace fabricast
