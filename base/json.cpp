#include "base/json.hpp"

#include <cmath>
#include <cstdint>
#include <map>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace fabricast {
namespace {

using Json = nlohmann::ordered_json;
constexpr std::size_t deepest_nesting = 64;
constexpr std::size_t most_values = 5'000'000;
constexpr std::size_t longest_place = 400;

/// Builds a Value from the library's parse events. Its own document would take quadratic time
/// over a long list of objects, or an object with many keys.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(std::string file) : file_(std::move(file)) {}
  Value take() { return std::move(document_); }

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(number_integer_t number) override { return add(number); }
  bool number_unsigned(number_unsigned_t number) override { return add(number); }
  bool number_float(double number, const std::string& /*text*/) override { return add(number); }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Value::table()); }
  bool start_array(std::size_t /*size*/) override { return open(Value::list()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    open_.back().key = std::move(name);
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string message = error.what();
    throw InputError(file_, "not valid JSON: " + message.substr(message.find("] ") + 2, 300));
  }

 private:
  struct Container {
    Value value;
    /// Of the entry being read.
    std::string key;
    /// A table's entries so far. As in most parsers, the last of a repeated key counts.
    std::vector<Value::Entry> entries;
    std::map<std::string, std::size_t> positions;
  };

  [[nodiscard]] std::string next_place() const {
    if (open_.empty()) {
      return file_;
    }
    const Container& parent = open_.back();
    const bool at_top = open_.size() == 1;
    const std::string place =
        parent.value.is(Value::Kind::list)
            ? fmt::format("{}{}[{}]", parent.value.place(), at_top ? ": " : "",
                          parent.value.items().size())
            : fmt::format("{}{}{}", parent.value.place(), at_top ? ": " : ".", parent.key);
    return place.substr(0, file_.size() + longest_place);
  }

  bool add(Value value) {
    if (++count_ > most_values) {
      throw InputError(file_, fmt::format("more values than the limit of {}", most_values));
    }
    value.written_at(next_place());
    if (open_.empty()) {
      document_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.value.is(Value::Kind::list)) {
      parent.value.push(std::move(value));
    } else {
      const auto [found, is_new] = parent.positions.try_emplace(parent.key, parent.entries.size());
      if (is_new) {
        parent.entries.push_back({std::move(parent.key), {}});
      }
      parent.entries[found->second].value = std::move(value);
    }
    return true;
  }

  bool open(Value container) {
    if (open_.size() == deepest_nesting) {
      throw InputError(file_, fmt::format("nested deeper than the limit of {}", deepest_nesting));
    }
    container.written_at(next_place());
    open_.push_back({std::move(container)});
    return true;
  }

  bool close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    for (auto& [name, value] : closed.entries) {
      closed.value.append(std::move(name), std::move(value));
    }
    return add(std::move(closed.value));
  }

  std::string file_;
  std::vector<Container> open_;
  Value document_;
  std::size_t count_ = 0;
};

Json number_to_library(const Value& value) {
  const std::string spelled = value.as_text();
  if (spelled.ends_with("nan") || spelled.ends_with("inf")) {
    return nullptr;
  }
  const double number = value.as_number();
  const bool whole = number == std::floor(number) && std::abs(number) < 9e15;
  return whole ? Json(static_cast<std::int64_t>(number)) : Json(number);
}

Json to_library(const Value& value) {
  Json json;
  switch (value.kind()) {
    case Value::Kind::null:
      break;
    case Value::Kind::boolean:
      return value.as_bool();
    case Value::Kind::number:
      return number_to_library(value);
    case Value::Kind::text:
      return value.as_text();
    case Value::Kind::list:
      json = Json::array();
      for (const Value& item : value.items()) {
        json.push_back(to_library(item));
      }
      break;
    case Value::Kind::table:
      json = Json::object();
      for (const auto& [key, item] : value.entries()) {
        json[key] = to_library(item);
      }
      break;
  }
  return json;
}

}  // namespace

Value parse_json(std::string_view text, const std::string& file) {
  Builder builder(file);
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return builder.take();
}

std::string to_json(const Value& value) {
  return to_library(value).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fabricast
