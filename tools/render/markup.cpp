#include "tools/render/markup.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "tools/render/text_table.hpp"

namespace fabricast {

std::string escaped(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  constexpr std::array<std::string_view, 5> entities{"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string safe;
  for (const char c : printable(text)) {
    if (const std::size_t found = special.find(c); found != std::string_view::npos) {
      safe += entities.at(found);
    } else {
      safe += c;
    }
  }
  return safe;
}

double text_width(std::string_view text, double size) {
  const auto starts_a_character = [](char c) { return (c & 0xC0) != 0x80; };
  return 0.56 * size * static_cast<double>(std::ranges::count_if(text, starts_a_character));
}

void Svg::text(Position at, std::string_view content, const TextStyle& style) {
  constexpr std::array<std::string_view, 3> anchors{"start", "middle", "end"};
  add(fmt::format(
      R"(<text x="{:.1f}" y="{:.1f}" dy=".35em" font-size="{:g}" text-anchor="{}" )"
      R"(fill="{}"{}{}>{}</text>)",
      at.x, at.y, style.size, anchors.at(static_cast<std::size_t>(style.anchor)), style.colour,
      style.bold ? R"( font-weight="bold")" : "",
      style.upright ? fmt::format(R"x( transform="rotate(-90 {:.1f} {:.1f})")x", at.x, at.y) : "",
      escaped(content)));
}

void Svg::line(Position from, Position to, std::string_view colour, bool dashed) {
  add(fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}"{}/>)", from.x, from.y, to.x,
                  to.y, colour, dashed ? R"( stroke-dasharray="4 3")" : ""));
}

void Svg::box(Position corner, double width, double height, std::string_view colour,
              std::string_view hint) {
  add(fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"{})",
                  corner.x, corner.y, width, height, colour,
                  hint.empty() ? "/>" : "><title>" + escaped(hint) + "</title></rect>"));
}

void Svg::add(std::string_view element) { body_.append(element).push_back('\n'); }

std::string Svg::finish(double width, double height, std::string_view description) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
      R"(viewBox="0 0 {0:.0f} {1:.0f}" font-family="Helvetica, Arial, sans-serif" role="img" )"
      R"(aria-label="{2}">)"
      "\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{3}</svg>\n",
      width, height, escaped(description), body_);
}

}  // namespace fabricast
