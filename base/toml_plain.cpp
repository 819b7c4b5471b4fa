#include "base/toml_plain.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_plain_text(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }
bool is_bare_key(char c) { return is_plain_text(c) && c != '=' && c != '.' && c != '\''; }

/// A statement has no blanks outside its quotes, and its brackets match.
class PlainReader {
 public:
  PlainReader(std::string_view text, std::string line) : rest_(text), line_(std::move(line)) {}

  [[nodiscard]] bool is_done() const { return rest_ == "\n"; }

  std::optional<Value::Entry> entry() {
    const auto key = take('"') ? rest_of_text() : take_while(is_bare_key);
    if (auto found = key && take('=') ? value(*key) : std::nullopt) {
      return Value::Entry{std::string(*key), std::move(*found)};
    }
    return std::nullopt;
  }

 private:
  bool take(char expected) {
    const bool found = rest_.starts_with(expected);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  template <class Accept>
  std::string_view take_while(Accept accept) {
    const std::string_view taken(rest_.begin(),
                                 std::find_if_not(rest_.begin(), rest_.end(), accept));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::optional<std::string_view> rest_of_text() {
    const std::string_view text = take_while(is_plain_text);
    return take('"') ? std::optional(text) : std::nullopt;
  }

  std::optional<Value> value(std::string_view key) {
    std::optional<Value> found;
    if (take('[')) {
      found = list(key);
    } else if (take('{')) {
      found = table();
    } else if (!take('"')) {
      found = decimal();
    } else if (const auto text = rest_of_text()) {
      found = Value(*text);
    }
    if (found) {
      found->written_at(std::string(line_).append(key));
    }
    return found;
  }

  std::optional<Value> decimal() {
    constexpr std::size_t longest_exact = 15;
    const std::string_view digits = take_while([](char c) { return is_digit(c) || c == '.'; });
    const auto number = to_number(digits);
    if (!number || digits.size() > longest_exact || digits.front() == '.' || digits.back() == '.' ||
        (digits.size() > 1 && digits[0] == '0' && digits[1] != '.')) {
      return std::nullopt;
    }
    return Value(*number);
  }

  std::optional<Value> list(std::string_view key) {
    Value items = Value::list();
    do {
      auto item = value(key);
      if (!item) {
        return std::nullopt;
      }
      items.push(std::move(*item));
    } while (take(','));
    return take(']') ? std::optional(std::move(items)) : std::nullopt;
  }

  std::optional<Value> table() {
    Value entries = Value::table();
    do {
      auto next = entry();
      if (!next || entries.find(next->key) != nullptr) {
        return std::nullopt;
      }
      entries.append(std::move(next->key), std::move(next->value));
    } while (take(','));
    return take('}') ? std::optional(std::move(entries)) : std::nullopt;
  }

  std::string_view rest_;
  /// "file:line: ".
  std::string line_;
};

}  // namespace

std::optional<Value::Entry> read_plain_statement(const TomlStatement& statement,
                                                 const std::string& file) {
  constexpr std::size_t longest_plain = 1024;
  const bool spans_lines =
      !statement.brace_lines.empty() && statement.brace_lines.back() != statement.line;
  if (spans_lines || statement.text.size() > longest_plain) {
    return std::nullopt;
  }
  PlainReader reader(statement.text, fmt::format("{}:{}: ", file, statement.line));
  auto entry = reader.entry();
  return reader.is_done() ? std::move(entry) : std::nullopt;
}

}  // namespace fabricast
