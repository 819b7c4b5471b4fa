#include "tools/render/csv_writer.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace fabricast {
namespace {

bool fits_a_cell(const Value& value) {
  if (value.is(Value::Kind::list)) {
    return std::ranges::all_of(value.items(), fits_a_cell);
  }
  return !value.is(Value::Kind::table);
}

std::string spelled(const Value& value) {
  if (value.is(Value::Kind::list)) {
    std::vector<std::string> items;
    for (const Value& item : value.items()) {
      items.push_back(spelled(item));
    }
    return join(items, " ");
  }
  return value.is(Value::Kind::null) ? "" : value.as_text();
}

std::string cell(const Value& value) {
  std::string text = spelled(value);
  if (!value.is(Value::Kind::number) && trim(text).find_first_of("=+-@") == 0) {
    text.insert(0, 1, '\'');
  }
  if (text.find_first_of(",;\"\n\r\t") == std::string::npos) {
    return text;
  }
  std::string enclosed = "\"";
  for (const char c : text) {
    enclosed.append(c == '"' ? 2 : 1, c);
  }
  return enclosed + '"';
}

}  // namespace

std::string to_csv(const Value& rows) {
  std::vector<std::string> columns;
  for (const Value& row : rows.items()) {
    for (const auto& [key, value] : row.entries()) {
      if (fits_a_cell(value) && std::ranges::find(columns, key) == columns.end()) {
        columns.push_back(key);
      }
    }
  }
  std::string csv = join(columns, ",") + "\n";
  for (const Value& row : rows.items()) {
    std::vector<std::string> cells;
    for (const std::string& column : columns) {
      const Value* value = row.find(column);
      cells.push_back(value != nullptr && fits_a_cell(*value) ? cell(*value) : "");
    }
    csv += join(cells, ",") + "\n";
  }
  return csv;
}

}  // namespace fabricast
