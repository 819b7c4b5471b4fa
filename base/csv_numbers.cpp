#include "base/csv_numbers.hpp"

#include <algorithm>
#include <string>

#include "base/text.hpp"

namespace fabricast {
namespace {

std::optional<double> read_with(std::string_view text, char decimal_mark, char other_mark) {
  std::string plain;
  if (text.starts_with('-') || text.starts_with('+')) {
    plain += text.front();
    text.remove_prefix(1);
  }
  const std::string_view whole = text.substr(0, text.find(decimal_mark));
  const auto first_mark = whole.find_first_of(std::string{other_mark, ' ', '\''});
  if (first_mark == std::string_view::npos) {
    plain += whole;
  } else {
    const auto groups = split(whole, whole[first_mark]);
    const auto has_three_digits = [](std::string_view group) {
      return group.size() == 3 && group.find_first_not_of("0123456789") == std::string_view::npos;
    };
    if (first_mark == 0 || first_mark > 3 || whole.front() == '0' ||
        !std::all_of(groups.begin() + 1, groups.end(), has_three_digits)) {
      return std::nullopt;
    }
    for (const std::string_view group : groups) {
      plain += group;
    }
  }
  if (whole.size() < text.size()) {
    plain.append(".").append(text.substr(whole.size() + 1));
  }
  return to_number(plain);
}

}  // namespace

NumberReadings read_both_ways(std::string_view text) {
  std::string spelled(text);
  for (const auto& [typeset, typed] : {std::pair{"\u2212", "-"}, std::pair{"\u2019", "'"}}) {
    for (auto at = spelled.find(typeset); at != std::string::npos; at = spelled.find(typeset, at)) {
      spelled.replace(at, std::string_view(typeset).size(), typed);
    }
  }
  return {read_with(spelled, '.', ','), read_with(spelled, ',', '.')};
}

}  // namespace fabricast
