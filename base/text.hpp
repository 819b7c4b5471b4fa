#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fabricast {

std::string_view trim(std::string_view text);
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
std::string lower_case(std::string_view text);
/// Keeps empty pieces, so that a piece's index is its line or column.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The non-empty runs between any of the `separators`.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t\n");
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
void replace_all(std::string& text, std::string_view old, std::string_view replacement);
/// A finite number that fills `text`, blanks aside.
std::optional<double> to_number(std::string_view text);
/// Also with thousands set off by blanks, apostrophes, or the mark that is not `decimal_mark`.
std::optional<double> to_grouped_number(std::string_view text, char decimal_mark);
/// Text from a user's file in quotes, cut short and without control characters, for a message.
std::string in_quotes(std::string_view text);

}  // namespace fabricast
