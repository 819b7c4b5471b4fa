#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fabricast {

/// Distinct ids, numbered from 0 up. They lie end to end in one buffer, because a schedule may have
/// millions and a map of strings would cost more than simulating them.
class IdTable {
 public:
  static constexpr int none = -1;

  void reserve(std::size_t ids);
  /// False, and nothing is added, if the id is there already.
  bool add(std::string_view id);
  /// The id's number, or `none`.
  [[nodiscard]] int find(std::string_view id) const;
  [[nodiscard]] std::string_view operator[](int number) const;

 private:
  struct Entry {
    std::uint32_t hash = 0;
    /// Of its letters.
    std::uint32_t end = 0;
    /// In the same bucket.
    int next = none;
  };

  [[nodiscard]] int search(std::string_view id, std::uint32_t hash) const;
  void chain(int number);

  std::string letters_;
  std::vector<Entry> entries_;
  std::vector<int> buckets_{none};
};

}  // namespace fabricast
