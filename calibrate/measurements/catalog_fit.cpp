#include "calibrate/measurements/catalog_fit.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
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

/// `thinning` is the rows for each machine, or empty for each table's own limit.
std::vector<Experiment> experiments_for(const std::vector<Table>& tables,
                                        const std::vector<std::string>& groups,
                                        const CatalogFitRequest& request,
                                        std::optional<int> thinning) {
  std::vector<Experiment> experiments;
  for (const Table& table : tables) {
    if (fits_any_of(groups, table.name)) {
      std::ranges::move(experiments_of(table, thinning.value_or(table.rows_worth_fitting)),
                        std::back_inserter(experiments));
    }
  }
  std::erase_if(experiments,
                [&](const Experiment& one) { return holds(request.score_only, one.machine); });
  return experiments;
}

void check_score_only(const CatalogFitRequest& request, const std::vector<Table>& tables) {
  std::set<std::string> machines;
  for (const Table& table : tables) {
    for (const Setup& setup : table.setups) {
      machines.insert(setup.machine.name);
    }
  }
  const std::vector<std::string> names(machines.begin(), machines.end());
  for (const std::string& name : request.score_only) {
    machines.erase(names.at(index_of_name("machine", name, names, "--score-only")));
  }
  if (machines.empty() && !request.score_only.empty()) {
    throw InputError("--score-only", "no machine is left to fit");
  }
}

/// The robust loss has several minima. So a first phase minimises a convex one, which leads to one
/// place from any start, and the second goes on from there with every row.
Fit fit_stage(const std::vector<Table>& tables, const std::vector<std::string>& groups,
              Parameters start, const CatalogFitRequest& request) {
  const Priors priors = hierarchical_priors({groups.begin(), groups.end()});
  FitOptions options = request.options;
  options.worthwhile_gain = 0.5;
  if (options.rounds > 0) {
    FitOptions first = options;
    first.convex = true;
    const std::vector<Experiment> thinned =
        experiments_for(tables, groups, request, request.rows_per_machine);
    start = fit_parameters(thinned, start, priors, first).parameters;
  }
  options.tries_each_unknown = true;
  return fit_parameters(experiments_for(tables, groups, request, std::numeric_limits<int>::max()),
                        start, priors, options);
}

/// Collectives are fitted to their own tables alone, so that they do not make up for the errors
/// of a workload's model. Kernels and serving are fitted together, and training on top of them all.
std::vector<std::vector<std::string>> stages_of(const std::vector<std::string>& groups) {
  std::vector<std::vector<std::string>> stages;
  for (const std::string& group : groups) {
    if (group != "serving" || !holds(groups, "kernels")) {
      stages.emplace_back();
    }
    stages.back().push_back(group);
  }
  return stages;
}

/// Whether a workload is fitted on top of groups that are not.
bool rests_on_catalog(const std::vector<std::string>& groups) {
  const auto fitted = [&](const std::string& group) { return holds(groups, group); };
  return (fitted("serving") || fitted("training")) &&
         !(fitted("collectives") && fitted("kernels") && fitted("serving"));
}

Parameters start_of(const std::vector<std::string>& groups, bool warm) {
  Parameters parameters;
  for (const auto& [key, estimate] : Parameters::catalog().estimates()) {
    const ParameterDefinition& definition = definition_of(key);
    const bool fitted_again = key == definition.name || !definition.pooled;
    if (!holds(groups, definition.group) || (warm && fitted_again)) {
      parameters.set(key, estimate);
    }
  }
  return parameters;
}

/// By the server that was left out.
std::map<std::string, Parameters> left_out_fits(const std::vector<Fit>& stages,
                                                const std::vector<Table>& tables) {
  std::map<std::string, std::set<std::string>> servers;
  for (const Table& table : tables) {
    for (const Setup& setup : table.setups) {
      servers[setup.machine.server].insert(setup.machine.name);
    }
  }
  std::map<std::string, Parameters> fits;
  for (const auto& [server, machines] : servers) {
    Parameters& parameters = fits[server] = stages.back().parameters;
    for (const Fit& stage : stages) {
      parameters = refit_without(stage, machines, std::move(parameters));
    }
  }
  return fits;
}

/// Sizes the error bars of `fitted` by all left-out rows, and those of each left-out fit by the
/// other servers' rows alone. Returns the former.
Estimates size_error_bars(const Table& table, const std::vector<RowResult>& left_out_rows,
                          Parameters& fitted, std::map<std::string, Parameters>& left_out) {
  Estimates sizes = table.size_errors(left_out_rows);
  fitted.set(sizes);
  for (auto& fit : left_out) {
    std::vector<RowResult> others = left_out_rows;
    std::erase_if(others, [&](const RowResult& row) { return row.machine.server == fit.first; });
    fit.second.set(others.size() < left_out_rows.size() ? table.size_errors(others) : sizes);
  }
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
  check_score_only(request, tables);

  Parameters fitted = start_of(result.groups, request.warm);
  std::vector<Fit> stages;
  for (const std::vector<std::string>& groups : stages_of(result.groups)) {
    const Fit& fit = stages.emplace_back(fit_stage(tables, groups, fitted, request));
    fitted = fit.parameters;
    std::ranges::copy_if(fit.fitted, std::back_inserter(result.parameters), &FittedParameter::seen);
  }

  std::map<std::string, Parameters> left_out = left_out_fits(stages, tables);
  const auto with_all = [&](const Machine&) -> const Parameters& { return fitted; };
  const auto without_own = [&](const Machine& machine) -> const Parameters& {
    return left_out.at(machine.server);
  };
  for (const Table& table : tables) {
    if (table.size_errors) {
      const std::vector<RowResult> rows = simulate(table, without_own, request.options.workers);
      for (const auto& [key, size] : size_error_bars(table, rows, fitted, left_out)) {
        result.parameters.push_back(
            {.key = key, .value = size.value, .seen = true, .identified = true});
      }
    }
    result.fitted.push_back(score(table, simulate(table, with_all, request.options.workers)));
    result.left_out.push_back(score(table, simulate(table, without_own, request.options.workers)));
  }
  if (!std::ranges::all_of(stages, &Fit::converged) && request.options.rounds > 0) {
    result.warnings.add("the fit was still improving when its rounds ran out; raise --rounds");
  }
  if (rests_on_catalog(result.groups)) {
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
