#include "base/names.hpp"

#include <numeric>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

char folded(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c == '_' ? '-' : c;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (folded(letter) == folded(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::vector<std::string> nearest(std::string_view given, const std::vector<std::string>& known) {
  std::vector<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(1, (given.size() + 1) / 3);
  for (const std::string& name : known) {
    const bool is_part = given.size() > 2 && contains(name, lower_case(given));
    const std::size_t distance = is_part ? 1 : edit_distance(given, name);
    if (distance < best_distance) {
      best.clear();
      best_distance = distance;
    }
    if (distance == best_distance) {
      best.push_back(in_quotes(name));
    }
  }
  return best;
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return folded(x) == folded(y); });
}

std::string unknown_name(std::string_view what, std::string_view given,
                         const std::vector<std::string>& known) {
  const std::string opening = fmt::format("unknown {} {}", what, in_quotes(given));
  if (const auto guesses = nearest(given.substr(0, 64), known); !guesses.empty()) {
    return fmt::format("{}; did you mean {}?", opening, join(guesses, " or "));
  }
  return known.empty() ? opening : fmt::format("{}; use one of: {}", opening, join(known, ", "));
}

std::size_t index_of_name(std::string_view what, std::string_view given,
                          const std::vector<std::string>& known, const std::string& place) {
  const auto found =
      std::ranges::find_if(known, [&](auto& name) { return same_name(trim(given), name); });
  return found != known.end() ? found - known.begin()
                              : throw InputError(place, unknown_name(what, trim(given), known));
}

}  // namespace fabricast
