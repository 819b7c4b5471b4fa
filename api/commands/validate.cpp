#include "api/commands/validate.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/flags.hpp"
#include "api/scores.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/baseline.hpp"

namespace fabricast {
namespace {

constexpr std::size_t worst_rows_shown = 5;

ValidateRequest read_request(const Arguments& arguments) {
  if (arguments.has("--baseline") && arguments.has("--fabric")) {
    throw InputError("--baseline", "a baseline holds whole groups' scores; leave out --fabric");
  }
  return {.source = {.folders = arguments.all("DIR"),
                     .tables = arguments.all("--table"),
                     .machines = arguments.all("--fabric"),
                     .common = fabric_source(arguments)},
          .baseline_file = arguments.text("--baseline"),
          .all_rows = arguments.has("--rows"),
          .workers = arguments.workers()};
}

}  // namespace

ValidateResult::ValidateResult(ValidateRequest given) : request(std::move(given)) {
  const std::optional<std::string>& file = request.baseline_file;
  const auto baseline = file ? read_baseline(*file) : std::vector<BaselineScore>();
  const auto catalog = [](const Machine&) -> const Parameters& { return Parameters::catalog(); };
  MeasurementSource source = request.source;
  choices = replay_choices(source, request.workers);
  std::size_t scored = choices.size();
  for (const Table& table :
       source.folders.empty() ? std::vector<Table>() : read_measurements(source)) {
    tables.push_back(score(table, simulate(table, catalog, request.workers)));
    warnings.add(table.warnings);
    warn_of_refusals(tables.back(), warnings);
    scored += tables.back().rows.size();
  }
  repeatable = scored <= 500;
  if (const auto worse = regressions(tables, baseline); !worse.empty()) {
    failure = fmt::format("worse than {}: {}", *file, join(worse, "; "));
  }
}

std::vector<const RowResult*> ValidateResult::listed_rows(const ScoredTable& table) const {
  std::vector<const RowResult*> listed(table.rows.size());
  std::ranges::transform(table.rows, listed.begin(), [](const RowResult& row) { return &row; });
  if (!request.all_rows) {
    std::ranges::sort(listed, {}, [](const RowResult* row) {
      return std::pair(-error_of(*row), row->row.index);
    });
    listed.resize(std::min(listed.size(), worst_rows_shown));
  }
  return listed;
}

Value ValidateResult::fields() const {
  Value all = score_fields(tables);
  Value& listed = all.set(request.all_rows ? "rows" : "worst_rows", Value::list());
  for (const ScoredTable& table : tables) {
    for (const RowResult* row : listed_rows(table)) {
      listed.push(row_fields(table.name, *row));
    }
  }
  if (!choices.empty()) {
    all.set("choices", choice_fields(choices));
  }
  return all;
}

Value ValidateResult::rows() const {
  return tables.empty() ? choice_fields(choices).at(request.all_rows ? "differences" : "groups")
                        : fields().at(request.all_rows ? "rows" : "results");
}

Command validate_command() {
  return {
      .name = "validate",
      .summary = "Score the model against a folder of measurements",
      .examples = {"fabricast validate examples/measurements",
                   "fabricast validate examples/measurements --rows --format csv",
                   "fabricast validate examples/measurements --table collectives --plots plots"},
      .flags = with_fabric_overrides(
          {{"DIR", "DIR", "Folders with fabrics/NAME.toml and tables such as collectives.csv", true,
            true},
           {.name = "--table",
            .value = "NAME",
            .help = "Only this table (" + join(table_names(), ", ") + ", choices); repeatable",
            .repeatable = true},
           {.name = "--fabric",
            .value = "NAME",
            .help = "Only this machine; repeatable",
            .repeatable = true},
           {"--rows", "", "List every row, not just the worst; as CSV, in place of the scores"},
           {"--baseline", "FILE", "Fail if a group scores worse than in this earlier JSON or CSV"},
           {.name = "--plots",
            .value = "DIR",
            .help = "Draw measured and simulated figures as SVG files in this folder",
            .writes = Writes::folder},
           threads_flag()}),
      .unused_tables = {"cost"},
      .run = answer<ValidateResult, read_request>};
}

}  // namespace fabricast
