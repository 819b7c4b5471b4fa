#include "base/value.hpp"

#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast {

Value::Value() = default;
Value::Value(bool flag) : kind_(Kind::boolean), number_(flag ? 1 : 0) {}
Value::Value(double number) : kind_(Kind::number), number_(number) {}
Value::Value(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
Value::Value(std::string_view text) : Value(std::string(text)) {}
Value::Value(const char* text) : Value(std::string(text)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value Value::list() {
  Value value;
  value.kind_ = Kind::list;
  return value;
}

Value Value::table() { return table({}); }

Value Value::table(std::initializer_list<Entry> entries) {
  Value value;
  value.kind_ = Kind::table;
  value.entries_ = entries;
  return value;
}

Value& Value::written_at(std::string place) {
  place_ = std::move(place);
  return *this;
}

void Value::fail(const std::string& message) const { throw InputError(place_, message); }

void Value::expect(Kind wanted, std::string_view description) const {
  if (kind_ == wanted) {
    return;
  }
  const std::string found = is(Kind::null)    ? "nothing"
                            : is(Kind::list)  ? "a list"
                            : is(Kind::table) ? "a table"
                                              : in_quotes(as_text());
  fail(fmt::format("expected {}, not {}", description, found));
}

bool Value::as_bool() const {
  if (is(Kind::text) || is(Kind::number)) {
    const std::string word = lower_case(trim(as_text()));
    if (word == "true" || word == "on" || word == "yes" || word == "1") {
      return true;
    }
    if (word == "false" || word == "off" || word == "no" || word == "0") {
      return false;
    }
  }
  expect(Kind::boolean, "true or false");
  return number_ != 0;
}

double Value::as_number() const {
  if (const auto spelled = to_number(text_)) {
    return *spelled;
  }
  expect(Kind::number, "a number");
  if (!std::isfinite(number_)) {
    fail(fmt::format("expected a finite number, not {}", number_));
  }
  return number_;
}

double Value::as_number(double lowest, double highest) const {
  const double number = as_number();
  if (number < lowest || number > highest) {
    fail(fmt::format("expected a number from {} to {}, not {}", lowest, highest, number));
  }
  return number;
}

int Value::as_count(int lowest, int highest) const {
  return parse_count(as_text(), place_, lowest, highest);
}

std::string Value::as_text() const {
  if (is(Kind::number)) {
    return fmt::format("{}", number_);
  }
  if (is(Kind::boolean)) {
    return number_ != 0 ? "true" : "false";
  }
  expect(Kind::text, "a single value");
  return text_;
}

Bytes Value::as_bytes() const { return parse_bytes(as_text(), place_); }
Rate Value::as_rate() const { return parse_rate(as_text(), place_); }
Duration Value::as_duration() const { return parse_duration(as_text(), place_); }
Power Value::as_power() const { return parse_power(as_text(), place_); }

GpuList Value::as_gpu_list() const {
  if (!is(Kind::list)) {
    return parse_gpu_list(as_text(), place_);
  }
  std::string spelled;
  for (const Value& item : items_) {
    spelled += item.as_text() + ",";
  }
  return parse_gpu_list(spelled, place_);
}

const std::vector<Value>& Value::items() const {
  expect(Kind::list, "a list");
  return items_;
}

const std::vector<Value::Entry>& Value::entries() const {
  expect(Kind::table, "a table");
  return entries_;
}

const Value* Value::find(std::string_view key) const {
  for (const Entry& entry : entries()) {
    if (same_name(entry.key, key)) {
      return &entry.value;
    }
  }
  return nullptr;
}

Value* Value::find(std::string_view key) {
  return const_cast<Value*>(std::as_const(*this).find(key));
}

const Value& Value::at(std::string_view key) const {
  const Value* found = find(key);
  if (found == nullptr) {
    fail(fmt::format("the key '{}' is missing; add it", key));
  }
  return *found;
}

void Value::allow_keys(const std::vector<std::string>& known) const {
  for (const Entry& entry : entries()) {
    index_of_name("key", entry.key, known, entry.value.place());
    if (find(entry.key) != &entry.value) {
      entry.value.fail("this key is given twice; keep one");
    }
  }
}

Value& Value::set(std::string_view key, Value value) {
  if (Value* present = find(key)) {
    return *present = std::move(value);
  }
  append(std::string(key), std::move(value));
  return entries_.back().value;
}

void Value::append(std::string key, Value value) {
  expect(Kind::table, "a table");
  entries_.push_back({std::move(key), std::move(value)});
}

void Value::erase(std::string_view key) {
  std::erase_if(entries_, [&](const Entry& entry) { return same_name(entry.key, key); });
}

void Value::push(Value item) {
  expect(Kind::list, "a list");
  items_.push_back(std::move(item));
}

}  // namespace fabricast
