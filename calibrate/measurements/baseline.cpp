#include "calibrate/measurements/baseline.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

/// A twentieth of a percentage point, for what rounding differs between compilers.
constexpr double tolerance = 0.0005;

std::vector<BaselineScore> from_json(const Value& document) {
  if (document.at("format").as_number() > 1) {
    document.at("format").fail("a newer fabricast wrote this baseline; upgrade, or write it again");
  }
  std::vector<BaselineScore> scores;
  for (const Value& group : document.at("groups").items()) {
    scores.push_back(
        {group.at("table").as_text(), group.at("group").as_text(), group.at("score").as_number()});
  }
  return scores;
}

std::vector<BaselineScore> from_csv(std::string_view text, const std::string& path) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> medians;
  for (CsvReader csv(text, path, {"table", "group", "median_error"}); csv.next_row();) {
    medians[{lower_case(csv.text(csv.column("table"))), lower_case(csv.text(csv.column("group")))}]
        .push_back(csv.number(csv.column("median_error")));
  }
  std::vector<BaselineScore> scores;
  scores.reserve(medians.size());
  for (const auto& [names, errors] : medians) {
    scores.push_back({names.first, names.second, mean(errors)});
  }
  return scores;
}

}  // namespace

std::vector<BaselineScore> read_baseline(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<BaselineScore> scores =
      trim(text).starts_with('{') ? from_json(parse_json(text, path)) : from_csv(text, path);
  if (scores.empty()) {
    throw InputError(path, "no scores here; write a baseline with 'validate DIR --format csv'");
  }
  return scores;
}

std::vector<std::string> regressions(const std::vector<ScoredTable>& tables,
                                     const std::vector<BaselineScore>& baseline) {
  std::vector<std::string> found;
  for (const BaselineScore& before : baseline) {
    const auto table = std::ranges::find(tables, before.table, &ScoredTable::name);
    if (table == tables.end()) {
      continue;
    }
    const auto now = std::ranges::find(table->groups, before.group, &GroupScore::group);
    if (now == table->groups.end()) {
      found.push_back(fmt::format("{} has no {} group any more", before.table, before.group));
    } else if (now->score > before.score + tolerance) {
      found.push_back(fmt::format("the {} group of {} went from {:.2f}% to {:.2f}%", before.group,
                                  before.table, before.score * 100, now->score * 100));
    }
  }
  return found;
}

}  // namespace fabricast
