#include "base/pasted_json.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/json.hpp"

namespace fabricast {
namespace {

constexpr auto npos = std::string_view::npos;

/// The first character from `at` on that is no blank, or zero.
char next_mark(std::string_view text, std::size_t at) {
  const auto found = text.find_first_not_of(" \t\n", at);
  return found == npos ? '\0' : text[found];
}

/// A brace opens the object only if a key follows it.
std::size_t start_of_object(std::string_view text) {
  auto start = text.find('{');
  while (start != npos && next_mark(text, start + 1) != '"') {
    start = text.find('{', start + 1);
  }
  return start;
}

/// The length of the string, word or single character that `text` starts with.
std::size_t token_length(std::string_view text) {
  if (text[0] != '"') {
    const auto end = text.find_first_of(" \t\n,:[]{}\"");
    return std::clamp<std::size_t>(end, 1, text.size());
  }
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') {
    at += text[at] == '\\' ? 2 : 1;
  }
  return std::min(at + 1, text.size());
}

std::string repaired(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_length(text));
    text.remove_prefix(token.size());
    if (token == "NaN" || token == "Infinity" || token == "-Infinity") {
      json += "null";
    } else if (token != "," || (next_mark(text, 0) != '}' && next_mark(text, 0) != ']')) {
      json += token;
    }
  }
  return json;
}

}  // namespace

Value parse_pasted_json(std::string_view text, const std::string& file) {
  std::string json;
  const auto start = start_of_object(text);
  if (const auto end = text.rfind('}'); end != npos && start < end) {
    // Empty lines keep the line numbers of errors true.
    json.assign(std::count(text.begin(), text.begin() + start, '\n'), '\n');
    text = text.substr(start, end + 1 - start);
  }
  try {
    return parse_json(json + repaired(text), file);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    throw InputError(fmt::format("{}; check that the file was not cut short or edited",
                                 message.substr(0, message.find("; last read"))));
  }
}

}  // namespace fabricast
