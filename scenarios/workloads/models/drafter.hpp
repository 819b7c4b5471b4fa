#pragma once

#include "scenarios/workloads/models/model.hpp"

// The small models that propose tokens for speculative decoding.
namespace fabricast {

/// Multi-token prediction: one more of the target's layers, fed by a 2h x h matrix.
Model mtp_drafter(const Model& target);

/// EAGLE-3: one dense layer whose attention takes 2h, fed by a 3h x h matrix, with a small
/// vocabulary. `checkpoint` is its own config; without one, a usual shape is assumed.
Model eagle_drafter(const Model& target, const std::optional<Model>& checkpoint);

}  // namespace fabricast
