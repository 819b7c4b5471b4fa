#pragma once

#include "base/value.hpp"

namespace fabricast {

/// The values that a config's model family assumes for absent keys. `decoder` is the language
/// model's table within `config`, or `config` itself. Throws an InputError that names the
/// architecture if it cannot be modelled.
const Value& family_defaults(const Value& config, const Value& decoder);

}  // namespace fabricast
