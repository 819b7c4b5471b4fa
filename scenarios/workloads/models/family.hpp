#pragma once

#include "scenarios/workloads/models/config_keys.hpp"
#include "scenarios/workloads/models/model.hpp"

namespace fabricast {

/// What families.toml knows of a config's `model_type` and `architectures`.
class Family {
 public:
  /// `decoder` is the language model's table within `config`, or `config` itself.
  Family(const Value& config, const Value& decoder);

  /// The values that it assumes for absent keys.
  [[nodiscard]] const Value& defaults() const;
  /// Judges the keys that reading `model` left over: it warns of them, or throws an InputError that
  /// names them where they may describe the layers.
  void account_for_keys(const ModelConfig& config, Model& model) const;
  /// For a config whose reading failed for `reason`: throws that InputError unless the family is
  /// one that can be modelled.
  void refuse_if_unknown(const ModelConfig& config, const std::string& reason) const;

 private:
  [[noreturn]] void refuse(const std::vector<std::string>& keys, const std::string& reason) const;

  const Value& config_;
  std::string called_;
  /// Null for an unknown family.
  const Value* known_ = nullptr;
  /// Why it is known not to be modelled; else empty.
  std::string refusal_;
};

}  // namespace fabricast
