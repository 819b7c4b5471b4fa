// toml11 parses one statement at a time. That lets keys match in any spelling, keeps the order
// written, and avoids the quadratic time that toml11 3 takes to find the lines of a whole file.
#include "base/toml.hpp"

#include <set>
#include <sstream>

#include <fmt/core.h>
#include <toml.hpp>

#include "base/text.hpp"

namespace fabricast {
namespace {

/// Cuts a header or an assignment off the front of `rest`, within the limits that keep toml11 fast
/// and its stack small. Mends curly quotes, "True", Markdown fences, and line ends or a last comma
/// inside braces.
struct Statement {
  std::string_view rest;
  std::string_view file;
  int next_line = 1;
  int values = 0;
  /// In strict TOML, and the file's line for each of its lines.
  std::string text;
  std::vector<int> lines{next_line};
  /// In its key: 1 for "a.b = 1" and for "[a.b]".
  int key_dots = 0;
  bool has_value = false;
  /// The closing brackets that are due, innermost last.
  std::string due;
  int dots = 0;
  int commas = 0;
  bool after_empty_list = false;

  /// False at the end of the file.
  bool cut() {
    *this = {rest, file, next_line, values};
    while (!rest.empty() && (!rest.starts_with('\n') || !due.empty() || text.empty())) {
      lines.front() = text.empty() ? next_line : lines.front();
      if (rest.starts_with('#') || rest.starts_with("```")) {
        take(rest.find('\n'));
      } else if (!copy_quoted()) {
        const std::string_view word = take(rest.find_first_of(" \t\n#=,.[]{}\"'"));
        const std::string lower = lower_case(word);
        text += lower == "true" || lower == "false" || lower.starts_with("0x") ? lower : word;
        if (word.empty()) {
          copy_mark(take(1).front());
        }
      }
    }
    if (!due.empty()) {
      throw InputError(place(1), fmt::format("a bracket is not closed; add a '{}'", due.back()));
    }
    return !text.empty();
  }

  /// Of a line of `text`, from 1.
  [[nodiscard]] std::string place(std::size_t line) const {
    return fmt::format("{}:{}", file, lines[std::min(line - 1, lines.size() - 1)]);
  }

