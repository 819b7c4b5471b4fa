#pragma once

#include <string>
#include <string_view>

namespace fabricast {

/// `text` made printable, and safe inside an XML or HTML element or a quoted attribute.
std::string escaped(std::string_view text);

struct Position {
  double x = 0;
  double y = 0;
};

enum class Anchor { start, middle, end };

struct TextStyle {
  double size = 12;
  Anchor anchor = Anchor::start;
  std::string_view colour = "#222";
  bool bold = false;
  /// Reads from the bottom up.
  bool upright = false;
};

/// About how wide `text` is drawn, in pixels.
double text_width(std::string_view text, double size = 12);

/// An SVG picture, drawn back to front. All text is escaped.
class Svg {
 public:
  /// `at` is on the text's middle line.
  void text(Position at, std::string_view content, const TextStyle& style = {});
  void line(Position from, Position to, std::string_view colour, bool dashed = false);
  /// A pointer that rests on the box shows `hint`.
  void box(Position corner, double width, double height, std::string_view colour,
           std::string_view hint = {});
  /// An element that the caller wrote and escaped.
  void add(std::string_view element);

  /// Works as a file and inside an HTML page. `description` is for screen readers.
  [[nodiscard]] std::string finish(double width, double height, std::string_view description) const;

 private:
  std::string body_;
};

}  // namespace fabricast
