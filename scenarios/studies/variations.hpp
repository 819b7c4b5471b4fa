#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/layout_search.hpp"

// What a study varies beyond what the user wrote: settings that cost nothing, and what-ifs for the
// things that the user has not said.
namespace fabricast {

/// A plan's [tune]. Nothing that the user has set is tuned.
struct Tuning {
  bool p2p_level = false;
  bool dcp = false;
  bool prefill = false;
  std::vector<int> max_batch_tokens;
  std::vector<int> draft_tokens;

  [[nodiscard]] bool any() const {
    return p2p_level || dcp || prefill || !max_batch_tokens.empty() || !draft_tokens.empty();
  }
};
/// From the `tune` of `document`, if it has one.
Tuning read_tuning(const Value& document);

/// A layout with its settings.
struct Variant {
  Deployment deployment;
  /// Whether it runs on the fabric that with_p2p_through_cpus gives.
  bool p2p_through_cpus = false;
  /// What differs from stock, as --set takes it.
  std::vector<std::string> tuned;
};
inline const std::string p2p_through_cpus_setting = "collectives.p2p_level=sys";

/// Each of deployments_to_try with each combination of the settings that can matter to it. The
/// stock ones come first.
std::vector<Variant> variants_to_try(const ServedModel& model, const Tuning& tuning,
                                     const Fabric& fabric);

/// Empty if the fabric has a level of its own, or no pair of GPUs that this would change.
std::optional<FabricSpec> with_p2p_through_cpus(const Fabric& fabric);

struct Supposition {
  /// To follow "with".
  std::string name;
  /// Changes the fabric, unless it says so itself or this cannot matter to it.
  bool (*apply)(FabricSpec&) = nullptr;

  /// Its name, and the fabric's if it changes only one of the two. Empty if it changes neither.
  [[nodiscard]] std::string name_for(FabricSpec a, FabricSpec b) const;
};
/// About the host, NCCL's version and the BIOS.
std::vector<Supposition> suppositions();

}  // namespace fabricast
