#include "base/toml_statements.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

constexpr int deepest_nesting = 32;
constexpr std::size_t longest_key = 1024;
constexpr int most_values = 1000000;
constexpr int most_values_in_line = 1000;
/// Lists are folded at this width, since toml11 copies the whole line for every value in it.
constexpr std::size_t folding_width = 120;

struct Quotes {
  std::string_view opening;
  std::string_view closing;
  char plain;
};
constexpr std::array<Quotes, 9> quote_styles{{{R"(""")", R"(""")", '"'},
                                              {"'''", "'''", '\''},
                                              {"\"", "\"", '"'},
                                              {"'", "'", '\''},
                                              {"“", "”", '"'},
                                              {"”", "”", '"'},
                                              {"„", "“", '"'},
                                              {"‘", "’", '\''},
                                              {"’", "’", '\''}}};

class Scanner {
 public:
  Scanner(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  std::vector<TomlStatement> statements() {
    std::vector<TomlStatement> all;
    for (skip_lines(); !rest_.empty(); skip_lines()) {
      now_ = {.line = line_};
      line_start_ = 0;
      values_in_line_ = 0;
      after_empty_list_ = false;
      if (rest_.starts_with('[')) {
        header();
      } else {
        now_.key_parts = assignment(0);
      }
      skip_blanks();
      if (!rest_.empty() && !rest_.starts_with('\n')) {
        fail(
            fmt::format("unexpected {}; write one key and one value a line, and put text in quotes",
                        rest_of_line()));
      }
      now_.text += '\n';
      all.push_back(std::move(now_));
    }
    return all;
  }

 private:
  [[noreturn]] void fail(const std::string& message, int line = 0) const {
    throw InputError(fmt::format("{}:{}", file_, line > 0 ? line : line_), message);
  }
  [[nodiscard]] std::string rest_of_line() const {
    return in_quotes(trim(rest_.substr(0, rest_.find('\n'))));
  }

  bool take(std::string_view expected) {
    const bool found = rest_.starts_with(expected);
    rest_.remove_prefix(found ? expected.size() : 0);
    return found;
  }
  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  /// Comments too, and the fences of a block copied from Markdown.
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r")));
    if (rest_.starts_with('#') || rest_.starts_with("```")) {
      take_until("\n");
    }
  }
  void skip_lines() {
    for (skip_blanks(); take("\n"); skip_blanks()) {
      ++line_;
    }
  }

  void header() {
    const bool array = take("[[");
    take("[");
    now_.kind = array ? TomlStatement::Kind::array_header : TomlStatement::Kind::table_header;
    now_.key_parts = key(0);
    if (!take(array ? "]]" : "]")) {
      fail(fmt::format("this header is not closed; end it with '{}'", array ? "]]" : "]"));
    }
    now_.text += "=0";
  }

  int assignment(int depth) {
    const std::string_view start = rest_;
    const int parts = key(depth);
    if (!take("=")) {
      rest_ = start;
      fail(fmt::format("expected 'key = value', not {}; start a comment with '#'", rest_of_line()));
    }
    // toml11 3 crashes on { a = [], a.b = 1 }.
    if (parts > 1 && after_empty_list_) {
      fail("in braces, a dotted key cannot follow an empty list; write it as key = { ... }");
    }
    now_.text += '=';
    skip_blanks();
    value(depth + parts);
    return parts;
  }

  int key(int depth) {
    constexpr std::string_view letters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    const std::size_t start = now_.text.size();
    for (int parts = 1;; ++parts) {
      check_depth(depth + parts);
      skip_blanks();
      if (!quoted_text()) {
        const std::string_view bare = rest_.substr(0, rest_.find_first_not_of(letters));
        if (bare.empty()) {
          fail(fmt::format("expected a key, not {}; start a comment with '#'", rest_of_line()));
        }
        take(bare);
        now_.text += bare;
      }
      if (now_.text.size() - start > longest_key) {
        fail(fmt::format("this key is longer than the limit of {} letters", longest_key));
      }
      skip_blanks();
      if (!take(".")) {
        return parts;
      }
      now_.text += '.';
    }
  }

  void check_depth(int depth) const {
    if (depth > deepest_nesting) {
      fail(fmt::format("tables and lists nest deeper than the limit of {}", deepest_nesting));
    }
  }

  void value(int depth) {
    check_depth(depth);
    if (++values_ > most_values) {
      fail(fmt::format("the file holds more than the limit of {} values", most_values));
    }
    if (++values_in_line_ > most_values_in_line) {
      fail(fmt::format("more than {} values in braces; write them under a [header]",
                       most_values_in_line));
    }
    if (take("[")) {
      items(depth, '[', ']');
    } else if (take("{")) {
      now_.brace_lines.push_back(line_);
      items(depth, '{', '}');
    } else if (!quoted_text()) {
      bare_value();
    }
  }

  void items(int depth, char opening, char closing) {
    const int opened = line_;
    now_.text += opening;
    skip_lines();
    for (bool first = true; !take({&closing, 1}); first = false) {
      now_.text += first ? "" : ",";
      if (opening == '{') {
        assignment(depth);
      } else {
        fold();
        value(depth + 1);
      }
      skip_lines();
      if (!take(",") && !rest_.starts_with(closing)) {
        fail(fmt::format("expected ',' or the '{}' that closes the '{}' of line {}", closing,
                         opening, opened));
      }
      skip_lines();
    }
    now_.text += closing;
    after_empty_list_ = after_empty_list_ || now_.text.ends_with("=[]");
  }

  void fold() {
    if (now_.text.size() - line_start_ > folding_width) {
      now_.text += '\n';
      line_start_ = now_.text.size();
      values_in_line_ = 0;
    }
  }

  void bare_value() {
    const std::string_view written = trim(take_until(",]}#\n"));
    if (written.empty()) {
      fail("a value is missing here; add one");
    }
    const std::string word = lower_case(written);
    std::string digits = word;
    std::erase(digits, '_');
    const bool special = word == "true" || word == "false" || word.ends_with("nan") ||
                         word.ends_with("inf") || word.starts_with("0x");
    if (!special && !to_number(digits)) {
      fail(
          fmt::format("cannot read the value {}; put it in quotes unless it is a plain number, "
                      "true or false",
                      in_quotes(written)));
    }
    now_.text += word;
  }

  /// False if no quote opens here.
  bool quoted_text() {
    const auto* style = std::ranges::find_if(
        quote_styles, [&](const Quotes& quotes) { return take(quotes.opening); });
    if (style == quote_styles.end()) {
      return false;
    }
    const bool block = style->opening.size() == 3 && style->opening.front() == style->plain;
    const int opened = line_;
    now_.text.append(block ? 3 : 1, style->plain);
    while (!take(style->closing)) {
      if (rest_.empty() || (!block && rest_.starts_with('\n'))) {
        fail(fmt::format("this text is not closed; end it with {}", style->closing), opened);
      }
      const bool escape = style->plain == '"' && rest_.starts_with('\\');
      const std::string_view piece = rest_.substr(0, escape ? 2 : 1);
      line_ += piece.ends_with('\n') ? 1 : 0;
      now_.text += piece;
      take(piece);
    }
    while (block && take({&style->plain, 1})) {
      now_.text += style->plain;
    }
    now_.text.append(block ? 3 : 1, style->plain);
    return true;
  }

  std::string_view rest_;
  const std::string& file_;
  int line_ = 1;
  int values_ = 0;
  TomlStatement now_;
  std::size_t line_start_ = 0;
  int values_in_line_ = 0;
  bool after_empty_list_ = false;
};

}  // namespace

std::vector<TomlStatement> toml_statements(std::string_view text, const std::string& file) {
  return Scanner(text, file).statements();
}

}  // namespace fabricast
