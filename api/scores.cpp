#include "api/scores.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/fields.hpp"

namespace fabricast {
namespace {

/// Empty if the left-out results did not yield this finding.
std::optional<double> left_out_share(const ScoredTable* left_out, const Finding& finding) {
  const auto found = std::ranges::find(left_out->findings, finding.name, &Finding::name);
  return found == left_out->findings.end() ? std::nullopt : std::optional(found->share);
}

void add_folder_fields(const ScoredTable& table, const ScoredTable* left_out, Value& list) {
  for (std::size_t index = 0; index < table.folders.size(); ++index) {
    const FolderScore& folder = table.folders[index];
    Value entry = Value::table({{"table", table.name},
                                {"folder", folder.folder},
                                {"machines", folder.machines},
                                {"score", folder.score}});
    if (left_out != nullptr) {
      entry.append("left_out_score", left_out->folders[index].score);
    }
    list.push(std::move(entry));
  }
}

void add_scores(const ScoredTable& table, const ScoredTable* left_out, Value& fields) {
  for (std::size_t index = 0; index < table.machines.size(); ++index) {
    const MachineScore& score = table.machines[index];
    Value entry = Value::table({{"table", table.name},
                                {"fabric", score.machine.name},
                                {"group", score.machine.group},
                                {"rows", score.rows},
                                {"refused", score.refused},
                                {"median_error", score.median_error},
                                {"p90_error", score.p90_error},
                                {"bias", score.bias}});
    if (!table.folders.empty()) {
      entry.append("folder", score.folder);
    }
    if (left_out != nullptr) {
      entry.append("left_out_median_error", left_out->machines[index].median_error);
      entry.append("left_out_bias", left_out->machines[index].bias);
    }
    fields.find("results")->push(std::move(entry));
  }
  for (std::size_t index = 0; index < table.groups.size(); ++index) {
    const GroupScore& group = table.groups[index];
    Value entry = Value::table({{"table", table.name},
                                {"group", group.group},
                                {"machines", group.machines},
                                {"score", group.score}});
    if (left_out != nullptr) {
      entry.append("left_out_score", left_out->groups[index].score);
    }
    fields.find("groups")->push(std::move(entry));
  }
  for (const Finding& finding : table.findings) {
    Value entry = Value::table({{"table", table.name},
                                {"name", finding.name},
                                {"about", finding.about},
                                {"value", finding.share}});
    if (left_out != nullptr) {
      entry.append("left_out_value", left_out_share(left_out, finding));
    }
    fields.find("findings")->push(std::move(entry));
  }
}

}  // namespace

Value score_fields(const std::vector<ScoredTable>& tables,
                   const std::vector<ScoredTable>& left_out) {
  Value fields = Value::table(
      {{"results", Value::list()}, {"groups", Value::list()}, {"findings", Value::list()}});
  Value folders = Value::list();
  for (std::size_t index = 0; index < tables.size(); ++index) {
    const ScoredTable* unseen = left_out.empty() ? nullptr : &left_out[index];
    add_scores(tables[index], unseen, fields);
    add_folder_fields(tables[index], unseen, folders);
  }
  if (!folders.items().empty()) {
    fields.append("folders", std::move(folders));
  }
  return fields;
}

Value row_fields(const std::string& table, const RowResult& result) {
  const auto& [machine, row, outcome, folder] = result;
  Value fields = Value::table({{"table", table}, {"fabric", machine.name}, {"place", row.place}});
  add_fields(fields, row.columns);
  fields.append("quantity", row.quantity);
  fields.append("measured", row.figures.front().measured);
  fields.append("predicted", outcome.predicted.empty() ? Value() : outcome.predicted.front());
  fields.append("deviation", deviation_of(result));
  if (outcome.details.is(Value::Kind::table)) {
    add_fields(fields, outcome.details);
  }
  if (!outcome.refusal.empty()) {
    fields.append("refusal", outcome.refusal);
  }
  return fields;
}

void warn_of_refusals(const ScoredTable& table, Warnings& warnings) {
  constexpr std::size_t most_reasons = 10;
  struct Reason {
    const RowResult* first = nullptr;
    int rows = 0;
  };
  std::vector<Reason> reasons;
  int unlisted = 0;
  for (const RowResult& result : table.rows) {
    if (deviation_of(result)) {
      continue;
    }
    const auto known = std::ranges::find_if(reasons, [&](const Reason& reason) {
      return reason.first->outcome.refusal == result.outcome.refusal;
    });
    if (known != reasons.end()) {
      ++known->rows;
    } else if (reasons.size() < most_reasons) {
      reasons.push_back({&result, 1});
    } else {
      ++unlisted;
    }
  }
  for (const auto& [first, rows] : reasons) {
    warnings.add(fmt::format("{}{}: refused, which counts as 100%: {}", first->row.place,
                             rows > 1 ? fmt::format(" and {} more", rows - 1) : "",
                             first->outcome.refusal));
  }
  if (unlisted > 0) {
    warnings.add(fmt::format("{} more rows of {} were refused; --rows --format csv says why",
                             unlisted, table.name));
  }
}

}  // namespace fabricast
