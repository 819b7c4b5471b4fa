#pragma once

#include <initializer_list>
#include <set>
#include <string_view>
#include <vector>

#include "base/value.hpp"

namespace fabricast {

inline constexpr int most_layers = 2048;
inline constexpr int most_heads = 4096;
inline constexpr int widest_head = 8192;
inline constexpr int widest_layer = 1 << 20;
inline constexpr int longest_context = 1 << 30;

/// One setting under the names that different families give it.
using Keys = std::initializer_list<std::string_view>;

/// The keys of a Hugging Face config.json. Each is looked up in the language model's table, then
/// around it, then in its family's defaults. The tables must outlive it.
class ModelConfig {
 public:
  ModelConfig(const Value& config, const Value& decoder, const Value& defaults)
      : config_(config), decoder_(decoder), defaults_(defaults) {}
  /// A table that stands alone.
  explicit ModelConfig(const Value& table) : ModelConfig(table, table, table) {}

  /// Null if the keys are absent or null.
  [[nodiscard]] const Value* find(Keys keys) const;
  [[nodiscard]] int required(Keys keys, int highest) const;
  /// Zero also gives the fallback.
  [[nodiscard]] int count_or(Keys keys, int fallback, int highest) const;
  [[nodiscard]] bool flag_or(std::string_view key, bool fallback) const;
  /// Empty if the keys are absent.
  [[nodiscard]] std::string text_of(Keys keys) const;
  /// The language model's entries that nobody has looked up.
  [[nodiscard]] std::vector<Value::Entry> unread() const;
  [[noreturn]] void fail(const std::string& message) const { decoder_.fail(message); }

 private:
  const Value& config_;
  const Value& decoder_;
  const Value& defaults_;
  mutable std::set<const Value*> read_;
};

/// For each layer, whether its entry in a list with one for each layer is `word`.
std::vector<bool> layers_marked(const Value& list, std::string_view word, int layers);
/// For each layer, whether a list of layer numbers has it. `list` may be null.
std::vector<bool> layers_listed(const Value* list, int layers);
std::vector<bool> layers_from(int first, int layers);
/// All but the last of every `period` layers.
std::vector<bool> all_but_every(int period, int layers);

}  // namespace fabricast
