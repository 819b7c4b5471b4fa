#include "collectives/replay/id_table.hpp"

#include <algorithm>
#include <bit>

namespace fabricast {
namespace {

/// Ids that differ only in their last two digits get neighbouring hashes. Rows name the rows just
/// before them, so a long schedule is then read without leaving the processor's cache.
std::uint32_t hash_of(std::string_view id) {
  const std::size_t stem = id.size() - std::min<std::size_t>(id.size(), 2);
  std::uint64_t scattered = 0;
  for (const char letter : id.substr(0, stem)) {
    scattered = (scattered + static_cast<unsigned char>(letter)) * 0x9E3779B97F4A7C15U;
  }
  std::uint32_t offset = 0;
  for (const char letter : id.substr(stem)) {
    offset = 10 * offset + static_cast<unsigned char>(letter);
  }
  return static_cast<std::uint32_t>(scattered >> 32U) + offset;
}

}  // namespace

void IdTable::reserve(std::size_t ids) {
  if (ids > buckets_.size()) {
    entries_.reserve(ids);
    buckets_.assign(std::bit_ceil(ids), none);
    for (int number = 0; number < std::ssize(entries_); ++number) {
      chain(number);
    }
  }
}

bool IdTable::add(std::string_view id) {
  const std::uint32_t hash = hash_of(id);
  if (search(id, hash) != none) {
    return false;
  }
  if (entries_.size() == buckets_.size()) {
    reserve(2 * entries_.size());
  }
  letters_ += id;
  entries_.push_back({hash, static_cast<std::uint32_t>(letters_.size())});
  chain(static_cast<int>(entries_.size()) - 1);
  return true;
}

int IdTable::find(std::string_view id) const { return search(id, hash_of(id)); }

std::string_view IdTable::operator[](int number) const {
  const std::uint32_t start = number == 0 ? 0 : entries_[number - 1].end;
  return {letters_.data() + start, entries_[number].end - start};
}

int IdTable::search(std::string_view id, std::uint32_t hash) const {
  int number = buckets_[hash & (buckets_.size() - 1)];
  while (number != none && (entries_[number].hash != hash || (*this)[number] != id)) {
    number = entries_[number].next;
  }
  return number;
}

void IdTable::chain(int number) {
  int& first = buckets_[entries_[number].hash & (buckets_.size() - 1)];
  entries_[number].next = first;
  first = number;
}

}  // namespace fabricast
