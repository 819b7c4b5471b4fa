#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "calibrate/logs/log.hpp"
#include "calibrate/measurements/tables/collectives_csv.hpp"
#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

enum class FaultKind { link, acs, p2p, validation, failed_test };
inline constexpr EnumNames<FaultKind, 5> fault_kind_names{
    "fault", {"link", "acs", "p2p", "validation", "failed-test"}};

/// Something wrong with the measured machine, which says nothing about its parts.
struct Fault {
  FaultKind kind = FaultKind::link;
  std::string message;
};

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
  std::vector<std::vector<bool>> peer_access;
  /// Those that the files state. Figures that failed validation are left out.
  std::vector<Fault> faults;
  Warnings warnings;
};

/// What the user knows and a log may not say.
struct LogHints {
  std::optional<Operation> operation;
  /// The fabric's GPUs on which the collectives ran, in rank order.
  GpuList gpus;
};

/// Throws an InputError if a file cannot come from a machine like `spec`.
Evidence gather_evidence(const std::vector<std::string>& files, const FabricSpec& spec,
                         const LogHints& hints);

}  // namespace fabricast
