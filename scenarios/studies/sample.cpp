#include "scenarios/studies/sample.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {
namespace {

/// To three significant digits.
double rounded(double value) { return *to_number(fmt::format("{:.3g}", value)); }

template <class Order>
Figure first_in_order(const std::vector<Sample>& samples, Order order) {
  Figure first = samples.front().figure();
  for (const Sample& sample : samples) {
    const auto [value, interval] = sample.figure();
    first = {std::min(first.value, value, order),
             {std::min(first.interval.low, interval.low, order),
              std::min(first.interval.high, interval.high, order)}};
  }
  return first;
}

}  // namespace

Figure Sample::figure() const {
  const Interval around = interval_around(size, terms);
  return {size - offset, {around.low - offset, around.high - offset}};
}

Sample ratio_of(const Sample& a, const Sample& b) {
  return {a.size / b.size, terms_of_ratio(a.terms, b.terms)};
}

Sample gain_of(const Sample& a, const Sample& b) {
  Sample gain = ratio_of(a, b);
  gain.offset = 1;
  return gain;
}

Sample difference_of(const Sample& a, const Sample& b) {
  return {a.size, terms_of_ratio(a.terms, b.terms), a.offset + b.size - b.offset};
}

Sample mean_of(const std::vector<Sample>& samples) {
  const double weight = 1.0 / static_cast<double>(samples.size());
  Sample mean{.size = 1, .offset = samples.front().offset};
  for (const Sample& sample : samples) {
    mean.size *= std::pow(sample.size, weight);
    for (const auto& [source, term] : sample.terms) {
      mean.terms[source] += term * weight;
    }
  }
  return mean;
}

Figure least_of(const std::vector<Sample>& samples) {
  return first_in_order(samples, std::less<>());
}

Figure greatest_of(const std::vector<Sample>& samples) {
  return first_in_order(samples, std::greater<>());
}

std::string figure_text(double value) {
  const double size = std::abs(value);
  if (size < 1e-9) {
    return "0";
  }
  if (size < 999.5) {
    const int decimals = 2 - static_cast<int>(std::floor(std::log10(rounded(size))));
    return fmt::format("{:.{}f}", value, decimals);
  }
  std::string digits = fmt::format("{:.0f}", size);
  for (std::size_t end = digits.size(); end > 3; end -= 3) {
    digits.insert(end - 3, ",");
  }
  return value < 0 ? "-" + digits : digits;
}

std::string estimate_text(double value) { return figure_text(rounded(value)); }

}  // namespace fabricast
