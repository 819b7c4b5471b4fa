#include <fmt/core.h>

#include "api/commands/calibrate.hpp"
#include "api/commands/fit.hpp"
#include "api/commands/validate.hpp"
#include "api/scores.hpp"
#include "base/text.hpp"
#include "tools/render/text_table.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

std::string signed_percent(double share) { return fmt::format("{:+.1f}%", share * 100); }

/// A line for each machine, group and finding of a table, with its left-out figure if there is one.
std::string score_text(const ScoredTable& table, const std::vector<ScoredTable>& left_out = {}) {
  const Value scores = score_fields({table}, left_out);
  std::vector<Column> columns{column(table.name, "fabric"),
                              column("group", "group"),
                              column("rows", "rows"),
                              column("median error", "median_error", "{:.1f}%"),
                              column("p90", "p90_error", "{:.1f}%"),
                              column("bias", "bias", "{:+.1f}%")};
  if (!left_out.empty()) {
    columns.push_back(column("left out", "left_out_median_error", "{:.1f}%"));
    columns.push_back(column("its bias", "left_out_bias", "{:+.1f}%"));
  }
  std::string text = table_of(scores.at("results"), columns);
  const auto add_line = [&](const std::string& about, const Value& entry, const std::string& key) {
    text += fmt::format("  {}: {}{}\n", about, cell_of(entry, key, "{:.1f}%"),
                        cell_of(entry, "left_out_" + key, ", left out {:.1f}%"));
  };
  for (const Value& group : scores.at("groups").items()) {
    add_line(cell_of(group, "group", "Score of the {} group"), group, "score");
  }
  for (std::size_t index = 0; index < table.folders.size(); ++index) {
    add_line("Score of " + table.folders[index].folder, scores.at("folders").items()[index],
             "score");
  }
  for (const Value& finding : scores.at("findings").items()) {
    add_line(finding.at("about").as_text(), finding, "value");
  }
  return text;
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

std::string choices_text(const Value& choices, bool all_rows) {
  constexpr std::size_t first_few = 5;
  const std::vector<Value>& differences = choices.at("differences").items();
  Value shown = Value::list();
  for (std::size_t row = 0; row < differences.size() && (all_rows || row < first_few); ++row) {
    shown.push(differences[row]);
  }
  const auto decision = [](const std::string& heading, const std::string& prefix) {
    return Column{heading, [prefix](const Value& row) {
                    return cell_of(row, prefix + "algorithm") +
                           cell_of(row, prefix + "protocol", " {}") +
                           cell_of(row, prefix + "channels", " on {}");
                  }};
  };
  std::string text =
      table_of(choices.at("groups"),
               {column("choices", "group"), column("rows", "rows"),
                column("same algorithm and protocol", "algorithm_protocol_agreement", "{:.1f}%"),
                column("same channels", "channels_agreement", "{:.1f}%")});
  if (!differences.empty()) {
    text += fmt::format("\nRows that differ: {}\n", differences.size()) +
            table_of(shown, {column("row", "place"), decision("listed", ""),
                             decision("modelled", "modelled_"), column("refusal", "refusal")});
  }
  return text;
}

bool at_a_bound(const FittedParameter& parameter) {
  constexpr double margin = 1.001;
  const ParameterDefinition& definition = definition_of(parameter.key);
  return parameter.value < definition.lowest * margin ||
         parameter.value * margin > definition.highest;
}

std::string parameters_text(const std::vector<CalibratedParameter>& parameters) {
  constexpr double loose = 0.05;
  TextTable table({"parameter", "before", "after", "unit", "uncertainty", ""});
  std::vector<std::string> kept;
  for (const auto& [key, before, after, uncertainty, identified] : parameters) {
    if (identified) {
      table.add_row({key, fmt::format("{:.4g}", before), fmt::format("{:.4g}", after),
                     definition_of(key).unit, percent(uncertainty, 1),
                     uncertainty > loose ? "may stand in for others" : ""});
    } else {
      kept.push_back(key);
    }
  }
  const std::string unidentified =
      "These figures cannot identify " + join(kept, ", ") + ", which keep their values.";
  return (kept.size() < parameters.size() ? "\n" + table.render() : "") +
         (kept.empty() ? "" : "\n" + wrapped(unidentified));
}

}  // namespace

std::string text_of(const ValidateResult& result) {
  std::vector<std::string> sections;
  sections.reserve(result.tables.size());
  for (const ScoredTable& table : result.tables) {
    sections.push_back(fmt::format("{}\n{} of {}.csv:\n{}", score_text(table),
                                   result.request.all_rows ? "The rows" : "The worst rows",
                                   table.name, rows_text(result.listed_rows(table))));
  }
  if (!result.choices.empty()) {
    sections.push_back(choices_text(choice_fields(result.choices), result.request.all_rows));
  }
  return join(sections, "\n\n");
}

std::string text_of(const FitResult& result) {
  TextTable table({"parameter", "start", "fitted", "unit", "uncertainty", "note"});
  for (const FittedParameter& parameter : result.fit.parameters) {
    const ParameterDefinition& definition = definition_of(parameter.key);
    const std::string weak = parameter.identified ? "" : "mostly its prior";
    table.add_row({parameter.key, fmt::format("{:.4g}", definition.value),
                   fmt::format("{:.4g}", parameter.value), definition.unit,
                   percent(parameter.uncertainty), at_a_bound(parameter) ? "at a bound" : weak});
  }
  std::string text = table.render();
  for (std::size_t index = 0; index < result.fit.fitted.size(); ++index) {
    text += "\n" + score_text(result.fit.fitted[index], {result.fit.left_out[index]});
  }
  for (const OutputFile& file : result.files) {
    text += fmt::format("Wrote {}\n", file.path);
  }
  return text;
}

std::string text_of(const CalibrateResult& result) {
  const CalibrationResult& calibration = result.calibration;
  std::vector<CalibrationErrors> kinds = calibration.kinds;
  if (kinds.size() > 1) {
    kinds.push_back(calibration.overall);
  }
  TextTable table({"kind", "figures", "median error before", "after"});
  for (const auto& [kind, figures, before, after] : kinds) {
    table.add_row({kind, std::to_string(figures), percent(before, 1), percent(after, 1)});
  }
  std::string text = table.render() + parameters_text(calibration.parameters);
  if (!calibration.faults.empty()) {
    text += "\n" + wrapped(
                       "This machine looks sick; see the warnings. The file describes it as "
                       "measured, and --calibration takes its parts without its faults.");
  }
  return fmt::format("{}\nWrote {}\n", text, result.request.output);
}

}  // namespace fabricast
