#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/render/markup.hpp"

namespace fabricast {

/// Colours that stay apart for colour-blind readers, repeating after ten.
std::string_view series_colour(std::size_t index);

/// Draws the names with their colours across the top of `width`, and returns the height taken.
double draw_legend(Svg& svg, const std::vector<std::string>& names, double width);

}  // namespace fabricast
