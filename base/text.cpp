#include "base/text.hpp"

#include <charconv>
#include <cmath>

#include <boost/algorithm/string.hpp>
#include <fmt/core.h>

namespace fabricast {

std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  text = {std::ranges::find_if_not(text, blank), text.end()};
  return {text.begin(), std::find_if_not(text.rbegin(), text.rend(), blank).base()};
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::use_facet<std::ctype<char>>(std::locale::classic())
      .tolower(lower.data(), lower.data() + lower.size());
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  return boost::split(pieces, text, [=](char c) { return c == separator; });
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> found;
  std::erase(boost::split(found, text, [=](char c) { return contains(separators, {&c, 1}); }), "");
  return found;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return boost::join(pieces, separator);
}

void replace_all(std::string& text, std::string_view old, std::string_view replacement) {
  if (contains(text, old)) {
    text = boost::replace_all_copy(text, old, replacement);
  }
}

std::optional<double> to_number(std::string_view text) {
  text = trim(text);
  text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  double number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  const bool valid = error == std::errc() && stop == text.end() && std::isfinite(number);
  return valid ? std::optional(number) : std::nullopt;
}

std::optional<double> to_grouped_number(std::string_view text, char decimal_mark) {
  std::string whole(text.substr(0, text.find(decimal_mark)));
  const std::string fraction =
      whole.size() < text.size() ? "." + std::string(text.substr(whole.size() + 1)) : "";
  replace_all(whole, "\u2212", "-");
  replace_all(whole, "\u2019", "'");
  if (const auto first = whole.find_first_of(".,' "); first != std::string::npos) {
    const auto groups = split(whole, whole[first]);
    const auto lead = whole.find_first_not_of("+-");
    const auto is_group = [](std::string_view group) {
      return group.size() == 3 && group.find_first_not_of("0123456789") == std::string::npos;
    };
    if (first == lead || first > lead + 3 || whole[lead] == '0' ||
        !std::all_of(groups.begin() + 1, groups.end(), is_group)) {
      return std::nullopt;
    }
    std::erase(whole, char{whole[first]});
  }
  return to_number(whole + fraction);
}

std::string in_quotes(std::string_view text) {
  std::string shown = fmt::format("{:.80}", text);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  return "'" + shown + (shown.size() < text.size() ? "...'" : "'");
}

}  // namespace fabricast
