#include "tools/render/validation_plots.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/chart.hpp"

namespace fabricast {
namespace {

using Rows = std::vector<const RowResult*>;

/// `rows` split by `key`, in the order in which the keys first appear.
template <class Key>
std::vector<Rows> split_by(const Rows& rows, Key key) {
  std::vector<Rows> parts;
  std::map<std::string, std::size_t> positions;
  for (const RowResult* result : rows) {
    const std::size_t position = positions.emplace(key(*result), parts.size()).first->second;
    parts.resize(positions.size());
    parts[position].push_back(result);
  }
  return parts;
}

std::string machine_of(const RowResult& result) { return result.machine.name; }

/// The operation, its GPUs, and the values of the row's overrides.
std::string sweep_of(const RowResult& result) {
  const Value& columns = result.row.columns;
  std::vector<std::string> parts{columns.at("op").as_text(), columns.at("gpus").as_text()};
  const std::string overrides = columns.at("set").as_text();
  for (const std::string_view setting : words(overrides)) {
    const std::string_view value = setting.substr(setting.find('=') + 1);
    const bool speaks_for_itself = setting.starts_with("collectives.") && !to_number(value);
    parts.emplace_back(speaks_for_itself ? value : setting.substr(setting.find('.') + 1));
  }
  return join(parts, " ");
}

Chart sweep_chart(const std::string& title, const Rows& sweep) {
  Series measured{.name = "measured", .marks = Marks::markers};
  Series simulated{.name = "simulated", .marks = Marks::line};
  for (const RowResult* result : sweep) {
    const double size = result->row.columns.at("bytes").as_number();
    measured.points.push_back({size, result->row.figures.front().measured});
    if (!result->outcome.predicted.empty()) {
      simulated.points.push_back({size, result->outcome.predicted.front()});
    }
  }
  std::ranges::sort(simulated.points, {}, &ChartPoint::x);
  const auto [smallest, largest] = std::ranges::minmax(measured.points, {}, &ChartPoint::x);
  Axis sizes{.label = "message size", .logarithmic = true, .tick_text = [](double size) {
               return to_text(bytes(size));
             }};
  constexpr int doublings_per_tick = 5;
  for (int power = static_cast<int>(std::log2(smallest.x)) / doublings_per_tick;
       sizes.ticks.empty() || sizes.ticks.back() < largest.x; ++power) {
    sizes.ticks.push_back(std::exp2(power * doublings_per_tick));
  }
  return {.title = title,
          .x = sizes,
          .y = {.label = "time (µs)", .logarithmic = true},
          .series = {measured, simulated}};
}

std::string drawn(const std::vector<Chart>& panels, const std::string& description, double width) {
  const int columns = std::min(static_cast<int>(panels.size()), 3);
  return draw_charts(panels,
                     {.description = description, .columns = columns, .panel_width = width});
}

std::map<std::string, std::string> sweep_plots(const std::string& table, const Rows& rows) {
  std::map<std::string, std::string> plots;
  std::vector<Chart> sheet;
  for (const Rows& machine : split_by(rows, machine_of)) {
    const std::string name = machine_of(*machine.front());
    const std::vector<Rows> sweeps = split_by(machine, sweep_of);
    std::vector<Chart> panels;
    panels.reserve(sweeps.size());
    for (const Rows& sweep : sweeps) {
      panels.push_back(sweep_chart(sweep_of(*sweep.front()), sweep));
    }
    plots[fmt::format("{}-{}.svg", table, name)] =
        drawn(panels, "Measured and simulated times on " + name, 500);
    // On the sheet a machine shows its longest all-reduce, and of those its widest.
    const Rows& shown = *std::ranges::max_element(sweeps, {}, [](const Rows& sweep) {
      const Value& columns = sweep.front()->row.columns;
      return std::tuple(columns.at("op").as_text() == "all_reduce", sweep.size(),
                        columns.at("gpus").as_text());
    });
    if (shown.size() > 1) {
      const Value& columns = shown.front()->row.columns;
      sheet.push_back(sweep_chart(
          join({name + ":", columns.at("op").as_text(), columns.at("gpus").as_text()}, " "),
          shown));
    }
  }
  if (!sheet.empty()) {
    plots[table + ".svg"] = drawn(sheet, "One measured and simulated sweep of each machine", 380);
  }
  return plots;
}

std::string scatter_plot(const std::string& table, const Rows& rows) {
  std::vector<Chart> panels;
  for (const Rows& alike : split_by(rows, [](const RowResult& own) { return own.row.quantity; })) {
    Chart chart{.title = fmt::format("{}: {}", table, alike.front()->row.quantity),
                .x = {.label = "measured", .logarithmic = true},
                .y = {.label = "predicted", .logarithmic = true},
                .diagonal = true};
    for (const Rows& machine : split_by(alike, machine_of)) {
      Series series{.name = machine_of(*machine.front()), .marks = Marks::markers};
      for (const RowResult* result : machine) {
        if (!result->outcome.predicted.empty()) {
          series.points.push_back(
              {result->row.figures.front().measured, result->outcome.predicted.front()});
        }
      }
      chart.series.push_back(series);
    }
    panels.push_back(chart);
  }
  return draw_charts(panels, {.description = "Predicted against measured: " + table,
                              .columns = static_cast<int>(panels.size()),
                              .panel_width = 480,
                              .panel_height = 440});
}

}  // namespace

std::map<std::string, std::string> validation_plots(const ScoredTable& table) {
  Rows rows;
  rows.reserve(table.rows.size());
  for (const RowResult& result : table.rows) {
    rows.push_back(&result);
  }
  if (table.name == "collectives") {
    return sweep_plots(table.name, rows);
  }
  return {{table.name + ".svg", scatter_plot(table.name, rows)}};
}

}  // namespace fabricast
