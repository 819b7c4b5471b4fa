#include "api/commands/fit.hpp"

#include <fmt/core.h>

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "api/scores.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/folder.hpp"

namespace fabricast {
namespace {

FitRequest read_request(const Arguments& arguments) {
  CatalogFitRequest fit{.folders = arguments.all("DIR"),
                        .groups = arguments.all("--group"),
                        .score_only = arguments.all("--score-only"),
                        .warm = arguments.has("--warm"),
                        .rows_per_machine = arguments.count("--rows-per-machine", 5, 1'000'000),
                        .options = {.workers = arguments.workers()}};
  fit.options.rounds = arguments.count("--rounds", 0, 1000).value_or(fit.options.rounds);
  return {fit, arguments.has("--rows"), arguments.text("--output")};
}

Value parameter_fields(const FittedParameter& parameter) {
  return Value::table({{"name", parameter.key},
                       {"value", parameter.value},
                       {"unit", definition_of(parameter.key).unit},
                       {"uncertainty", parameter.uncertainty},
                       {"identified", parameter.identified}});
}

Value fitted_rows(const CatalogFit& fit) {
  Value rows = Value::list();
  for (std::size_t index = 0; index < fit.fitted.size(); ++index) {
    const ScoredTable& table = fit.fitted[index];
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      Value fields = row_fields(table.name, table.rows[row]);
      fields.append("left_out_deviation", deviation_of(fit.left_out[index].rows[row]));
      rows.push(fields);
    }
  }
  return rows;
}

}  // namespace

FitResult::FitResult(FitRequest given) : request(std::move(given)), fit(fit_catalog(request.fit)) {
  warnings = fit.warnings;
  for (const ScoredTable& table : fit.fitted) {
    warn_of_refusals(table, warnings);
  }
  for (const std::string& group : request.output_folder ? fit.groups : std::vector<std::string>()) {
    files.push_back({"--output", fmt::format("{}/{}.toml", *request.output_folder, group),
                     fitted_file(fit, group)});
  }
}

Value FitResult::fields() const {
  Value all = score_fields(fit.fitted, fit.left_out);
  all.append("parameters", list_of(fit.parameters, parameter_fields));
  if (request.with_rows) {
    all.append("rows", fitted_rows(fit));
  }
  return all;
}

Value FitResult::rows() const { return request.with_rows ? fitted_rows(fit) : Result::rows(); }

Command fit_command() {
  return {.name = "fit",
          .summary = "Refit the catalog's parameters, and score each machine left out",
          .examples = {"fabricast fit examples/measurements --group collectives --warm --rounds 1 "
                       "-o fitted"},
          .flags = {{"DIR", "DIR", "Folders of measurements, as for validate", true, true},
                    {.name = "--group",
                     .value = "GROUP",
                     .help = "Fit only these parameters (" + join(parameter_groups(), ", ") +
                             "); repeatable",
                     .repeatable = true},
                    {.name = "--score-only",
                     .value = "MACHINE",
                     .help = "Score this machine, but fit nothing to it; repeatable",
                     .repeatable = true},
                    {.name = "-o,--output",
                     .value = "FOLDER",
                     .help = "Write each group's values here, as GROUP.toml",
                     .writes = Writes::folder},
                    {"--warm", "", "Start from the catalog's fitted values"},
                    {"--rounds", "N", "Take new slopes at most this often (default: 10)"},
                    {"--rows-per-machine", "N",
                     "Thin each table to about this many for the first phase"},
                    {"--rows", "", "Add every row's fitted and left-out figure to JSON or CSV"},
                    threads_flag()},
          .run = answer<FitResult, read_request>};
}

}  // namespace fabricast
