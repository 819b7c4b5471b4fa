#include "base/units.hpp"

#include <cmath>
#include <initializer_list>
#include <numeric>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

struct Reading {
  double number;
  std::string unit;
};

Reading read_number_and_unit(std::string_view text, const std::string& place,
                             std::string_view example) {
  text = trim(text);
  const auto last_digit = text.find_last_of("0123456789");
  const auto length = last_digit == std::string_view::npos ? 0 : last_digit + 1;
  const auto number = to_number(text.substr(0, length));
  if (!number) {
    const bool has_comma = text.find(',') != std::string_view::npos;
    throw InputError(place, fmt::format("cannot read {}; write it like '{}'{}", in_quotes(text),
                                        example, has_comma ? ", with no comma" : ""));
  }
  if (*number < 0) {
    throw InputError(place, fmt::format("{} is negative", in_quotes(text)));
  }
  return {*number, std::string(trim(text.substr(length)))};
}

double scaled(const Reading& reading, std::initializer_list<Unit> units, const std::string& place,
              std::string_view example) {
  const std::string wanted = lower_case(reading.unit);
  for (const Unit& unit : units) {
    if (wanted == unit.name) {
      return reading.number * unit.factor;
    }
  }
  const std::string cause = reading.unit.empty() ? fmt::format("{} needs a unit", reading.number)
                                                 : "unknown unit " + in_quotes(reading.unit);
  throw InputError(place, fmt::format("{}; write it like '{}'", cause, example));
}

void check_at_most(double figure, double highest, std::string_view limit, std::string_view text,
                   const std::string& place) {
  if (!(figure <= highest)) {
    throw InputError(place, fmt::format("{} is above the limit of {}", in_quotes(text), limit));
  }
}

constexpr double ki = 1024;

}  // namespace

Bytes parse_bytes(std::string_view text, const std::string& place) {
  constexpr std::string_view example = "128 MiB";
  const double size = scaled(read_number_and_unit(text, place, example),
                             {{"", 1},
                              {"b", 1},
                              {"bytes", 1},
                              {"k", ki},
                              {"kib", ki},
                              {"kb", 1e3},
                              {"m", ki * ki},
                              {"mib", ki * ki},
                              {"mb", 1e6},
                              {"g", ki * ki * ki},
                              {"gib", ki * ki * ki},
                              {"gb", 1e9},
                              {"t", ki * ki * ki * ki},
                              {"tib", ki * ki * ki * ki},
                              {"tb", 1e12}},
                             place, example);
  check_at_most(size, 1e15, "1000 TB", text, place);
  return bytes(size);
}

Rate parse_rate(std::string_view text, const std::string& place) {
  constexpr std::string_view example = "64 GB/s' or '400 Gb/s";
  Reading reading = read_number_and_unit(text, place, example);
  if (reading.unit.ends_with("ps") || reading.unit.ends_with("PS")) {
    reading.unit.replace(reading.unit.size() - 2, 2, "/s");
  }
  // Only the case of one letter tells bits from bytes, so an all-lower-case unit could be either.
  const bool says_bit = lower_case(reading.unit).ends_with("bit/s");
  const bool small_b = reading.unit.ends_with("b/s");
  if (small_b && reading.unit == lower_case(reading.unit)) {
    throw InputError(place, fmt::format("{} could mean bits or bytes; write it like '{}'",
                                        in_quotes(text), example));
  }
  if (says_bit) {
    reading.unit.erase(reading.unit.size() - 4, 2);
  }
  const double rate = scaled(reading,
                             {{"b/s", 1},
                              {"kb/s", 1e3},
                              {"mb/s", 1e6},
                              {"gb/s", 1e9},
                              {"tb/s", 1e12},
                              {"kib/s", ki},
                              {"mib/s", ki * ki},
                              {"gib/s", ki * ki * ki},
                              {"tib/s", ki * ki * ki * ki}},
                             place, example) /
                      (says_bit || small_b ? 8 : 1);
  if (rate < 1) {
    throw InputError(place, fmt::format("{} must be at least 1 B/s", in_quotes(text)));
  }
  check_at_most(rate, 1e18, "1e6 TB/s", text, place);
  return Rate(rate);
}

Duration parse_duration(std::string_view text, const std::string& place) {
  constexpr std::string_view example = "1.5 us";
  const Reading reading = read_number_and_unit(text, place, example);
  if (reading.number == 0 && reading.unit.empty()) {
    return {};
  }
  const double time = scaled(
      reading, {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"μs", 1e-6}, {"ms", 1e-3}, {"s", 1}},
      place, example);
  check_at_most(time, 1e6, "1e6 s", text, place);
  return seconds(time);
}

Power parse_power(std::string_view text, const std::string& place) {
  constexpr std::string_view example = "700 W";
  const double power = scaled(read_number_and_unit(text, place, example),
                              {{"", 1}, {"w", 1}, {"kw", 1e3}}, place, example);
  check_at_most(power, 1e9, "1e6 kW", text, place);
  return watts(power);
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
    const int first = ends.size() > 2 || !to_number(ends.front()) || !to_number(ends.back())
                          ? most_gpus
                          : parse_count(ends.front(), place, 0, most_gpus - 1);
    if (first == most_gpus || parse_count(ends.back(), place, 0, most_gpus - 1) < first) {
      throw InputError(place, fmt::format("cannot read the GPU list {}; write it like '0-3' or "
                                          "'0,1,4,5'",
                                          in_quotes(text)));
    }
    const int last = parse_count(ends.back(), place, first, most_gpus - 1);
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
  double figure = in_bytes(size);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (figure < ki) {
      return fmt::format("{:.4g} {}", figure, unit);
    }
    figure /= ki;
  }
  return fmt::format("{:.4g} TiB", figure);
}

std::string to_text(Rate rate) { return fmt::format("{:.1f} GB/s", in_gb_s(rate)); }

std::string to_text(Duration time) {
  if (time < milliseconds(1)) {
    return fmt::format("{:.2f} us", in_us(time));
  }
  return time < seconds(1) ? fmt::format("{:.2f} ms", in_ms(time))
                           : fmt::format("{:.2f} s", in_seconds(time));
}

}  // namespace fabricast
