#pragma once

#include <map>
#include <string>
#include <utility>

#include "topologies/catalog/parameters.hpp"

// A possible world is one draw of every source of error, each an independent standard normal. A
// prediction keeps its slope along each source, so all candidates are judged in the same worlds,
// and the spread of any ratio over those worlds follows from the slopes without sampling.
namespace fabricast {

/// Standard deviations on either side of a normal distribution's central 80%.
inline constexpr double eighty_percent = 1.2815515655446004;

/// An 80% interval.
struct Interval {
  double low = 0;
  double high = 0;
};

/// Two predictions share the sources that have the same name.
struct ErrorSource {
  // NOLINTBEGIN(google-explicit-constructor): most sources are just their name.
  ErrorSource(std::string its_name) : name(std::move(its_name)) {}
  ErrorSource(const char* its_name) : name(its_name) {}
  // NOLINTEND(google-explicit-constructor)

  std::string name;
  /// The key under which a calibration stores what it left of this error, if one can.
  std::string residual_key;
  /// The share of it that calibrating on an all-reduce sweep should leave.
  double left_by_sweep = 1;

  friend bool operator<(const ErrorSource& a, const ErrorSource& b) { return a.name < b.name; }
  friend bool operator==(const ErrorSource& a, const ErrorSource& b) { return a.name == b.name; }
};

/// How far the logarithm of a result moves when each source moves by one standard deviation.
using ErrorTerms = std::map<ErrorSource, double>;

double deviation_of(const ErrorTerms& terms);
Interval interval_around(double value, const ErrorTerms& terms);
/// The terms of a / b, in which shared errors cancel.
ErrorTerms terms_of_ratio(const ErrorTerms& a, const ErrorTerms& b);
/// The chance that a ratio with these terms is really above one.
double chance_above_one(double ratio, const ErrorTerms& terms);

/// A result's errors by the parameter that sizes them, so that a fit can size those anew.
struct ErrorSources {
  struct Sized {
    double size = 0;
    /// For each unit of the size.
    ErrorTerms weights;
  };
  ErrorTerms fixed;
  /// By the parameter's key. No source is in two of them.
  std::map<std::string, Sized> sized;

  /// These two ignore what is not positive.
  void add(const ErrorSource& source, double term);
  void add(const ErrorSource& source, double weight, const std::string& size_key,
           const Parameters& parameters);
  void scale(double factor);
  [[nodiscard]] ErrorTerms terms() const;
};

}  // namespace fabricast