  void require(bool holds, std::string_view message) const {
    if (!holds) {
      throw InputError(place(lines.size()), std::string(message));
    }
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest.substr(0, length);
    rest.remove_prefix(taken.size());
    next_line += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  bool copy_quoted() {
    static const auto openings = words(R"(""" " “ ” „ ''' ' ‘ ’)");
    static const auto closings = words(R"(""" " ” ” “ ''' ' ’ ’)");
    const auto opens = [&](std::string_view quote) { return rest.starts_with(quote); };
    const auto style = std::ranges::find_if(openings, opens) - openings.begin();
    if (style == std::ssize(openings)) {
      return false;
    }
    const bool is_block = style % 5 == 0;
    const std::string strict(is_block ? 3 : 1, style < 5 ? '"' : '\'');
    take(openings[style].size());
    text += strict;
    while (!opens(closings[style])) {
      require(!rest.empty() && (is_block || !opens("\n")), "this text lacks its closing quote");
      text += take(opens("\\") && strict[0] == '"' ? 2 : 1);
      lines.insert(lines.end(), text.ends_with('\n') ? 1 : 0, lines.back());
    }
    take(closings[style].size());
    text.append(strict).append(take(is_block ? rest.find_first_not_of(strict) : 0));
    return true;
  }

  void copy_mark(char mark) {
    if (mark == '[' || mark == '{') {
      due += mark == '[' ? ']' : '}';
    } else if (due.ends_with(mark)) {
      due.pop_back();
      text.erase(text.find_last_not_of(mark == '}' ? ", \t" : " \t") + 1);
      after_empty_list = after_empty_list || trim(text).ends_with('[');
    } else if (mark == '=') {
      has_value = true;
      // toml11 3 crashes on { a = [], a.b = 1 }.
      require(dots == 0 || !after_empty_list, "in braces, put a dotted key before any empty list");
    }
    dots = mark == '.' ? dots + 1 : mark == '=' || mark == ',' ? 0 : dots;
    key_dots += mark == '.' && !has_value ? 1 : 0;
    commas += mark == ',' ? 1 : 0;
    values += mark == ',' || mark == '[' ? 1 : 0;
    require(values <= 2'000'000, "the file holds more than the limit of 2 million values");
    require(due.size() + dots <= 32, "tables and lists nest deeper than the limit of 32");
    require(commas <= 1000, "more than 1000 values in braces; write them under a [header]");
    text.append(text.empty() && mark <= ' ' ? 0 : 1, mark == '\n' ? ' ' : mark);
    // Long lists are folded, since toml11 copies the whole line for every value in it.
    if (due.ends_with(']') && (mark == '\n' || (mark == ',' && commas > 20))) {
      text += '\n';
      lines.push_back(next_line);
      commas = 0;
    }
  }
};

/// The line and column within the statement. A plain or very long one is not searched.
std::pair<std::size_t, std::size_t> position(const toml::value& value, const Statement& in) {
  if (in.text.size() > 16384 || (in.lines.size() == 1 && !contains(in.text, "{"))) {
    return {1, 1};
  }
  const auto location = value.location();
#if TOML11_VERSION_MAJOR >= 4
  return {location.first_line_number(), location.first_column_number()};
#else
  return {location.line(), location.column()};
#endif
}

Value convert(const toml::value& source, const std::string& key, const Statement& statement) {
  Value value = source.is_table()     ? Value::table()
                : source.is_array()   ? Value::list()
                : source.is_boolean() ? Value(source.as_boolean())
                : source.is_integer() ? Value(source.as_integer())
                : source.is_floating()
                    ? Value(source.as_floating())
                    : Value(toml::get<std::string>(source));  // Throws for a date.
  // 3.000 may be meant as three thousand, so it keeps its spelling for a warning.
  if (source.is_floating() && statement.text.size() < 1000 &&
      contains(statement.text, value.as_text() + ".000")) {
    value = value.as_text() + ".000";
  }
  if (source.is_table()) {
    std::set<std::pair<std::pair<std::size_t, std::size_t>, std::string>> as_written;
    for (const auto& [name, entry] : source.as_table()) {
      as_written.emplace(position(entry, statement), name);
    }
    for (const auto& [where, name] : as_written) {
      value.append(name, convert(source.at(name), name, statement));
    }
  }
  for (std::size_t i = 0; source.is_array() && i < source.size(); ++i) {
    value.push(convert(source.at(i), key, statement));
  }
  value.written_at(statement.place(position(source, statement).first) + ": " + key.substr(0, 200));
  return value;
}

/// A table with one key. toml11's complaint, which quotes "LINE | text", is turned into advice.
Value parse(const Statement& statement) try {
  std::istringstream stream(statement.text + "\n");
  return convert(toml::parse(stream, ""), "", statement);
} catch (const std::exception& error) {
  const auto lines = split(statement.text, '\n');
  std::size_t line = 1;
  for (const std::string_view quote : split(error.what(), '\n')) {
    line = std::lround(to_number(quote.substr(0, quote.find('|'))).value_or(line));
  }
  const std::string_view text = trim(lines[std::min(line - 1, lines.size() - 1)]);
  const char* const advice =
      contains(error.what(), "already") ? "a key is given twice, so keep one"
      : !statement.has_value ? "write 'key = value' or '[table]', and start a comment with '#'"
      : text.ends_with('=')  ? "a value is missing, so add one"
      : contains(text, "\\") ? "text with a backslash needs 'single quotes'"
      : line > 1             ? "put commas between values, and text in quotes"
                 : "put text in quotes, write numbers like 1500 or 0.5, and give one key a line";
  throw InputError(statement.place(line), in_quotes(text) + " is not valid TOML; " + advice);
}

/// The value of `entry`'s key in `table`. It is made from `fresh`, or else `may_exist` must hold.
Value& find_or_add(Value& table, const Value::Entry& entry, Value fresh, const auto& may_exist) {
  Value* found = table.find(entry.key);
  if (found != nullptr && !may_exist(*found)) {
    const std::string first = found->place().substr(0, found->place().rfind(": "));
    entry.value.fail("this key is given twice, first at " + first + "; keep one");
  }
  if (table.entries().size() > 4096) {
    entry.value.fail("this table has more than the limit of 4096 keys");
  }
  return found != nullptr
             ? *found
             : table.append(entry.key, std::move(fresh.written_at(entry.value.place())));
}

}  // namespace

Value parse_toml(std::string_view toml, const std::string& file) {
  using enum Value::Kind;
  const std::string decoded = decode_text(std::string(toml), file);
  Value root = Value::table().written_at(file);
  Value* current = &root;
  std::set<std::string> with_header;  // The places of the tables that have had one.
  const auto holds_tables = [](Value& old) {
    return old.is(table) || (old.is(list) && !old.items().empty() && old.last().is(table));
  };
  for (Statement statement{decoded, file}; statement.cut();) {
    const Value parsed = parse(statement);
    const Value::Entry* entry = &parsed.entries().front();
    Value* into = statement.has_value ? current : &root;
    for (int i = 0; i < statement.key_dots; ++i, entry = &entry->value.entries().front()) {
      into = &find_or_add(*into, *entry, Value::table(), holds_tables);
      into = into->is(list) ? &into->last() : into;
    }
    const bool is_row = !statement.has_value && entry->value.is(list);
    Value& added =
        find_or_add(*into, *entry, is_row ? Value::list() : entry->value, [&](Value& old) {
          return !statement.has_value && old.is(entry->value.kind()) &&
                 !with_header.contains(old.place());
        });
    if (is_row) {
      added.push(entry->value.items().front());
      current = &added.last();
    } else if (!statement.has_value) {
      with_header.insert(added.place());
      current = &added;
    }
  }
  return root;
}

}  // namespace fabricast
