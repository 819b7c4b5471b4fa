#include "calibrate/calibration/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/calibration/logged_runs.hpp"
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

void check_gpu_name(const Log& log, const FabricSpec& spec, Warnings& warnings) {
  if (log.gpu_names.empty()) {
    return;
  }
  const DetectedMachine machine{.gpus = {{.name = log.gpu_names.front()}}};
  ImportedFabric unused;
  try {
    const GpuPart measured = identify_gpu(machine, "", log.file, unused);
    // Editions of one card fit the same efficiencies unless their memory differs.
    if (measured.architecture == spec.gpu.architecture &&
        std::abs(measured.memory_bandwidth / spec.gpu.memory_bandwidth - 1) < 0.05) {
      return;
    }
  } catch (const InputError&) {
    // A GPU that the catalog lacks may well be what the fabric describes.
    return;
  }
  warnings.add(
      fmt::format("{}: this was measured on {}, but the fabric's GPU is {}, so the "
                  "fitted values will go to the wrong part; try --set gpu=ID",
                  log.file, in_quotes(log.gpu_names.front()), spec.gpu.id));
}

void add_log(const Log& log, const FabricSpec& spec, const LogHints& hints, Evidence& evidence) {
  evidence.warnings.add(log.warnings);
  check_gpu_name(log, spec, evidence.warnings);
  if (log.kind != LogKind::nccl_tests) {
    check_gpu_count(log.gpu_count, spec, log.file);
  }
  for (const CollectiveRun& run : log.runs) {
    add_run(run, spec, hints, evidence);
  }
  add_copies(log, evidence);
  // The mean of queued copies is the copy engine's pace, not the delay of a route.
  std::ranges::copy_if(log.latencies, std::back_inserter(evidence.loads), [](const auto& test) {
    return test.method == LatencyTest::Method::read && test.p2p.value_or(true);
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
      std::ranges::move(sweeps_of_fabric(read_sweeps(text, file, evidence.warnings), spec, file),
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
