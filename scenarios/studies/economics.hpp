#pragma once

#include <string>

#include "scenarios/studies/sample.hpp"
#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// A file's [economics] table.
struct Economics {
  std::string currency = "USD";
  double lifetime_years = 4;
  /// The share of its lifetime that a system spends serving at the simulated rate.
  double utilisation = 0.6;
  double electricity_per_kwh = 0.15;
  /// Power usage effectiveness: what the building draws for each watt of the system.
  double pue = 1.3;
};

/// From the [economics] of `document`, if it has one.
Economics read_economics(const Value& document);
/// An amount above zero, or with `may_be_free` of zero too.
double read_price(const Value& value, bool may_be_free = false);

/// What it takes to have one system.
struct Ownership {
  /// If `rented`, of each hour of use, electricity included.
  double price = 0;
  /// While serving.
  Power power;
  bool rented = false;
};

/// The file's [cost] power, or else the rated power of the parts and an allowance for the rest.
Power system_power(const FabricSpec& spec);
/// How much less than their ratings the GPUs of a run draw.
Power below_rating(const FabricSpec& spec, const Prediction& run);
inline constexpr Power rest_of_server = watts(500);

/// Per million output tokens.
struct TokenCost {
  double purchase = 0;
  double electricity = 0;
  [[nodiscard]] double total() const { return purchase + electricity; }
};
TokenCost token_cost(const Economics& economics, const Ownership& system, double output_tok_s);

/// The price, or rent, at which a system's tokens cost `cost_per_million`. Negative if its
/// electricity alone costs more.
double price_for_cost(const Economics& economics, Ownership system, double output_tok_s,
                      double cost_per_million);
/// The same with an interval, from `output_tok_s` and its errors against the rival's. Empty if no
/// price is low enough.
std::optional<Figure> break_even_price(const Economics& economics, const Ownership& system,
                                       const Sample& output_tok_s, double cost_per_million);

}  // namespace fabricast
