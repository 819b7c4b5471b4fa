#include "scenarios/workloads/models/config_keys.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace fabricast {

const Value* ModelConfig::find(Keys keys) const {
  for (const std::string_view key : keys) {
    read_.insert(decoder_.find(key));
  }
  for (const Value* table : {&decoder_, &config_, &defaults_}) {
    for (const std::string_view key : keys) {
      if (const Value* value = table->find(key);
          value != nullptr && !value->is(Value::Kind::null)) {
        return value;
      }
    }
  }
  return nullptr;
}

int ModelConfig::required(Keys keys, int highest) const {
  const Value* value = find(keys);
  return (value != nullptr ? *value : decoder_.at(*keys.begin())).as_count(1, highest);
}

int ModelConfig::count_or(Keys keys, int fallback, int highest) const {
  const Value* value = find(keys);
  const int count = value != nullptr ? value->as_count(0, highest) : 0;
  return count > 0 ? count : fallback;
}

bool ModelConfig::flag_or(std::string_view key, bool fallback) const {
  const Value* value = find({key});
  return value != nullptr ? value->as_bool() : fallback;
}

std::string ModelConfig::text_of(Keys keys) const {
  const Value* value = find(keys);
  return value != nullptr ? value->as_text() : "";
}

std::vector<Value::Entry> ModelConfig::unread() const {
  std::vector<Value::Entry> entries;
  for (const Value::Entry& entry : decoder_.entries()) {
    if (!read_.contains(&entry.value)) {
      entries.push_back(entry);
    }
  }
  return entries;
}

std::vector<bool> layers_from(int first, int layers) {
  std::vector<bool> chosen(std::min(first, layers));
  chosen.resize(layers, true);
  return chosen;
}

std::vector<bool> all_but_every(int period, int layers) {
  std::vector<bool> chosen(layers);
  for (int layer = 0; layer < layers; ++layer) {
    chosen[layer] = (layer + 1) % period != 0;
  }
  return chosen;
}

std::vector<bool> layers_marked(const Value& list, std::string_view word, int layers) {
  const std::vector<Value>& items = list.items();
  if (std::ssize(items) < layers) {
    list.fail(fmt::format("{} entries for {} layers; give one for each", items.size(), layers));
  }
  std::vector<bool> marked(layers);
  for (int layer = 0; layer < layers; ++layer) {
    marked[layer] = items[layer].as_text() == word;
  }
  return marked;
}

std::vector<bool> layers_listed(const Value* list, int layers) {
  std::vector<bool> listed(most_layers + 1);
  if (list != nullptr && list->is(Value::Kind::text)) {
    for (const int layer : parse_gpu_list(list->as_text(), list->place())) {
      listed[std::min(layer, most_layers)] = true;
    }
  } else if (list != nullptr) {
    for (const Value& item : list->items()) {
      listed[item.as_count(0, most_layers)] = true;
    }
  }
  listed.resize(layers);
  return listed;
}

}  // namespace fabricast
