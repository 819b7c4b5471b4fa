#pragma once

#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

/// Chooses the drafter and the acceptance length, if the settings ask for drafts. Throws an
/// InputError for a combination that the engine refuses.
void set_up_speculation(ServingSetup& setup);

}  // namespace fabricast
