#include "base/value.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast {

Value::Value(Kind kind, double number, std::string_view text)
    : kind_(kind), number_(number), text_(text) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value Value::table(std::initializer_list<Entry> entries) {
  Value value(Kind::table, 0, "");
  value.entries_ = entries;
  return value;
}

Value& Value::written_at(std::string place) {
  place_ = std::move(place);
  return *this;
}

void Value::expect(Kind wanted, std::string_view description) const {
  if (kind_ != wanted) {
    const char* found = is(Kind::null) ? "nothing" : is(Kind::list) ? "a list" : "a table";
    const bool single = is(Kind::boolean) || is(Kind::number) || is(Kind::text);
    fail(fmt::format("expected {}, not {}", description, single ? in_quotes(as_text()) : found));
  }
}

bool Value::as_bool() const {
  const std::string word = is(Kind::text) || is(Kind::number) ? lower_case(trim(as_text())) : "";
  const bool yes = word == "true" || word == "on" || word == "yes" || word == "1";
  if (yes || word == "false" || word == "off" || word == "no" || word == "0") {
    return yes;
  }
  expect(Kind::boolean, "true or false");
  return number_ != 0;
}

double Value::as_number(double lowest, double highest) const {
  const double number = to_number(text_).value_or(number_);
  expect(to_number(text_) ? Kind::text : Kind::number, "a number");
  if (!std::isfinite(number) || number < lowest || number > highest) {
    const std::string range = fmt::format("number from {} to {}", lowest, highest);
    fail(fmt::format("expected a {}, not {}", std::isfinite(number) ? range : "finite number",
                     number));
  }
  return number;
}

int Value::as_count(int lowest, int highest) const {
  return parse_count(as_text(), place_, lowest, highest);
}

std::string Value::as_text() const {
  if (is(Kind::number) || is(Kind::boolean)) {
    return is(Kind::number) ? fmt::format("{}", number_) : fmt::format("{}", number_ != 0);
  }
  expect(Kind::text, "a single value");
  return text_;
}

GpuList Value::as_gpu_list() const {
  std::string spelled = is(Kind::list) ? "" : as_text();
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
  const auto named = [&](const Entry& entry) { return same_name(entry.key, key); };
  const auto found = std::ranges::find_if(entries(), named);
  return found == entries_.end() ? nullptr : &found->value;
}

const Value& Value::at(std::string_view key) const {
  if (const Value* found = find(key)) {
    return *found;
  }
  fail(fmt::format("the key '{}' is missing; add it", key));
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
  Value* present = find(key);
  return present != nullptr ? *present = std::move(value)
                            : append(std::string(key), std::move(value));
}

Value& Value::append(std::string key, Value value) {
  expect(Kind::table, "a table");
  return entries_.emplace_back(Entry{std::move(key), std::move(value)}).value;
}

void Value::erase(std::string_view key) {
  std::erase_if(entries_, [&](const Entry& entry) { return same_name(entry.key, key); });
}

void Value::push(Value item) {
  expect(Kind::list, "a list");
  items_.push_back(std::move(item));
}

}  // namespace fabricast
