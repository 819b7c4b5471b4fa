#include "tools/render/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "tools/render/legend.hpp"

namespace fabricast {
namespace {

constexpr std::string_view grid_colour = "#e4e4e4";
constexpr std::string_view axis_colour = "#666";

bool drawable(double value, const Axis& axis) {
  return std::isfinite(value) && (!axis.logarithmic || value > 0);
}

struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void hold(std::optional<double> value, const Axis& axis) {
    if (value && drawable(*value, axis)) {
      low = std::min(low, *value);
      high = std::max(high, *value);
    }
  }
};

/// An axis laid between two pixel positions.
class Scale {
 public:
  Scale(const Axis& axis, Extent data, double first_pixel, double last_pixel)
      : axis_(axis), ticks_(axis.ticks), first_pixel_(first_pixel), last_pixel_(last_pixel) {
    data.hold(axis.from, axis);
    data.hold(axis.to, axis);
    std::erase_if(ticks_, [&](double tick) { return !drawable(tick, axis); });
    if (ticks_.size() < 2) {
      ticks_ = data.low <= data.high ? round_ticks(data.low, data.high, axis.logarithmic)
                                     : round_ticks(1, 1, axis.logarithmic);
    }
    std::ranges::sort(ticks_);
    low_ = along(std::min(data.low, ticks_.front()));
    high_ = along(std::max(data.high, ticks_.back()));
  }

  [[nodiscard]] double pixel(double value) const {
    const double share = drawable(value, axis_) ? (along(value) - low_) / (high_ - low_) : 0;
    return std::lerp(first_pixel_, last_pixel_, share);
  }
  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }
  [[nodiscard]] std::string text(double tick) const {
    return axis_.tick_text ? axis_.tick_text(tick) : short_number(tick);
  }

 private:
  [[nodiscard]] double along(double value) const {
    return axis_.logarithmic ? std::log(value) : value;
  }

  const Axis& axis_;
  std::vector<double> ticks_;
  double first_pixel_;
  double last_pixel_;
  double low_ = 0;
  double high_ = 0;
};

struct Frame {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
};

void draw_axes(Svg& svg, const Chart& chart, const Frame& frame, const Scale& x, const Scale& y) {
  double free_from = -std::numeric_limits<double>::infinity();
  for (const double tick : x.ticks()) {
    const double at = x.pixel(tick);
    svg.line({at, frame.top}, {at, frame.bottom}, grid_colour);
    if (const double half = text_width(x.text(tick), 11) / 2 + 1; at - half >= free_from) {
      svg.text({at, frame.bottom + 11}, x.text(tick), {11, Anchor::middle, axis_colour});
      free_from = at + half;
    }
  }
  for (const double tick : y.ticks()) {
    const double at = y.pixel(tick);
    svg.line({frame.left, at}, {frame.right, at}, grid_colour);
    svg.text({frame.left - 5, at}, y.text(tick), {11, Anchor::end, axis_colour});
  }
  svg.line({frame.left, frame.bottom}, {frame.right, frame.bottom}, axis_colour);
  svg.line({frame.left, frame.top}, {frame.left, frame.bottom}, axis_colour);
  const double centre = (frame.left + frame.right) / 2;
  svg.text({centre, frame.top - 14}, chart.title,
           {.size = 12, .anchor = Anchor::middle, .bold = true});
  svg.text({centre, frame.bottom + 27}, chart.x.label, {11, Anchor::middle});
  svg.text({frame.left - 47, (frame.top + frame.bottom) / 2}, chart.y.label,
           {.size = 11, .anchor = Anchor::middle, .upright = true});
}

void draw_series(Svg& svg, const Series& series, std::string_view colour, const Scale& x,
                 const Scale& y) {
  const auto corner = [&](double across, double up) {
    return fmt::format("{:.1f},{:.1f} ", x.pixel(across), y.pixel(up));
  };
  const bool joined = series.marks != Marks::markers && series.points.size() > 1;
  std::string line;
  std::string band;
  for (const ChartPoint& point : series.points) {
    line += corner(point.x, point.y);
    if (point.low && point.high && joined) {
      band.insert(0, corner(point.x, *point.low)).append(corner(point.x, *point.high));
    } else if (point.low && point.high) {
      svg.line({x.pixel(point.x), y.pixel(*point.low)}, {x.pixel(point.x), y.pixel(*point.high)},
               colour);
    }
  }
  if (!band.empty()) {
    svg.add(fmt::format(R"(<polygon points="{}" fill="{}" opacity=".16"/>)", band, colour));
  }
  if (joined) {
    svg.add(fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.8"{}/>)",
                        line, colour,
                        series.marks == Marks::dashed_line ? R"( stroke-dasharray="5 3")" : ""));
  }
  if (!joined || series.marks == Marks::line_and_markers) {
    svg.add(fmt::format(R"(<g fill="{}" fill-opacity=".8">)", colour));
    for (const ChartPoint& point : series.points) {
      svg.add(fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", x.pixel(point.x),
                          y.pixel(point.y)));
    }
    svg.add("</g>");
  }
}

