#pragma once

#include <compare>
#include <map>
#include <string>

namespace fabricast {

class Fabric;
class Parameters;
struct CollectiveResult;
struct ErrorSources;

/// What decides a collective's time, as coarsely as its error can be told from measurements.
struct Mechanism {
  /// The least predictable thing that the bytes pass, such as "nvlink" or "sockets". For a message
  /// too small to keep anything busy: "latency-nvlink", "latency-pcie" or "latency-network".
  std::string kind;
  /// The GPU architecture, switch, CPU family or network that does it.
  std::string part;
  /// The key of the parameter that the time hangs on most.
  std::string limit;
  /// Whether an engine's own kernel runs it, which nccl-tests does not measure.
  bool engine_kernel = false;
  auto operator<=>(const Mechanism&) const = default;
};

Mechanism mechanism_of(const Fabric& fabric, const CollectiveResult& result);

/// The share of some run's time that each mechanism takes.
using MechanismShares = std::map<Mechanism, double>;

/// No calibration is trusted further than this standard deviation: about what it misses the sizes
/// and operations by that it was not given.
inline constexpr double least_residual = 0.035;

/// Adds the errors of a run's collectives: the uncertainty of each limiting parameter, and the
/// model's own error for each mechanism, both narrowed where a calibration has measured it.
void add_collective_errors(const MechanismShares& shares, const std::string& fabric_id,
                           const Parameters& parameters, ErrorSources& sources);

}  // namespace fabricast
