#include "base/toml.hpp"

#include <algorithm>
#include <sstream>
#include <tuple>

#include <fmt/core.h>
#include <toml.hpp>

#include "base/error.hpp"
#include "base/files.hpp"

namespace fabricast {
namespace {

Value from_library(const toml::value& source, const std::string& file, const std::string& key) {
  Value value;
  if (source.is_table()) {
    std::vector<std::tuple<std::size_t, std::size_t, std::string>> written;
    for (const auto& [name, item] : source.as_table()) {
      const auto location = item.location();
      written.emplace_back(location.line(), location.column(), name);
    }
    std::sort(written.begin(), written.end());
    value = Value::table();
    for (const auto& [line, column, name] : written) {
      value.append(name, from_library(source.as_table().at(name), file, name));
    }
  } else if (source.is_array()) {
    value = Value::list();
    for (const toml::value& item : source.as_array()) {
      value.push(from_library(item, file, key));
    }
  } else if (source.is_boolean()) {
    value = source.as_boolean();
  } else if (source.is_integer()) {
    value = source.as_integer();
  } else if (source.is_floating()) {
    value = source.as_floating();
  } else if (source.is_string()) {
    value = toml::get<std::string>(source);
  }
  value.written_at(key.empty() ? file
                               : fmt::format("{}:{}: {}", file, source.location().line(), key));
  return value;
}

}  // namespace

Value parse_toml(std::string_view text, const std::string& file) {
  std::istringstream stream{std::string(text)};
  try {
    return from_library(toml::parse(stream, file), file, "");
  } catch (const toml::exception& error) {
    throw InputError(fmt::format("{}:{}", file, error.location().line()),
                     fmt::format("not valid TOML\n{}", error.what()));
  }
}

Value read_toml_file(const std::string& path) {
  return parse_toml(read_text_file(path, mib(1)), path);
}

}  // namespace fabricast
