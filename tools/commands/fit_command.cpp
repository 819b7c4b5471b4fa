#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/catalog_fit.hpp"
#include "calibrate/measurements/folder.hpp"
#include "tools/cli/command.hpp"
#include "tools/render/score_report.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

bool at_a_bound(const FittedParameter& parameter) {
  constexpr double margin = 1.001;
  const ParameterDefinition& definition = definition_of(parameter.key);
  return parameter.value < definition.lowest * margin ||
         parameter.value * margin > definition.highest;
}

void add_parameters(const CatalogFit& fit, Output& output) {
  Value list = Value::list();
  TextTable text({"parameter", "start", "fitted", "unit", "uncertainty", "note"});
  for (const FittedParameter& parameter : fit.parameters) {
    const ParameterDefinition& definition = definition_of(parameter.key);
    list.push(Value::table({{"name", parameter.key},
                            {"value", parameter.value},
                            {"unit", definition.unit},
                            {"uncertainty", parameter.uncertainty},
                            {"identified", parameter.identified}}));
    const std::string weak = parameter.identified ? "" : "mostly its prior";
    text.add_row({parameter.key, fmt::format("{:.4g}", definition.value),
                  fmt::format("{:.4g}", parameter.value), definition.unit,
                  percent(parameter.uncertainty), at_a_bound(parameter) ? "at a bound" : weak});
  }
  output.fields.append("parameters", list);
  output.text += text.render();
}

Output report(const CatalogFit& fit, bool with_rows) {
  Output output{.fields = score_fields(fit.fitted, fit.left_out), .warnings = fit.warnings};
  add_parameters(fit, output);
  Value rows = Value::list();
  for (std::size_t index = 0; index < fit.fitted.size(); ++index) {
    const ScoredTable& table = fit.fitted[index];
    output.text.append("\n").append(score_text(table, &fit.left_out[index]));
    warn_of_refusals(table, output.warnings);
    for (std::size_t row = 0; with_rows && row < table.rows.size(); ++row) {
      Value fields = row_fields(table.name, table.rows[row]);
      fields.append("left_out_deviation", deviation_of(fit.left_out[index].rows[row]));
      rows.push(fields);
    }
  }
  if (with_rows) {
    output.fields.append("rows", rows);
    output.csv_rows = rows;
  }
  return output;
}

Output run(const Arguments& arguments) {
  CatalogFitRequest request{.folders = arguments.all("DIR"),
                            .groups = arguments.all("--group"),
                            .warm = arguments.has("--warm"),
                            .rows_per_machine = arguments.count("--rows-per-machine", 5, 1'000'000),
                            .options = {.workers = arguments.workers()}};
  request.options.rounds = arguments.count("--rounds", 0, 1000).value_or(request.options.rounds);
  const CatalogFit fit = fit_catalog(request);
  Output output = report(fit, arguments.has("--rows"));
  if (arguments.has("--output")) {
    make_folder(arguments.text("--output"));
    for (const std::string& group : fit.groups) {
      const std::string path = fmt::format("{}/{}.toml", arguments.text("--output"), group);
      write_file_atomically(path, fitted_file(fit, group));
      output.text += fmt::format("Wrote {}\n", path);
    }
  }
  return output;
}

}  // namespace

Command fit_command() {
  return {.name = "fit",
          .summary = "Refit the catalog's parameters, and score each machine left out",
          .examples = {"fabricast fit examples/measurements --group collectives --warm --rounds 1 "
                       "-o fitted"},
          .flags = {{.name = "DIR",
                     .value = "DIR",
                     .help = "Folders of measurements, as for validate",
                     .required = true,
                     .repeatable = true},
                    {.name = "--group",
                     .value = "GROUP",
                     .help = "Fit only these parameters (" + join(parameter_groups(), ", ") +
                             "); repeatable",
                     .repeatable = true},
                    {"-o,--output", "FOLDER", "Write each group's values here, as GROUP.toml"},
                    {"--warm", "", "Start from the catalog's fitted values"},
                    {"--rounds", "N", "Take new slopes at most this often (default: 10)"},
                    {"--rows-per-machine", "N", "Thin each table to about this many for the fit"},
                    {"--rows", "", "Add every row's fitted and left-out figure to JSON or CSV"},
                    threads_flag()},
          .run = run};
}

}  // namespace fabricast
