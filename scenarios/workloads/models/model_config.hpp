#pragma once

#include <string>
#include <string_view>

#include "scenarios/workloads/models/config_keys.hpp"
#include "scenarios/workloads/models/model.hpp"

namespace fabricast {

/// Whether `text` looks like a Hugging Face config.json.
bool is_model_config(std::string_view text);

/// Without an id or a source. Throws an InputError for a key that is missing or wrong.
Model read_model(const ModelConfig& config);

/// Reads the config.json that was found at `path`. Throws an InputError for a broken one, and for
/// an architecture that cannot be modelled.
Model read_model_config(std::string_view text, const std::string& path);
Model load_model_config(const std::string& path);

}  // namespace fabricast
