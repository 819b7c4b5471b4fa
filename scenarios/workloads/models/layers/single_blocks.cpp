// Models whose layers each have a single block, named by a letter: M for Mamba, * for attention,
// E for experts and - for an MLP.
#include <fmt/core.h>

#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {

std::string block_letters(const ModelConfig& config, int layers) {
  const Value* pattern = config.find({"hybrid_override_pattern", "layers_block_type"});
  if (pattern == nullptr) {
    return "";
  }
  std::string letters;
  if (pattern->is(Value::Kind::list)) {
    for (const Value& word : pattern->items()) {
      letters += "M*E-"[index_of_name("block", word.as_text(), {"mamba", "attention", "moe", "mlp"},
                                      word.place())];
    }
  } else {
    letters = pattern->as_text();
  }
  if (const auto odd = letters.find_first_not_of("M*E-"); odd != std::string::npos) {
    pattern->fail(
        fmt::format("cannot model its layer {}, which is none of M, *, E and -", odd + 1));
  }
  if (layers > 0 && std::ssize(letters) != layers) {
    pattern->fail(
        fmt::format("{} entries for {} layers; give one for each", letters.size(), layers));
  }
  return letters;
}

std::vector<bool> layers_lettered(const std::string& letters, char letter) {
  std::vector<bool> chosen;
  for (const char own : letters) {
    chosen.push_back(own == letter);
  }
  return chosen;
}

void read_single_blocks(const ModelConfig& config, Model& model) {
  for (int layer = 0; const char letter : block_letters(config, model.depth())) {
    Layer& blocks = model.layers[layer++];
    (letter == 'M' || letter == '*' ? blocks.feed_forward : blocks.mixer) = Layer::absent;
  }
}

}  // namespace fabricast
