#include "base/json.hpp"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace fabricast {
namespace {

using Json = nlohmann::ordered_json;
constexpr int deepest_nesting = 64;

Value from_library(const Json& json, const std::string& file, const std::string& path) {
  Value value;
  if (json.is_object()) {
    value = Value::table();
    for (const auto& entry : json.items()) {
      const std::string below = path.empty() ? entry.key() : path + "." + entry.key();
      value.append(entry.key(), from_library(entry.value(), file, below));
    }
  } else if (json.is_array()) {
    value = Value::list();
    for (const Json& item : json) {
      value.push(from_library(item, file, fmt::format("{}[{}]", path, value.items().size())));
    }
  } else if (json.is_boolean()) {
    value = json.get<bool>();
  } else if (json.is_number()) {
    value = json.get<double>();
  } else if (json.is_string()) {
    value = json.get<std::string>();
  }
  value.written_at(path.empty() ? file : file + ": " + path);
  return value;
}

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
  const auto check_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > deepest_nesting) {
      throw InputError(file, fmt::format("nested deeper than the limit of {}", deepest_nesting));
    }
    return true;
  };
  try {
    return from_library(Json::parse(text, check_depth, true, /*ignore_comments=*/true), file, "");
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    throw InputError(file, "not valid JSON: " + message.substr(message.find("] ") + 2, 300));
  }
}

std::string to_json(const Value& value) {
  return to_library(value).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fabricast