const std::string& colour_name(const Series& series) {
  return series.colour_of.empty() ? series.name : series.colour_of;
}

void draw_panel(Svg& svg, Chart chart, const Frame& frame, const std::vector<std::string>& names) {
  Extent across;
  Extent up;
  for (Series& series : chart.series) {
    std::erase_if(series.points, [&](const ChartPoint& point) {
      return !drawable(point.x, chart.x) || !drawable(point.y, chart.y);
    });
    for (const ChartPoint& point : series.points) {
      across.hold(point.x, chart.x);
      for (const std::optional<double>& value : {std::optional(point.y), point.low, point.high}) {
        up.hold(value, chart.y);
      }
    }
  }
  if (chart.diagonal) {
    across = up = {std::min(across.low, up.low), std::max(across.high, up.high)};
  }
  const Scale x(chart.x, across, frame.left, frame.right);
  const Scale y(chart.y, up, frame.bottom, frame.top);
  draw_axes(svg, chart, frame, x, y);
  if (chart.diagonal && across.low <= across.high) {
    svg.line({x.pixel(across.low), y.pixel(across.low)},
             {x.pixel(across.high), y.pixel(across.high)}, axis_colour, true);
  }
  for (const Series& series : chart.series) {
    const auto named = std::ranges::find(names, colour_name(series));
    draw_series(svg, series, series_colour(named - names.begin()), x, y);
  }
}

std::vector<double> logarithmic_ticks(double low, double high) {
  const double decades = std::log10(high / low);
  const std::vector<double> leads =
      decades < 2.3 ? std::vector{1.0, 2.0, 5.0}
                    : (decades < 3.5 ? std::vector{1.0, 3.0} : std::vector{1.0});
  const int stride = 1 + static_cast<int>(decades / 9);
  std::vector<double> ticks;
  for (int power = static_cast<int>(std::floor(std::log10(low)));; power += stride) {
    for (const double lead : leads) {
      const double tick = lead * std::pow(10, power);
      if (tick <= low) {
        ticks.clear();
      }
      ticks.push_back(tick);
      if (tick >= high && ticks.size() > 1) {
        return ticks;
      }
    }
  }
}

}  // namespace

std::string short_number(double value) {
  constexpr std::array<std::string_view, 5> suffixes{"", "k", "M", "G", "T"};
  std::size_t suffix = 0;
  for (; std::abs(value) >= 999.5 && suffix + 1 < suffixes.size(); ++suffix) {
    value /= 1000;
  }
  return fmt::format("{:.3g}{}", value + 0.0, suffixes.at(suffix));
}

std::vector<double> round_ticks(double low, double high, bool logarithmic) {
  if (logarithmic) {
    return logarithmic_ticks(low, high);
  }
  if (high - low <= 1e-9 * std::abs(high)) {
    high = low + (low == 0 ? 1 : std::abs(low));
  }
  const double least = (high - low) / 6;
  const double unit = std::pow(10, std::floor(std::log10(least)));
  const double step = unit * (least <= 2 * unit ? 2 : (least <= 5 * unit ? 5 : 10));
  const double first = std::floor(low / step + 1e-9);
  std::vector<double> ticks{first * step};
  while (ticks.back() < high - 1e-9 * step) {
    ticks.push_back((first + static_cast<double>(ticks.size())) * step);
  }
  return ticks;
}

std::string draw_charts(const std::vector<Chart>& panels, const ChartGrid& grid) {
  std::vector<std::string> names;
  for (const Chart& chart : panels) {
    for (const Series& series : chart.series) {
      if (const std::string& name = colour_name(series);
          !name.empty() && std::ranges::find(names, name) == names.end()) {
        names.push_back(name);
      }
    }
  }
  Svg svg;
  const double width = grid.columns * grid.panel_width;
  const double legend_height = draw_legend(svg, names, width);
  double height = legend_height;
  int index = 0;
  for (const Chart& chart : panels) {
    const int row = index / grid.columns;
    const double left = (index++ % grid.columns) * grid.panel_width;
    const double top = legend_height + row * grid.panel_height;
    height = top + grid.panel_height;
    draw_panel(svg, chart, {left + 56, top + 28, left + grid.panel_width - 16, height - 40}, names);
  }
  return svg.finish(width, height, grid.description);
}

}  // namespace fabricast
