#include "collectives/replay/id_table.hpp"

#include <bit>
#include <functional>

namespace fabricast {

void IdTable::reserve(std::size_t ids) {
  if (2 * ids > slots_.size()) {
    starts_.reserve(ids + 1);
    slots_.assign(std::bit_ceil(2 * ids), vacant);
    for (int number = 0; number + 1 < std::ssize(starts_); ++number) {
      slots_[slot_of((*this)[number])] = number;
    }
  }
}

bool IdTable::add(std::string_view id) {
  if (2 * starts_.size() > slots_.size()) {
    reserve(slots_.size());
  }
  int& slot = slots_[slot_of(id)];
  if (slot != vacant) {
    return false;
  }
  slot = static_cast<int>(starts_.size()) - 1;
  letters_ += id;
  starts_.push_back(static_cast<std::uint32_t>(letters_.size()));
  return true;
}

std::optional<int> IdTable::find(std::string_view id) const {
  const int number = slots_[slot_of(id)];
  return number == vacant ? std::nullopt : std::optional(number);
}

std::string_view IdTable::operator[](int number) const {
  return {letters_.data() + starts_[number], starts_[number + 1] - starts_[number]};
}

std::size_t IdTable::slot_of(std::string_view id) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<std::string_view>()(id) & mask;
  while (slots_[slot] != vacant && (*this)[slots_[slot]] != id) {
    slot = (slot + 1) & mask;
  }
  return slot;
}

}  // namespace fabricast
