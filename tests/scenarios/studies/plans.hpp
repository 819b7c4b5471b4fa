#pragma once

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "base/toml.hpp"
#include "scenarios/studies/plan/ranking.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {

inline std::string candidate(const std::string& fabric, double price) {
  return fmt::format("[[candidate]]\nfabric = '{}'\nprice = {:f}\n", fabric, price);
}

inline Plan plan_of(const std::string& text, const std::string& path = "p.toml") {
  return read_plan({path, text, parse_toml(text, path)});
}

inline Ranking ranking_of(const std::string& text) {
  const Plan plan = plan_of(text);
  return rank(plan, search(plan));
}

inline std::string error_in(const std::string& text) {
  return error_of([&] { return ranking_of(text); });
}

inline const Option& option_named(const Ranking& ranking, const std::string& name) {
  const auto found = std::ranges::find(ranking.options, name, &Option::name);
  REQUIRE_MESSAGE(found != ranking.options.end(), name);
  return *found;
}

}  // namespace fabricast::testing
