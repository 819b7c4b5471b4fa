#include "base/units.hpp"

#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

/// What follows the last digit.
std::string unit_of(std::string_view text) {
  return std::string(trim(text.substr(text.find_last_of("0123456789") + 1)));
}

/// In SI units. `factor` is the unit's, or zero for an unknown one.
double scaled(std::string_view text, const std::string& place, double factor, double highest,
              const char* limit, const char* example) {
  const auto number = to_number(text.substr(0, text.find_last_of("0123456789") + 1));
  if (!number || factor == 0) {
    const std::string cause = !number                 ? "cannot read " + in_quotes(trim(text))
                              : unit_of(text).empty() ? fmt::format("{} needs a unit", *number)
                                                      : "unknown unit " + in_quotes(unit_of(text));
    const char* more = contains(text, ",") ? ", with no comma" : "";
    throw InputError(place, fmt::format("{}; write it like '{}'{}", cause, example, more));
  }
  if (*number < 0 || *number * factor > highest) {
    const std::string fault = *number < 0 ? "negative" : "above the limit of " + std::string(limit);
    throw InputError(place, in_quotes(text) + " is " + fault);
  }
  return *number * factor;
}

bool remove_suffix(std::string& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  text.resize(text.size() - (found ? suffix.size() : 0));
  return found;
}

/// Of "", "k" to "t", or "ki" to "ti"; zero for anything else.
double prefix_factor(std::string prefix, double base) {
  base = prefix.size() == 2 && remove_suffix(prefix, "i") ? 1024 : base;
  const auto power = prefix.size() == 1 ? std::string_view("kmgt").find(prefix[0]) + 1 : 0;
  return prefix.empty() || power > 0 ? std::pow(base, power) : 0;
}

}  // namespace

Bytes parse_bytes(std::string_view text, const std::string& place) {
  std::string unit = lower_case(unit_of(text));
  const double base = remove_suffix(unit, "bytes") || remove_suffix(unit, "b") ? 1000 : 1024;
  return bytes(scaled(text, place, prefix_factor(unit, base), 1e15, "1000 TB", "128 MiB"));
}

Rate parse_rate(std::string_view text, const std::string& place) {
  std::string unit = lower_case(unit_of(text));
  const bool per_second = remove_suffix(unit, "/s") || remove_suffix(unit, "ps");
  const bool says_bit = remove_suffix(unit, "bit");
  const bool known = per_second && (says_bit || remove_suffix(unit, "b"));
  const bool small_b = known && !says_bit && unit_of(text)[unit.size()] == 'b';
  const double factor = known ? prefix_factor(unit, 1000) / (says_bit || small_b ? 8 : 1) : 0;
  const Rate rate(scaled(text, place, factor, 1e18, "1e6 TB/s", "64 GB/s' or '400 Gb/s"));
  // Only the case of one letter tells bits from bytes, so an all-lower-case unit could be either.
  if (small_b && unit_of(text) == lower_case(unit_of(text))) {
    throw InputError(place, in_quotes(text) + " could mean bits or bytes; write GB/s or Gb/s");
  }
  return rate >= Rate(1) ? rate : throw InputError(place, in_quotes(text) + " is below 1 B/s");
}

Duration parse_duration(std::string_view text, const std::string& place) {
  std::map<std::string, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6},
                                      {"μs", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  const double factor = to_number(text) == 0 ? 1 : units[lower_case(unit_of(text))];
  return seconds(scaled(text, place, factor, 1e6, "1e6 s", "1.5 us"));
}

Power parse_power(std::string_view text, const std::string& place) {
  std::map<std::string, double> units{{"", 1}, {"w", 1}, {"kw", 1e3}};
  return watts(scaled(text, place, units[lower_case(unit_of(text))], 1e9, "1e6 kW", "700 W"));
}

int parse_count(std::string_view text, const std::string& place, int lowest, int highest) {
  const auto number = to_number(text);
  if (!number || *number != std::floor(*number) || *number < lowest || *number > highest) {
    throw InputError(place, fmt::format("expected a whole number from {} to {}, not {}", lowest,
                                        highest, in_quotes(text)));
  }
  return static_cast<int>(*number);
}

GpuList parse_gpu_list(std::string_view text, const std::string& place) {
  text = trim(text);
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  std::string tight;
  for (const std::string_view piece :
       split(bracketed ? text.substr(1, text.size() - 2) : text, '-')) {
    tight.append(trim(piece)).push_back('-');
  }
  tight.pop_back();
  GpuList gpus;
  std::vector<bool> seen(most_gpus);
  for (const std::string_view item : words(tight, " \t,")) {
    const auto ends = split(item, '-');
    const auto from = to_number(ends.front());
    if (ends.size() > 2 || !from || !(to_number(ends.back()) >= from)) {
      throw InputError(place, "cannot read the GPU list " + in_quotes(text) +
                                  "; write it like '0-3' or '0,1,4,5'");
    }
    const int first = parse_count(ends.front(), place, 0, most_gpus - 1);
    const int last = parse_count(ends.back(), place, 0, most_gpus - 1);
    for (int gpu = first; gpu <= last; ++gpu) {
      if (seen[gpu]) {
        throw InputError(place, fmt::format("GPU {} is listed twice; list it once", gpu));
      }
      seen[gpu] = true;
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

GpuList first_gpus(int count) {
  GpuList gpus(count);
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

std::string to_text(const GpuList& gpus) {
  std::vector<std::string> runs;
  for (std::size_t start = 0, end = 0; start < gpus.size(); start = ++end) {
    while (end + 1 < gpus.size() && gpus[end + 1] == gpus[end] + 1) {
      ++end;
    }
    runs.push_back(end == start ? std::to_string(gpus[start])
                                : fmt::format("{}-{}", gpus[start], gpus[end]));
  }
  return join(runs, ",");
}

std::string to_text(Bytes size) {
  const int power = std::clamp(std::ilogb(std::max(in_bytes(size), 1.0)) / 10, 0, 4);
  const std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  return fmt::format("{:.4g} {}", std::ldexp(in_bytes(size), -10 * power), units.at(power));
}

std::string to_text(Rate rate) { return fmt::format("{:.1f} GB/s", in_gb_s(rate)); }

std::string to_text(Duration time) {
  return time < milliseconds(1) ? fmt::format("{:.2f} us", in_us(time))
         : time < seconds(1)    ? fmt::format("{:.2f} ms", in_ms(time))
                                : fmt::format("{:.2f} s", in_seconds(time));
}

}  // namespace fabricast
