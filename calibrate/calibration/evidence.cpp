#include "calibrate/calibration/evidence.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/calibration/logged_runs.hpp"
#include "calibrate/calibration/served_runs.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/import/identify.hpp"

namespace fabricast {
namespace {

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

/// Routes model a copy engine that writes. Of the ways in which a log made the same copies, this
/// keeps the nearest to that.
void add_copies(const Log& log, Evidence& evidence) {
  const auto remoteness = [](const CopyTest& test) {
    return std::pair(test.by_kernel, test.pulled);
  };
  std::map<std::vector<int>, const CopyTest*> best;
  std::set<std::string> corrupt;
  for (const CopyTest& test : log.copies) {
    const bool staged = !test.p2p.value_or(true);
    std::vector<int> ends{staged ? 1 : 0};
    for (const CopyFlow& flow : test.flows) {
      ends.insert(ends.end(), {flow.src, flow.dst, flow.host_near, flow.rate ? 1 : 0});
    }
    // The driver takes turns between staged copies, which sharing a route does not show.
    const bool staged_together = staged && test.flows.size() > 1;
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

enum class Likeness { same, same_links, other };

/// Of a GPU as its driver names it to the fabric's.
Likeness likeness_of(const std::string& name, const GpuPart& gpu) {
  const std::string id = gpu_id_of(name);
  // A name without a number, such as "Graphics Device", is a driver's placeholder.
  if (id == gpu.id || name == gpu.name || name.find_first_of("0123456789") == std::string::npos) {
    return Likeness::same;
  }
  // The user's own part may well describe a GPU that the catalog lacks.
  const bool own_part = std::ranges::none_of(catalog_ids<GpuPart>(), [&](const std::string& known) {
    return catalog_part<GpuPart>(known).name == gpu.name;
  });
  if (id.empty()) {
    return own_part ? Likeness::same : Likeness::other;
  }
  const auto links_of = [](const GpuPart& part) {
    return std::tie(part.architecture, part.pcie_generation, part.pcie_p2p, part.nvlinks,
                    part.nvlink_bandwidth, part.c2c_bandwidth);
  };
  if (links_of(catalog_part<GpuPart>(id)) != links_of(gpu)) {
    return Likeness::other;
  }
  return own_part ? Likeness::same : Likeness::same_links;
}

/// Leaves in `log` only what another edition of the fabric's GPU measures alike.
void check_gpu_names(Log& log, const FabricSpec& spec, Evidence& evidence) {
  const std::set<std::string> names(log.gpu_names.begin(), log.gpu_names.end());
  for (const std::string& name : names) {
    const Likeness likeness = likeness_of(name, spec.gpu);
    if (likeness == Likeness::same) {
      continue;
    }
    const bool links_count = likeness == Likeness::same_links && log.served.empty();
    const std::string id = gpu_id_of(name);
    const std::string remedy =
        names.size() > 1 ? "The machine mixes GPUs; measure those of one kind"
        : id.empty() ? "The catalog lacks that GPU; describe it as a part with a name of its own"
                     : fmt::format("Use --set gpu={}, or a fabric with that GPU", id);
    evidence.warnings.add(
        fmt::format("{}: this was measured on {}, which is not the fabric's {}, so {}. {}",
                    log.file, in_quotes(name), spec.gpu.id,
                    links_count ? "only its links are fitted" : "nothing is fitted", remedy));
    evidence.misdescribed = evidence.misdescribed || !links_count;
    if (links_count) {
      log.memory.clear();
      log.gemms.clear();
    }
  }
}

/// The fabric's number for each of the GPUs that a log of copies numbers from zero.
GpuList gpus_of_copies(const Log& log, const FabricSpec& spec, const LogHints& hints,
                       Evidence& evidence) {
  GpuList all = first_gpus(spec.gpu_count * spec.cluster.nodes);
  if (log.gpu_count < spec.gpu_count && log.gpu_count == std::ssize(hints.gpus)) {
    return hints.gpus;
  }
  if (log.visible_devices.empty()) {
    return all;
  }
  const GpuList chosen = visible_gpus(log.visible_devices, first_gpus(log.gpu_count), spec,
                                      log.file, evidence.warnings);
  evidence.misdescribed = evidence.misdescribed || chosen.empty();
  return chosen.empty() ? all : chosen;
}

void renumber(Log& log, const GpuList& gpus, Evidence& evidence) {
  const auto on_fabric = [&](int gpu) {
    return gpu >= 0 && gpu < std::ssize(gpus) ? gpus[gpu] : gpu;
  };
  for (int src = 0; src < std::ssize(log.peer_access); ++src) {
    for (int dst = 0; dst < std::ssize(log.peer_access[src]); ++dst) {
      evidence.peer_access[{on_fabric(src), on_fabric(dst)}] = log.peer_access[src][dst];
    }
  }
  for (CopyTest& test : log.copies) {
    for (CopyFlow& flow : test.flows) {
      flow = {on_fabric(flow.src), on_fabric(flow.dst), flow.size, flow.rate,
              on_fabric(flow.host_near)};
      if (test.p2p == true && flow.src != host_end && flow.dst != host_end) {
        evidence.peer_access.try_emplace({flow.src, flow.dst}, true);
      }
    }
  }
  for (LatencyTest& test : log.latencies) {
    test.src = on_fabric(test.src);
    test.dst = on_fabric(test.dst);
  }
}

/// Without a table of peer access, "enabled" copies show it by beating the staged ones.
void infer_peer_access(Evidence& evidence) {
  constexpr double clearly_faster = 1.15;
  std::map<std::pair<int, int>, Rate> staged;
  for (const bool enabled : {false, true}) {
    for (const CopyTest& test : evidence.copies) {
      const CopyFlow& flow = test.flows.front();
      const std::pair ends{flow.src, flow.dst};
      if (test.flows.size() > 1 || !flow.rate) {
        continue;
      }
      if (!enabled && test.p2p == false) {
        staged[ends] = *flow.rate;
      } else if (enabled && !test.p2p && staged.contains(ends) &&
                 *flow.rate > clearly_faster * staged[ends]) {
        evidence.peer_access.try_emplace(ends, true);
      }
    }
  }
}

void add_log(Log log, const FabricSpec& spec, const LogHints& hints, Evidence& evidence) {
  evidence.warnings.add(log.warnings);
  check_gpu_names(log, spec, evidence);
  if (log.kind != LogKind::nccl_tests) {
    check_gpu_count(log.gpu_count, spec, log.file);
  }
  for (const CollectiveRun& run : log.runs) {
    add_run(run, spec, hints, evidence);
  }
  for (const ServingRun& run : log.served) {
    add_served_run(run, spec, hints, evidence);
  }
  renumber(log, log.kind == LogKind::probe ? GpuList() : gpus_of_copies(log, spec, hints, evidence),
           evidence);
  add_copies(log, evidence);
  infer_peer_access(evidence);
  // The mean of queued copies is the copy engine's pace, not the delay of a route.
  std::ranges::copy_if(log.latencies, std::back_inserter(evidence.loads), [](const auto& test) {
    return test.method == LatencyTest::Method::read && test.p2p.value_or(true);
  });
  std::ranges::copy(log.memory, std::back_inserter(evidence.memory));
  std::ranges::copy(log.gemms, std::back_inserter(evidence.gemms));
  std::ranges::copy(log.links, std::back_inserter(evidence.links));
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
      std::ranges::move(sweeps_of_fabric(read_sweeps(text, file, evidence.warnings), spec, file),
                        std::back_inserter(evidence.sweeps));
    } else {
      const Log log = read_log(text, file);
      kind = (log.simulated ? "simulated " : "") + log_kind_names(log.kind);
      add_log(log, spec, hints, evidence);
    }
    evidence.sources.push_back(fmt::format("{} ({})", file.substr(file.rfind('/') + 1), kind));
  }
  for (const char* flag :
       {"model", "tp", "pp", "ep", "replicas", "weights", "kv", "engine", "concurrency", "rate"}) {
    if (evidence.served.empty() && hints.serving.find(flag) != nullptr) {
      evidence.warnings.add(
          fmt::format("--{} has no effect without a serving benchmark's result", flag));
    }
  }
  return evidence;
}

}  // namespace fabricast
