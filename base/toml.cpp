#include "base/toml.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <sstream>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/core.h>
#include <toml.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml_plain.hpp"
#include "base/toml_statements.hpp"

namespace fabricast {
namespace {

using Kind = TomlStatement::Kind;

/// A table, array of tables or value while the file's statements are being put together.
struct Branch {
  std::string key;
  /// An empty table or list while it has children.
  Value value;
  /// Later statements may add to it.
  bool open = true;
  bool has_header = false;
  std::vector<std::unique_ptr<Branch>> children;
  std::map<std::string, Branch*> by_name;

  Branch& add(const std::string& child_key, Value child_value) {
    children.push_back(std::make_unique<Branch>(Branch{child_key, std::move(child_value)}));
    return *children.back();
  }

  /// The child of that name in any spelling, and whether it had to be made from `otherwise`.
  std::pair<Branch*, bool> child(const std::string& child_key, Value otherwise) {
    constexpr std::size_t most_keys = 4096;
    std::string name = lower_case(child_key);
    std::ranges::replace(name, '_', '-');
    const auto [found, fresh] = by_name.emplace(std::move(name), nullptr);
    if (by_name.size() > most_keys) {
      otherwise.fail(fmt::format("this table has more than the limit of {} keys", most_keys));
    }
    if (fresh) {
      found->second = &add(child_key, std::move(otherwise));
    }
    return {found->second, fresh};
  }

  Value finish() {
    for (const auto& branch : children) {
      if (value.is(Value::Kind::list)) {
        value.push(branch->finish());
      } else {
        value.append(branch->key, branch->finish());
      }
    }
    return std::move(value);
  }
};

/// A table's entries in the order written, which toml11 does not keep.
std::vector<const toml::table::value_type*> in_order(const toml::table& table, bool as_written) {
  std::map<std::tuple<std::size_t, std::size_t, std::string>, const toml::table::value_type*>
      sorted;
  for (const auto& entry : table) {
    if (as_written && table.size() > 1) {
      const auto location = entry.second.location();
#if TOML11_VERSION_MAJOR >= 4
      sorted[{location.first_line_number(), location.first_column_number(), entry.first}] = &entry;
#else
      sorted[{location.line(), location.column(), entry.first}] = &entry;
#endif
    } else {
      sorted[{0, 0, entry.first}] = &entry;
    }
  }
  std::vector<const toml::table::value_type*> entries(sorted.size());
  std::ranges::transform(sorted, entries.begin(), [](const auto& pair) { return pair.second; });
  return entries;
}

class Assembler {
 public:
  explicit Assembler(const std::string& file) : file_(file) { root_.value.written_at(file); }

  void add(const TomlStatement& statement) {
    statement_ = &statement;
    braces_seen_ = 0;
    Branch* table = statement.kind == Kind::assignment ? current_ : &root_;
    if (auto plain = read_plain_statement(statement, file_)) {
      put(*table, plain->key, std::move(plain->value));
      return;
    }
    const auto* part = &*parsed().as_table().begin();
    for (int i = 1; i < statement.key_parts; ++i) {
      table = &descend(*table, part->first);
      part = &*part->second.as_table().begin();
    }
    put(*table, part->first, convert(part->second, part->first, statement.line));
  }

  Value finish() { return root_.finish(); }

 private:
  /// A header has no use for its `value`.
  void put(Branch& table, const std::string& key, Value value) {
    if (statement_->kind == Kind::assignment) {
      const auto [branch, fresh] = table.child(key, std::move(value));
      refuse_repeat(!fresh, *branch);
      branch->open = false;
    } else if (statement_->kind == Kind::table_header) {
      current_ = table.child(key, placed(Value::table(), key)).first;
      refuse_repeat(std::exchange(current_->has_header, true) || !current_->open, *current_);
    } else {
      Branch& array = *table.child(key, placed(Value::list(), key)).first;
      refuse_repeat(!array.open || !array.value.is(Value::Kind::list), array);
      array.has_header = true;
      current_ = &array.add(key, placed(Value::table(), key));
    }
  }

  [[noreturn]] void fail(const std::string& message) const {
    throw InputError(fmt::format("{}:{}", file_, statement_->line), message);
  }

  void refuse_repeat(bool repeated, const Branch& first) const {
    if (repeated) {
      fail(fmt::format("{} is given twice, first at {}; keep one", in_quotes(first.key),
                       first.value.place().substr(0, first.value.place().rfind(": "))));
    }
  }

  [[nodiscard]] Value placed(Value value, const std::string& key, int line = 0) const {
    value.written_at(fmt::format("{}:{}: {}", file_, line > 0 ? line : statement_->line, key));
    return value;
  }

  Branch& descend(Branch& table, const std::string& key) const {
    Branch& inner = *table.child(key, placed(Value::table(), key)).first;
    refuse_repeat(!inner.open, inner);
    return inner.value.is(Value::Kind::list) ? *inner.children.back() : inner;
  }

  /// Large fabrics repeat most of their lines, so each is parsed once.
  const toml::value& parsed() {
    const auto [known, fresh] = parsed_.try_emplace(statement_->text);
    if (fresh) {
      try {
        std::istringstream stream(statement_->text);
        known->second = toml::parse(stream, "");
      } catch (const std::exception& error) {
        fail(fmt::format("{} is not valid TOML; {}", in_quotes(trim(statement_->text)),
                         advice(error.what())));
      }
    }
    return known->second;
  }

  [[nodiscard]] std::string_view advice(std::string_view complaint) const {
    if (complaint.find("already") != std::string_view::npos) {
      return "a key is given twice, so keep one";
    }
    return statement_->text.find('\\') != std::string::npos
               ? "text with a backslash needs 'single quotes'"
               : "put text in quotes, and write numbers like 8 or 0.5";
  }

  Value convert(const toml::value& source, const std::string& key, int line) {
    Value value;
    if (source.is_table()) {
      const std::vector<int>& lines = statement_->brace_lines;
      line = lines[std::min(braces_seen_++, lines.size() - 1)];
      // Asking toml11 for a position costs a pass over the statement.
      constexpr std::size_t short_statement = 4096;
      value = Value::table();
      for (const auto* entry :
           in_order(source.as_table(), statement_->text.size() < short_statement)) {
        value.append(entry->first, convert(entry->second, entry->first, line));
      }
    } else if (source.is_array()) {
      value = Value::list();
      for (const toml::value& item : source.as_array()) {
        value.push(convert(item, key, line));
      }
    } else if (source.is_boolean()) {
      value = source.as_boolean();
    } else if (source.is_integer()) {
      value = source.as_integer();
    } else if (source.is_floating()) {
      value = source.as_floating();
    } else {
      value = toml::get<std::string>(source);
    }
    return placed(std::move(value), key, line);
  }

  const std::string& file_;
  Branch root_{.value = Value::table()};
  Branch* current_ = &root_;
  const TomlStatement* statement_ = nullptr;
  std::size_t braces_seen_ = 0;
  std::unordered_map<std::string, toml::value> parsed_;
};

}  // namespace

Value parse_toml(std::string_view text, const std::string& file) {
  Assembler assembler(file);
  for (const TomlStatement& statement :
       toml_statements(decode_text(std::string(text), file), file)) {
    assembler.add(statement);
  }
  return assembler.finish();
}

Value read_toml_file(const std::string& path) {
  return parse_toml(read_text_file(path, mib(16)), path);
}

}  // namespace fabricast
