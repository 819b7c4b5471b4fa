#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "calibrate/logs/log.hpp"
#include "calibrate/measurements/tables/collectives_csv.hpp"
#include "scenarios/workloads/serving/deployment.hpp"
#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

enum class FaultKind { link, acs, p2p, validation, failed_test, network, unexplained };
inline constexpr EnumNames<FaultKind, 7> fault_kind_names{
    "fault", {"link", "acs", "p2p", "validation", "failed-test", "network", "unexplained"}};

/// Something wrong with the measured machine, which says nothing about its parts.
struct Fault {
  FaultKind kind = FaultKind::link;
  std::string message;
};

/// A serving benchmark's run, ready to be predicted.
struct ServingTest {
  std::string place;
  Deployment deployment;
  Workload workload;
  double output_tok_s = 0;
  std::optional<Duration> ttft;
  std::optional<Duration> tpot;
};

/// No parameter is believed more firmly than this until a calibration has measured it.
inline constexpr double least_prior_uncertainty = 0.15;

/// What some files show about one machine, less what the simulator has no model of.
struct Evidence {
  /// Each file's name and kind.
  std::vector<std::string> sources;
  /// What a log says of its NCCL version, launch mode and transports is among the overrides.
  std::vector<Sweep> sweeps;
  std::vector<CopyTest> copies;
  std::vector<LatencyTest> loads;
  std::vector<MemoryTest> memory;
  std::vector<GemmTest> gemms;
  std::vector<ObservedLink> links;
  std::vector<ServingTest> served;
  /// Whether the driver lets one GPU write to another, for the pairs that the files show.
  std::map<std::pair<int, int>, bool> peer_access;
  /// Runs whose times are not the fabric's doing. They are never fitted.
  std::vector<Sweep> foreign_sweeps;
  /// Whether the files come from other GPUs than the fabric says. Then nothing is fitted.
  bool misdescribed = false;
  /// Those that the files state. Figures that failed validation are left out.
  std::vector<Fault> faults;
  Warnings warnings;

  [[nodiscard]] bool shows_links() const {
    return !sweeps.empty() || !copies.empty() || !loads.empty();
  }
  [[nodiscard]] bool has_figures() const {
    return shows_links() || !memory.empty() || !gemms.empty() || !served.empty();
  }
};

/// What the user knows and a log may not say.
struct LogHints {
  std::optional<Operation> operation;
  /// The fabric's GPUs on which the benchmark ran, in rank order.
  GpuList gpus;
  /// `predict`'s flags, by their names without dashes.
  Value serving = Value::table();
};

/// Throws an InputError if a file cannot come from a machine like `spec`.
Evidence gather_evidence(const std::vector<std::string>& files, const FabricSpec& spec,
                         const LogHints& hints);

}  // namespace fabricast
