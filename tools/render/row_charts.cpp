#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/chart.hpp"
#include "tools/render/legend.hpp"

namespace fabricast {
namespace {

constexpr double row_height = 21;
constexpr double group_gap = 7;

/// The left side of a chart with one row for each item: a column of groups, then one of labels.
class RowLabels {
 public:
  template <class Row>
  explicit RowLabels(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      group_width_ = std::max(group_width_, text_width(row.group, 15));
      label_width_ = std::max(label_width_, text_width(row.label));
    }
  }

  [[nodiscard]] double width() const { return group_width_ + label_width_ + 16; }

  /// Labels the row below `top`, and returns the top of that row.
  double draw(Svg& svg, const std::string& group, const std::string& label, double top) {
    if (group != group_) {
      group_ = group;
      top += group_gap;
      svg.text({0, top + row_height / 2}, group, {.bold = true});
    }
    svg.text({width() - 8, top + row_height / 2}, label, {12, Anchor::end});
    return top;
  }

 private:
  double group_width_ = 0;
  double label_width_ = 0;
  std::string group_;
};

/// `strength` runs from -1 to 1.
std::string heat_colour(double strength) {
  const auto full = strength < 0 ? std::array{200, 80, 0} : std::array{0, 95, 160};
  const auto mixed = [&](int channel) {
    return std::lround(std::lerp(246.0, static_cast<double>(channel), std::abs(strength)));
  };
  return fmt::format("#{:02x}{:02x}{:02x}", mixed(full[0]), mixed(full[1]), mixed(full[2]));
}

double total_length(const StackedBar& bar) {
  return std::accumulate(bar.lengths.begin(), bar.lengths.end(), 0.0);
}

}  // namespace

std::string_view series_colour(std::size_t index) {
  constexpr std::array<std::string_view, 10> colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                     "#e69f00", "#56b4e9", "#555555", "#882255",
                                                     "#999933", "#332288"};
  return colours.at(index % colours.size());
}

double draw_legend(Svg& svg, const std::vector<std::string>& names, double width) {
  constexpr double margin = 8;
  Position at{margin, 12};
  for (std::size_t index = 0; index < names.size(); ++index) {
    const double taken = text_width(names[index]) + 34;
    if (at.x > margin && at.x + taken > width) {
      at = {margin, at.y + 18};
    }
    svg.box({at.x, at.y - 5}, 11, 11, series_colour(index));
    svg.text({at.x + 16, at.y}, names[index]);
    at.x += taken;
  }
  return names.empty() ? 0 : at.y + 12;
}

std::string draw_heat_map(const std::string& columns_label, const std::vector<std::string>& columns,
                          const std::vector<HeatRow>& rows) {
  // Keeps a map of negligible differences pale.
  double strongest = 0.25;
  double cell_width = 56;
  for (const std::string& column : columns) {
    cell_width = std::max(cell_width, text_width(column) + 20);
  }
  for (const HeatRow& row : rows) {
    for (const HeatCell& cell : row.cells) {
      strongest = std::max(strongest, std::abs(cell.value.value_or(0)));
      cell_width = std::max(cell_width, text_width(cell.text) + 8);
    }
  }
  Svg svg;
  RowLabels labels(rows);
  const auto left_of = [&](std::size_t column) {
    return labels.width() + cell_width * static_cast<double>(column);
  };
  svg.text({labels.width() - 8, 10}, columns_label, {11, Anchor::end, "#666"});
  for (std::size_t column = 0; column < columns.size(); ++column) {
    svg.text({left_of(column) + cell_width / 2, 10}, columns[column], {12, Anchor::middle});
  }
  double top = 18;
  for (const HeatRow& row : rows) {
    top = labels.draw(svg, row.group, row.label, top);
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const HeatCell& cell = row.cells[column];
      const double strength = cell.value.value_or(0) / strongest;
      svg.box({left_of(column), top}, cell_width - 1, row_height - 1,
              cell.value ? heat_colour(strength) : "#ddd", cell.hint);
      svg.text({left_of(column) + cell_width / 2, top + row_height / 2}, cell.text,
               {11, Anchor::middle, std::abs(strength) > 0.65 ? "#fff" : "#111"});
    }
    top += row_height;
  }
  return svg.finish(left_of(columns.size()), top, "Heat map by " + columns_label);
}

std::string draw_stacked_bars(const std::vector<std::string>& parts,
                              const std::vector<StackedBar>& bars) {
  constexpr double bar_width = 460;
  double longest = 0;
  double note_width = 0;
  for (const StackedBar& bar : bars) {
    longest = std::max(longest, total_length(bar));
    note_width = std::max(note_width, text_width(bar.note));
  }
  Svg svg;
  RowLabels labels(bars);
  const double width = labels.width() + bar_width + note_width + 10;
  double top = draw_legend(svg, parts, width);
  for (const StackedBar& bar : bars) {
    top = labels.draw(svg, bar.group, bar.label, top);
    double left = labels.width();
    for (std::size_t part = 0; part < bar.lengths.size() && total_length(bar) > 0; ++part) {
      const double length = bar_width * bar.lengths[part] / longest;
      svg.box(
          {left, top + 2}, length, row_height - 4, series_colour(part),
          fmt::format("{}: {:.0f}%", parts.at(part), 100 * bar.lengths[part] / total_length(bar)));
      left += length;
    }
    svg.text({left + 6, top + row_height / 2}, bar.note, {.size = 11});
    top += row_height;
  }
  return svg.finish(width, top, "Bars of " + join(parts, ", "));
}

}  // namespace fabricast
