#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"

namespace fabricast {

/// A TOML or JSON document, or a part of one, that remembers where it was written. It keeps the
/// parsers' heavy headers out of the code that reads and writes documents.
class Value {
 public:
  enum class Kind { null, boolean, number, text, list, table };
  struct Entry;

  Value() : Value(Kind::null, 0, "") {}
  Value(bool flag) : Value(Kind::boolean, flag ? 1 : 0, "") {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Value(Number number) : Value(Kind::number, static_cast<double>(number), "") {}
  Value(std::string_view text) : Value(Kind::text, 0, text) {}
  Value(const std::string& text) : Value(Kind::text, 0, text) {}
  Value(const char* text) : Value(Kind::text, 0, text) {}
  template <class T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}
  template <class T>
  Value(const std::vector<T>& all) : Value(list()) {
    for (const T& item : all) {
      push(Value(item));
    }
  }
  // Out of line, because inlining them makes every file that builds a document slow to compile.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  static Value list() { return {Kind::list, 0, ""}; }
  static Value table(std::initializer_list<Entry> entries = {});

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind wanted) const { return kind_ == wanted; }
  /// "file:line: key" or a flag, for messages.
  [[nodiscard]] const std::string& place() const { return place_; }
  Value& written_at(std::string place);
  /// Throws an InputError at this value's place.
  [[noreturn]] void fail(const std::string& message) const { throw InputError(place_, message); }

  // The readers below throw an InputError for another kind of value. Text that spells the right
  // kind will do, since `--set` values carry no quotes.
  [[nodiscard]] bool as_bool() const;
  [[nodiscard]] double as_number(double lowest = -HUGE_VAL, double highest = HUGE_VAL) const;
  [[nodiscard]] int as_count(int lowest, int highest) const;
  /// Also spells out a number or a boolean.
  [[nodiscard]] std::string as_text() const;
  [[nodiscard]] Bytes as_bytes() const { return parse_bytes(as_text(), place_); }
  [[nodiscard]] Rate as_rate() const { return parse_rate(as_text(), place_); }
  [[nodiscard]] Duration as_duration() const { return parse_duration(as_text(), place_); }
  [[nodiscard]] Power as_power() const { return parse_power(as_text(), place_); }
  [[nodiscard]] GpuList as_gpu_list() const;
  [[nodiscard]] const std::vector<Value>& items() const;
  /// In the order written.
  [[nodiscard]] const std::vector<Entry>& entries() const;

  /// Keys are compared as names are. Null if the key is absent.
  [[nodiscard]] const Value* find(std::string_view key) const;
  Value* find(std::string_view key) { return const_cast<Value*>(std::as_const(*this).find(key)); }
  /// Throws an InputError if the key is absent.
  [[nodiscard]] const Value& at(std::string_view key) const;
  /// Throws an InputError with a suggestion for any other key.
  void allow_keys(const std::vector<std::string>& known) const;

  /// Replaces or appends an entry, and returns the stored value.
  Value& set(std::string_view key, Value value);
  /// Appends an entry whose key is known to be new, without searching.
  Value& append(std::string key, Value value);
  void erase(std::string_view key);
  void push(Value item);
  /// Of a list that has items.
  Value& last() { return items_.back(); }

 private:
  Value(Kind kind, double number, std::string_view text);
  void expect(Kind wanted, std::string_view description) const;

  Kind kind_;
  double number_;
  std::string text_;
  std::vector<Value> items_;
  std::vector<Entry> entries_;
  std::string place_;
};

struct Value::Entry {
  std::string key;
  Value value;
};

}  // namespace fabricast
