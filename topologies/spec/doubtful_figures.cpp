#include "topologies/spec/doubtful_figures.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

bool is_one_of(std::string_view key, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto name) { return same_name(key, name); });
}

/// The digits and marks that `text` starts with, and what follows them.
std::pair<std::string_view, std::string_view> number_and_unit(std::string_view text) {
  const auto end = std::min(text.find_first_not_of("0123456789."), text.size());
  return {text.substr(0, end), trim(text.substr(end))};
}

/// "1Gb": the small b usually stands for bits.
std::string doubt_about_bits(std::string_view text) {
  for (const std::string_view item : words(text, ",:")) {
    const auto [number, unit] = number_and_unit(trim(item));
    if (!number.empty() && unit.size() == 2 && contains("KMGT", unit.substr(0, 1)) &&
        unit[1] == 'b') {
      return fmt::format(
          "{} is read as {} {}B, in bytes; write {}B, and divide by 8 if you mean bits",
          in_quotes(trim(item)), number, unit[0], unit[0]);
    }
  }
  return "";
}

/// Nobody starts an item of a list with a zero as in "1,024", and "8,192" is a power of two.
std::string doubt_about_commas(std::string_view text) {
  const auto items = split(text, ',');
  const double whole = to_grouped_number(text, '.').value_or(0);
  const bool power_of_two =
      whole >= 1 && whole < 1e15 && std::has_single_bit(static_cast<std::uint64_t>(whole));
  const bool padded = std::any_of(items.begin() + 1, items.end(), [](std::string_view item) {
    return number_and_unit(item).first.size() == 3 && item[0] == '0' && item[1] != '.';
  });
  if (items.size() == 1 || !(padded || power_of_two)) {
    return "";
  }
  return fmt::format("{} is read as a list of {}: {}; write numbers without thousands separators",
                     in_quotes(text), items.size(), join({items.begin(), items.end()}, " and "));
}

/// "3.000" is three thousand in much of the world. So is "6.500 W", where a fraction is unlikely.
std::string doubt_about_points(std::string_view text) {
  for (const std::string_view item : words(text, ",:/")) {
    const auto [number, unit] = number_and_unit(trim(item));
    const auto other = to_grouped_number(number, ',');
    if (other && contains(number, ".") && to_number(number) &&
        (number.ends_with(".000") || same_name(unit, "W"))) {
      return fmt::format("{} is read as {}, not {}; write numbers without thousands separators",
                         in_quotes(number), *to_number(number), *other);
    }
  }
  return "";
}

/// Kilowatts taken for watts, or thousands for units. `table` is the key of the enclosing table.
std::string doubt_about_size(std::string_view text, std::string_view key, std::string_view table) {
  const auto [number, unit] = number_and_unit(text);
  const double figure = to_number(number).value_or(0);
  const bool of_part = is_one_of(table, {"gpu", "model", "prices"});
  if (figure <= 0) {
    return "";
  }
  if (is_one_of(key, {"power", "power_limit"}) && (unit.empty() || same_name(unit, "W")) &&
      figure < (of_part ? 10 : 200)) {
    return fmt::format("{} is read as {} W; write '{} kW' if you mean that", in_quotes(text),
                       figure, figure);
  }
  if ((is_one_of(key, {"price", "chassis_price", "budget"}) || same_name(table, "prices")) &&
      unit.empty() && figure < (of_part ? 100 : 1000)) {
    return fmt::format("the price is read as {}; if you mean thousands, write it out like {:.0f}",
                       figure, figure * 1000);
  }
  return "";
}

void collect(const Value& value, std::string_view key, std::string_view table, Warnings& warnings) {
  if (is_one_of(key, {"name", "about", "assumptions", "source", "sources", "caveat", "parameters",
                      "set", "gpus", "report", "trace"})) {
    return;
  }
  if (value.is(Value::Kind::table)) {
    for (const auto& [inner_key, inner] : value.entries()) {
      collect(inner, inner_key, key, warnings);
    }
  } else if (value.is(Value::Kind::list)) {
    for (const Value& item : value.items()) {
      collect(item.place().empty() ? Value(item).written_at(value.place()) : item, key, table,
              warnings);
    }
  } else if (!value.is(Value::Kind::null) &&
             value.as_text().find_first_of("0123456789") != std::string::npos) {
    const std::string text(trim(value.as_text()));
    for (const std::string& doubt :
         {doubt_about_bits(text), doubt_about_commas(text), doubt_about_points(text),
          doubt_about_size(text, key, table)}) {
      if (!doubt.empty()) {
        warnings.add(value.place() + ": " + doubt);
        break;
      }
    }
  }
}

}  // namespace

Warnings doubtful_figures(const Value& document) {
  Warnings warnings;
  collect(document, "", "", warnings);
  return warnings;
}

}  // namespace fabricast
