#include "tools/render/score_report.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

std::string signed_percent(double share) { return fmt::format("{:+.1f}%", share * 100); }

/// Empty without left-out results, or if they did not yield this finding.
std::optional<double> left_out_share(const ScoredTable* left_out, const Finding& finding) {
  if (left_out == nullptr) {
    return std::nullopt;
  }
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

void add_fields(const ScoredTable& table, const ScoredTable* left_out, Value& fields) {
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

std::string machines_text(const ScoredTable& table, const ScoredTable* left_out) {
  std::vector<std::string> header{table.name, "group", "rows", "median error", "p90", "bias"};
  if (left_out != nullptr) {
    header.insert(header.end(), {"left out", "its bias"});
  }
  TextTable text(header);
  for (std::size_t index = 0; index < table.machines.size(); ++index) {
    const MachineScore& score = table.machines[index];
    std::vector<std::string> cells{score.machine.name,          score.machine.group,
                                   std::to_string(score.rows),  percent(score.median_error, 1),
                                   percent(score.p90_error, 1), signed_percent(score.bias)};
    if (left_out != nullptr) {
      const MachineScore& unseen = left_out->machines[index];
      cells.insert(cells.end(), {percent(unseen.median_error, 1), signed_percent(unseen.bias)});
    }
    text.add_row(cells);
  }
  return text.render();
}

std::string summary_line(const std::string& about, double share, std::optional<double> left_out) {
  return fmt::format("  {}: {}{}\n", about, percent(share, 1),
                     left_out ? ", left out " + percent(*left_out, 1) : "");
}

std::string details_text(const RowOutcome& outcome) {
  std::vector<std::string> texts;
  if (outcome.details.is(Value::Kind::table)) {
    for (const auto& [key, value] : outcome.details.entries()) {
      if (value.is(Value::Kind::text)) {
        texts.push_back(value.as_text());
      }
    }
  }
  return join(texts, " ");
}

}  // namespace

Value score_fields(const std::vector<ScoredTable>& tables,
                   const std::vector<ScoredTable>& left_out) {
  Value fields = Value::table(
      {{"results", Value::list()}, {"groups", Value::list()}, {"findings", Value::list()}});
  Value folders = Value::list();
  for (std::size_t index = 0; index < tables.size(); ++index) {
    const ScoredTable* unseen = left_out.empty() ? nullptr : &left_out[index];
    add_fields(tables[index], unseen, fields);
    add_folder_fields(tables[index], unseen, folders);
  }
  if (!folders.items().empty()) {
    fields.append("folders", std::move(folders));
  }
  return fields;
}

std::string score_text(const ScoredTable& table, const ScoredTable* left_out) {
  std::string text = machines_text(table, left_out);
  for (std::size_t index = 0; index < table.groups.size(); ++index) {
    const GroupScore& group = table.groups[index];
    text += summary_line(
        fmt::format("Score of the {} group", group.group), group.score,
        left_out != nullptr ? std::optional(left_out->groups[index].score) : std::nullopt);
  }
  for (std::size_t index = 0; index < table.folders.size(); ++index) {
    text += summary_line(
        "Score of " + table.folders[index].folder, table.folders[index].score,
        left_out != nullptr ? std::optional(left_out->folders[index].score) : std::nullopt);
  }
  for (const Finding& finding : table.findings) {
    text += summary_line(finding.about, finding.share, left_out_share(left_out, finding));
  }
  return text;
}

Value row_fields(const std::string& table, const RowResult& result) {
  const auto& [machine, row, outcome, folder] = result;
  Value fields = Value::table({{"table", table}, {"fabric", machine.name}, {"place", row.place}});
  const auto append_all = [&](const Value& others) {
    for (const auto& [key, value] : others.entries()) {
      fields.append(key, value);
    }
  };
  append_all(row.columns);
  fields.append("quantity", row.quantity);
  fields.append("measured", row.figures.front().measured);
  fields.append("predicted", outcome.predicted.empty() ? Value() : outcome.predicted.front());
  fields.append("deviation", deviation_of(result));
  if (outcome.details.is(Value::Kind::table)) {
    append_all(outcome.details);
  }
  if (!outcome.refusal.empty()) {
    fields.append("refusal", outcome.refusal);
  }
  return fields;
}

std::string rows_text(const std::vector<const RowResult*>& results) {
  TextTable text({"line", "machine", "row", "measured", "predicted", "off by", "of", "how"});
  for (const RowResult* result : results) {
    const auto& [machine, row, outcome, folder] = *result;
    const std::optional<double> deviation = deviation_of(*result);
    text.add_row({row.place.substr(row.place.rfind(':') + 1), machine.name, row.label,
                  fmt::format("{:.1f}", row.figures.front().measured),
                  deviation ? fmt::format("{:.1f}", outcome.predicted.front()) : "",
                  deviation ? signed_percent(*deviation) : "", row.quantity,
                  deviation ? details_text(outcome) : "refused"});
  }
  return text.render();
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
