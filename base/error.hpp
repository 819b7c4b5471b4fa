#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

namespace fabricast {

/// The user's input is wrong (exit status 2). Say the cause and the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// `place` is "file:line" or a flag, and may be empty.
  InputError(const std::string& place, const std::string& message)
      : std::runtime_error(place.empty() ? message : place + ": " + message) {}
};

/// The workload does not fit in GPU memory (exit status 3).
class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Things the user should know about a result, each said once, in the order they arose.
class Warnings {
 public:
  void add(const std::string& message) {
    if (std::ranges::count(messages_, message) == 0) {
      messages_.push_back(message);
    }
  }
  void add(const Warnings& others) {
    std::ranges::for_each(others.messages_, [this](const std::string& one) { add(one); });
  }
  [[nodiscard]] const std::vector<std::string>& messages() const { return messages_; }

 private:
  std::vector<std::string> messages_;
};

}  // namespace fabricast
