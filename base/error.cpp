#include "base/error.hpp"

#include <algorithm>

namespace fabricast {

void Warnings::add(const std::string& message) {
  if (std::find(messages_.begin(), messages_.end(), message) == messages_.end()) {
    messages_.push_back(message);
  }
}

void Warnings::add(const Warnings& others) {
  for (const std::string& message : others.messages_) {
    add(message);
  }
}

}  // namespace fabricast
