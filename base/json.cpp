#include "base/json.hpp"

#include <unordered_map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace fabricast {
namespace {

using Json = nlohmann::ordered_json;
constexpr auto npos = std::string_view::npos;

/// Builds a Value from the library's parse events. Its own document would take quadratic time
/// over an object with many keys, and cannot stop at a limit.
struct Builder {
  struct Container {
    Value value;
    /// Of the entry being read.
    std::string key;
    /// For the keys so far. As in most parsers, the last of a repeated key counts.
    std::unordered_map<std::string, std::size_t> positions;
  };
  const std::string& file;
  /// The first is a list that receives the document.
  std::vector<Container> open{{Value::list()}};
  int count = 0;

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(std::int64_t number) { return add(number); }
  bool number_unsigned(std::uint64_t number) { return add(number); }
  bool number_float(double number, const std::string& /*text*/) { return add(number); }
  bool string(std::string& text) { return add(text); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return start(Value::table()); }
  bool start_array(std::size_t /*size*/) { return start(Value::list()); }
  bool end_object() { return end_array(); }
  bool end_array() {
    Value closed = std::move(open.back().value);
    open.pop_back();
    return store(std::move(closed));
  }
  bool key(std::string& name) {
    open.back().key = std::move(name);
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) {
    const std::string_view said = error.what();
    const auto cause = said.substr(0, said.find("; last read")).substr(said.find("] ") + 2, 300);
    throw InputError(fmt::format("{}: not valid JSON: {}; was it cut short?", file, cause));
  }

  Value&& placed(Value&& value) {
    if (open.size() > 65 || ++count > 5'000'000) {
      throw InputError(file, "the limit is 64 levels of nesting and 5 million values");
    }
    const auto& [parent, name, positions] = open.back();
    const bool in_list = parent.is(Value::Kind::list);
    const char* separator = open.size() == 2 ? ": " : in_list ? "" : ".";
    const std::string step = in_list ? fmt::format("[{}]", parent.items().size()) : name;
    std::string path;
    path.reserve(std::min<std::size_t>(parent.place().size() + step.size() + 2, 256));
    path.append(parent.place(), 0, file.size() + 400).append(separator).append(step, 0, 100);
    return std::move(value.written_at(open.size() == 1 ? std::string(file) : std::move(path)));
  }

  bool start(Value container) {
    open.push_back({placed(std::move(container))});
    return true;
  }

  bool add(Value&& value) { return store(placed(std::move(value))); }

  bool store(Value&& value) {
    auto& [parent, name, positions] = open.back();
    if (parent.is(Value::Kind::list)) {
      parent.push(std::move(value));
    } else if (const auto [at, is_new] = positions.emplace(name, positions.size()); is_new) {
      parent.append(name, std::move(value));
    } else {
      const_cast<Value&>(parent.entries()[at->second].value) = std::move(value);
    }
    return true;
  }
};

Json to_library(const Value& value) {
  using enum Value::Kind;
  Json json = value.is(list) ? Json::array() : value.is(table) ? Json::object() : Json();
  if (value.is(list)) {
    std::ranges::transform(value.items(), std::back_inserter(json), to_library);
  } else if (value.is(table)) {
    for (const auto& [key, item] : value.entries()) {
      json[key] = to_library(item);
    }
  } else if (value.is(number)) {
    const double figure = to_number(value.as_text()).value_or(NAN);
    const bool whole = figure == std::floor(figure) && std::abs(figure) < 9e15;
    json = whole ? Json(static_cast<std::int64_t>(figure)) : Json(figure);
  } else if (!value.is(null)) {
    json = value.is(text) ? Json(value.as_text()) : Json(value.as_bool());
  }
  return json;
}

/// The string, word or single character that `text` starts with.
std::string_view first_token(std::string_view text) {
  std::size_t end = std::max<std::size_t>(1, text.find_first_of(" \t\n,:[]{}\""));
  for (bool in_string = text[0] == '"'; in_string && end < text.size();) {
    in_string = text[end] != '"';
    end += text[end] == '\\' ? 2 : 1;
  }
  return text.substr(0, end);
}

}  // namespace

Value parse_json(std::string_view text, const std::string& file) {
  Builder builder{file};
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return std::move(builder.open.front().value.last());
}

Value parse_pasted_json(std::string_view text, const std::string& file) {
  text = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  auto start = text.find('{');
  while (start != npos && !trim(text.substr(start + 1)).starts_with('"')) {
    start = text.find('{', start + 1);
  }
  std::string json;
  if (const auto end = text.rfind('}'); end != npos && start < end) {
    // Empty lines keep the line numbers of errors true.
    json.assign(std::ranges::count(text.substr(0, start), '\n'), '\n');
    text = text.substr(start, end + 1 - start);
  }
  while (!text.empty()) {
    const std::string_view token = first_token(text);
    text.remove_prefix(token.size());
    const bool is_no_number = token == "NaN" || token == "Infinity" || token == "-Infinity";
    const bool is_last_comma = token == "," && trim(text).substr(0, 1).find_first_of("}]") == 0;
    json += is_no_number ? "null" : is_last_comma ? "" : token;
  }
  return parse_json(json, file);
}

std::string to_json(const Value& value) {
  return to_library(value).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fabricast
