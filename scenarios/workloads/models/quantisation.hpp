#pragma once

#include "base/value.hpp"
#include "scenarios/workloads/models/model.hpp"

namespace fabricast {

/// Sets the types of the model's matrices and KV cache, and its quantisation block, from a
/// checkpoint's quantisation table, in the dialect of any usual quantiser. Throws an InputError for
/// a format with no DataType.
void apply_quantisation(const Value& table, Model& model);

}  // namespace fabricast
