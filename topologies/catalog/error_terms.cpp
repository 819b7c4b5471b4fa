#include "topologies/catalog/error_terms.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace fabricast {

double deviation_of(const ErrorTerms& terms) {
  double variance = 0;
  for (const auto& [source, term] : terms) {
    variance += term * term;
  }
  return std::sqrt(variance);
}

Interval interval_around(double value, const ErrorTerms& terms) {
  const double factor = std::exp(eighty_percent * deviation_of(terms));
  return {.low = value / factor, .high = value * factor};
}

ErrorTerms terms_of_ratio(const ErrorTerms& a, const ErrorTerms& b) {
  ErrorTerms ratio = a;
  for (const auto& [source, term] : b) {
    ratio[source] -= term;
  }
  return ratio;
}

double chance_above_one(double ratio, const ErrorTerms& terms) {
  const double deviation = std::max(deviation_of(terms), 1e-12);
  return std::erfc(-std::log(ratio) / deviation / std::numbers::sqrt2) / 2;
}

void ErrorSources::add(const ErrorSource& source, double term) {
  if (term > 0) {
    fixed[source] += term;
  }
}

void ErrorSources::add(const ErrorSource& source, double weight, const std::string& size_key,
                       const Parameters& parameters) {
  if (weight > 0) {
    Sized& group = sized[size_key];
    group.size = parameters.estimate(size_key).value;
    group.weights[source] += weight;
  }
}

void ErrorSources::scale(double factor) {
  for (auto& [source, term] : fixed) {
    term *= factor;
  }
  for (auto& [key, group] : sized) {
    for (auto& [source, weight] : group.weights) {
      weight *= factor;
    }
  }
}

ErrorTerms ErrorSources::terms() const {
  ErrorTerms all = fixed;
  for (const auto& [key, group] : sized) {
    for (const auto& [source, weight] : group.weights) {
      all[source] += group.size * weight;
    }
  }
  return all;
}

}  // namespace fabricast
