#include "calibrate/measurements/catalog_fit.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/measurements/folder.hpp"

namespace fabricast {
namespace {

bool holds(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names, [&](const std::string& own) { return same_name(own, name); });
}

std::vector<std::string> groups_to_fit(const CatalogFitRequest& request) {
  const std::vector<std::string> present = tables_in(request.folders);
  for (const std::string& group : request.groups) {
    index_of_name("parameter group", group, parameter_groups(), "--group");
  }
  std::vector<std::string> groups;
  for (const std::string& group : parameter_groups()) {
    const bool measured = std::ranges::any_of(
        table_names(group), [&](const std::string& table) { return holds(present, table); });
    if (!measured && holds(request.groups, group)) {
      throw InputError(join(request.folders, ", "),
                       fmt::format("fitting the group {} needs {}.csv", group,
                                   join(table_names(group), ".csv or ")));
    }
    if (measured && (request.groups.empty() || holds(request.groups, group))) {
      groups.push_back(group);
    }
  }
  return groups;
}

bool fits_any_of(const std::vector<std::string>& groups, const std::string& table) {
  return std::ranges::any_of(
      groups, [&](const std::string& group) { return holds(table_names(group), table); });
}

Fit fit_stage(const std::vector<Table>& tables, const std::vector<std::string>& groups,
              const Parameters& start, const CatalogFitRequest& request) {
  std::vector<Experiment> experiments;
  for (const Table& table : tables) {
    if (fits_any_of(groups, table.name)) {
      const std::size_t rows = request.rows_per_machine.value_or(table.rows_worth_fitting);
      std::ranges::move(experiments_of(table, rows), std::back_inserter(experiments));
    }
  }
  return fit_parameters(experiments, start, hierarchical_priors({groups.begin(), groups.end()}),
                        request.options);
}

Parameters catalog_without(const std::vector<std::string>& groups) {
  Parameters parameters;
  for (const auto& [key, estimate] : Parameters::catalog().estimates()) {
    if (!holds(groups, definition_of(key).group)) {
      parameters.set(key, estimate);
    }
  }
  return parameters;
}

/// By the server that was left out.
std::map<std::string, Parameters> left_out_fits(const Fit& fit, const std::vector<Table>& tables) {
  std::map<std::string, std::set<std::string>> servers;
  for (const Table& table : tables) {
    for (const Setup& setup : table.setups) {
      servers[setup.machine.server].insert(setup.machine.name);
    }
  }
  std::map<std::string, Parameters> fits;
  for (const auto& [server, machines] : servers) {
    fits.emplace(server, refit_without(fit, machines));
  }
  return fits;
}

/// Sizes the error bars of `fitted` by all left-out rows, and those of each left-out fit by the
/// other servers' rows alone. Returns the former.
Estimates size_error_bars(const Table& table, const std::vector<RowResult>& left_out_rows,
                          Parameters& fitted, std::map<std::string, Parameters>& left_out) {
  for (auto& fit : left_out) {
    std::vector<RowResult> others = left_out_rows;
    std::erase_if(others, [&](const RowResult& row) { return row.machine.server == fit.first; });
    if (others.size() < left_out_rows.size()) {
      fit.second.set(table.size_errors(others));
    }
  }
  Estimates sizes = table.size_errors(left_out_rows);
  fitted.set(sizes);
  return sizes;
}

}  // namespace

CatalogFit fit_catalog(const CatalogFitRequest& request) {
  CatalogFit result{.groups = groups_to_fit(request)};
  std::vector<std::string> names = tables_in(request.folders);
  std::erase_if(names, [&](const std::string& name) { return !fits_any_of(result.groups, name); });
  const std::vector<Table> tables =
      read_measurements({.folders = request.folders, .tables = names});
  result.warnings.add(tables.back().warnings);

  Parameters start = request.warm ? Parameters::catalog() : catalog_without(result.groups);
  for (std::size_t stage = 0; !request.warm && stage + 1 < result.groups.size(); ++stage) {
    start = fit_stage(tables, {result.groups[stage]}, start, request).parameters;
  }
  Fit fit = fit_stage(tables, result.groups, start, request);
  std::ranges::copy_if(fit.fitted, std::back_inserter(result.parameters), &FittedParameter::seen);

  std::map<std::string, Parameters> left_out = left_out_fits(fit, tables);
  const auto with_all = [&](const Machine&) -> const Parameters& { return fit.parameters; };
  const auto without_own = [&](const Machine& machine) -> const Parameters& {
    return left_out.at(machine.server);
  };
  for (const Table& table : tables) {
    if (table.size_errors) {
      const std::vector<RowResult> rows = simulate(table, without_own, request.options.workers);
      for (const auto& [key, size] : size_error_bars(table, rows, fit.parameters, left_out)) {
        result.parameters.push_back(
            {.key = key, .value = size.value, .seen = true, .identified = true});
      }
    }
    result.fitted.push_back(score(table, simulate(table, with_all, request.options.workers)));
    result.left_out.push_back(score(table, simulate(table, without_own, request.options.workers)));
  }
  if (!fit.converged && request.options.rounds > 0) {
    result.warnings.add("the fit was still improving when its rounds ran out; raise --rounds");
  }
  if (result.groups.back() == parameter_groups().back() && result.groups != parameter_groups()) {
    result.warnings.add(
        "the other groups kept the catalog's values, which may have seen these machines; only a "
        "fit of all groups leaves a machine out wholly");
  }
  return result;
}

std::string fitted_file(const CatalogFit& fit, const std::string& group) {
  std::string text =
      "# Written by `fabricast fit`. The keys are defined in parameters.toml.\n"
      "# An uncertainty is the standard deviation of the value's logarithm.\n";
  for (const FittedParameter& parameter : fit.parameters) {
    if (definition_of(parameter.key).group == group) {
      text += fmt::format("\"{}\" = {{ value = {:.4g}, uncertainty = {:.2g} }}\n", parameter.key,
                          parameter.value, parameter.uncertainty);
    }
  }
  return text;
}

}  // namespace fabricast
