#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

// Charts as SVG, which work as files and inside a page. All text is escaped.
namespace fabricast {

struct Axis {
  std::string label;
  /// Leaves out figures of zero or less.
  bool logarithmic = false;
  /// The axis reaches at least this far, as with `from = 0`; it always holds the data.
  std::optional<double> from;
  std::optional<double> to;
  /// Empty for round figures.
  std::vector<double> ticks;
  /// By default short_number.
  std::function<std::string(double)> tick_text;
};

struct ChartPoint {
  double x = 0;
  double y = 0;
  /// The error band around `y`.
  std::optional<double> low;
  std::optional<double> high;
};

enum class Marks { line, dashed_line, markers, line_and_markers };

struct Series {
  /// Series of one name share a colour and a legend entry across panels. Empty stays out of it.
  std::string name;
  std::vector<ChartPoint> points;
  Marks marks = Marks::line_and_markers;
  /// Takes the colour of the series so named, such as a model's line beside its measured points.
  std::string colour_of;
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  /// Gives both axes one range and draws y = x, for predicted against measured.
  bool diagonal = false;
};

struct ChartGrid {
  /// For screen readers.
  std::string description;
  int columns = 1;
  double panel_width = 420;
  double panel_height = 280;
};

/// The panels row by row, below one legend.
std::string draw_charts(const std::vector<Chart>& panels, const ChartGrid& grid = {});

struct HeatCell {
  /// Empty for a cell without a result.
  std::optional<double> value;
  std::string text;
  std::string hint;
};

struct HeatRow {
  std::string label;
  /// Rows of one group stand together, under its name.
  std::string group;
  std::vector<HeatCell> cells;
};

/// Blue above zero and orange below.
std::string draw_heat_map(const std::string& columns_label, const std::vector<std::string>& columns,
                          const std::vector<HeatRow>& rows);

struct StackedBar {
  std::string label;
  std::string group;
  /// One length for each of the parts.
  std::vector<double> lengths;
  /// Written after the bar.
  std::string note;
};

/// Horizontal bars on one scale, below a legend of their `parts`.
std::string draw_stacked_bars(const std::vector<std::string>& parts,
                              const std::vector<StackedBar>& bars);

/// 0.25, 12, 1.5k, 20M.
std::string short_number(double value);
/// Round figures from at or below `low` to at or above `high`.
std::vector<double> round_ticks(double low, double high, bool logarithmic);

}  // namespace fabricast
