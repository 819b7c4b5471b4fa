#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/names.hpp"
#include "base/value.hpp"

// Parameters are the figures that no datasheet gives: efficiencies, delays, software overheads.
// Each is positive and belongs to a kind of part or software. Its key is "name" for the value
// pooled over that kind, or "name.member" for one GPU architecture, CPU family, switch or engine.
// A member without an estimate of its own follows the pooled value.
namespace fabricast {

/// One table of a GROUP/parameters.toml. Uncertainties are standard deviations of the
/// logarithm, so 0.1 is about 10%.
struct ParameterDefinition {
  std::string name;
  /// The file's name, which says what measurements fit it: collectives, kernels or serving.
  std::string group;
  std::string about;
  std::string unit;
  /// The pooled value before any fit.
  double value = 0;
  /// The physical range.
  double lowest = 0;
  double highest = 0;
  /// Of the pooled value before any fit. Zero keeps it out of every fit.
  double uncertainty = 0;
  /// How far members differ from the pooled value. Zero if they all share it.
  double spread = 0;
  /// Whether the public measurements are too few to tell its members apart, so that the catalog
  /// holds one value for all. A calibration still fits its own member.
  bool pooled = false;
};

const std::vector<ParameterDefinition>& parameter_definitions();
/// For "name" or "name.member". Throws an InputError at `place` for an unknown name.
const ParameterDefinition& definition_of(std::string_view key, const std::string& place = "");

enum class Basis { assumed, pooled, fitted, calibrated };
inline constexpr EnumNames<Basis, 4> basis_names{"basis",
                                                 {"assumed", "pooled", "fitted", "calibrated"}};

struct Estimate {
  double value = 0;
  double uncertainty = 0;
  Basis basis = Basis::assumed;
  friend bool operator==(const Estimate&, const Estimate&) = default;
};
using Estimates = std::map<std::string, Estimate, std::less<>>;

/// Reads a table of `"key" = { value, uncertainty }` or `"key" = value`, checking the ranges.
Estimates read_estimates(const Value& table, Basis basis);

/// The keys that a computation read, which are the only ones that can move its result.
class ParameterLog {
 public:
  void note(std::string key);
  [[nodiscard]] std::set<std::string> keys() const;
  void clear();

 private:
  mutable std::mutex mutex_;
  std::set<std::string> keys_;
};

class Parameters {
 public:
  /// The definitions' starting values alone.
  Parameters() = default;
  /// With the fitted values of every GROUP/fitted.toml.
  static const Parameters& catalog();

  /// In the definition's unit. This searches a map, so read once and keep the figure.
  [[nodiscard]] double get(std::string_view name, std::string_view member = {}) const;
  [[nodiscard]] Estimate estimate(std::string_view key) const;

  /// Clamps the value to the parameter's range.
  void set(const std::string& key, Estimate estimate);
  void set(const Estimates& estimates);
  /// Back to the pooled or starting value.
  void erase(const std::string& key);
  /// Only the keys that were set.
  [[nodiscard]] const Estimates& estimates() const;

  /// Has `get` note each key in `log`, here and in copies of this object.
  void record_reads(std::shared_ptr<ParameterLog> log) { log_ = std::move(log); }

 private:
  Estimates& own_estimates();

  /// Absent while they are the catalog's, which are read on first use and copied on first change.
  std::optional<Estimates> estimates_ = Estimates();
  std::shared_ptr<ParameterLog> log_;
};

}  // namespace fabricast
