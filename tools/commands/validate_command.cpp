#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/baseline.hpp"
#include "calibrate/measurements/folder.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/render/score_report.hpp"
#include "tools/render/validation_plots.hpp"

namespace fabricast {
namespace {

constexpr std::size_t worst_rows_shown = 5;

/// All rows in the order of the file, or the worst few.
std::vector<const RowResult*> rows_to_list(const ScoredTable& table, bool all) {
  std::vector<const RowResult*> rows(table.rows.size());
  std::ranges::transform(table.rows, rows.begin(), [](const RowResult& row) { return &row; });
  if (!all) {
    std::ranges::sort(
        rows, {}, [](const RowResult* row) { return std::pair(-error_of(*row), row->row.index); });
    rows.resize(std::min(rows.size(), worst_rows_shown));
  }
  return rows;
}

Output report(const std::vector<ScoredTable>& tables, bool all_rows) {
  Output output{.fields = score_fields(tables)};
  Value listed = Value::list();
  std::vector<std::string> sections;
  for (const ScoredTable& table : tables) {
    const std::vector<const RowResult*> rows = rows_to_list(table, all_rows);
    for (const RowResult* row : rows) {
      listed.push(row_fields(table.name, *row));
    }
    sections.push_back(fmt::format("{}\n{} of {}.csv:\n{}", score_text(table),
                                   all_rows ? "The rows" : "The worst rows", table.name,
                                   rows_text(rows)));
    warn_of_refusals(table, output.warnings);
  }
  output.text = join(sections, "\n\n");
  output.fields.append(all_rows ? "rows" : "worst_rows", listed);
  if (all_rows) {
    output.csv_rows = listed;
  }
  return output;
}

void write_plots(const std::vector<ScoredTable>& tables, const std::string& folder) {
  make_folder(folder);
  for (const ScoredTable& table : tables) {
    for (const auto& [name, svg] : validation_plots(table)) {
      write_file_atomically(fmt::format("{}/{}", folder, name), svg);
    }
  }
}

std::vector<BaselineScore> baseline_of(const Arguments& arguments) {
  if (!arguments.has("--baseline")) {
    return {};
  }
  if (arguments.has("--fabric")) {
    throw InputError("--baseline", "a baseline holds whole groups' scores; leave out --fabric");
  }
  return read_baseline(arguments.text("--baseline"));
}

Output run(const Arguments& arguments) {
  const std::vector<BaselineScore> baseline = baseline_of(arguments);
  const auto catalog = [](const Machine&) -> const Parameters& { return Parameters::catalog(); };
  std::vector<ScoredTable> tables;
  for (const Table& table : read_measurements({.folders = arguments.all("DIR"),
                                               .tables = arguments.all("--table"),
                                               .machines = arguments.all("--fabric"),
                                               .common = fabric_source(arguments, "")})) {
    tables.push_back(score(table, simulate(table, catalog, arguments.workers())));
  }
  Output output = report(tables, arguments.has("--rows"));
  if (arguments.has("--plots")) {
    write_plots(tables, arguments.text("--plots"));
  }
  if (const auto worse = regressions(tables, baseline); !worse.empty()) {
    output.failure =
        fmt::format("worse than {}: {}", arguments.text("--baseline"), join(worse, "; "));
  }
  return output;
}

}  // namespace

Command validate_command() {
  return {
      .name = "validate",
      .summary = "Score the model against a folder of measurements",
      .examples = {"fabricast validate examples/measurements",
                   "fabricast validate examples/measurements --rows --format csv",
                   "fabricast validate examples/measurements --table collectives --plots plots"},
      .flags = with_fabric_overrides(
          {{.name = "DIR",
            .value = "DIR",
            .help = "Folders with fabrics/NAME.toml and tables such as collectives.csv",
            .required = true,
            .repeatable = true},
           {.name = "--table",
            .value = "NAME",
            .help = "Only this table (" + join(table_names(), ", ") + "); repeatable",
            .repeatable = true},
           {.name = "--fabric",
            .value = "NAME",
            .help = "Only this machine; repeatable",
            .repeatable = true},
           {"--rows", "", "List every row, not just the worst; as CSV, in place of the scores"},
           {"--baseline", "FILE", "Fail if a group scores worse than in this earlier JSON or CSV"},
           {"--plots", "DIR", "Draw measured and simulated figures as SVG files in this folder"},
           threads_flag()}),
      .run = run};
}

}  // namespace fabricast
