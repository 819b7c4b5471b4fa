#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabricast {

/// Distinct ids, numbered from 0 up. They lie end to end in one buffer, because a schedule may have
/// millions and a map of strings would cost more than simulating them.
class IdTable {
 public:
  void reserve(std::size_t ids);
  /// False, and nothing is added, if the id is there already.
  bool add(std::string_view id);
  [[nodiscard]] std::optional<int> find(std::string_view id) const;
  [[nodiscard]] std::string_view operator[](int number) const;

 private:
  /// Where the id is, or the free slot where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view id) const;

  static constexpr int vacant = -1;

  std::string letters_;
  std::vector<std::uint32_t> starts_{0};
  /// Open addressing, at most half full.
  std::vector<int> slots_{vacant, vacant};
};

}  // namespace fabricast
