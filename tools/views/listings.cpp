#include <fmt/core.h>

#include "api/commands/import.hpp"
#include "api/commands/inspect.hpp"
#include "api/commands/list.hpp"
#include "base/text.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/log_text.hpp"
#include "tools/render/text_table.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

std::string cell_text(const Value& value) {
  if (value.is(Value::Kind::number)) {
    const double figure = value.as_number();
    return figure < 1e8 ? fmt::format("{:.5g}", figure) : fmt::format("{:.1f} B", figure / 1e9);
  }
  if (value.is(Value::Kind::boolean)) {
    return value.as_bool() ? "yes" : "no";
  }
  return value.is(Value::Kind::null) ? "-" : value.as_text();
}

}  // namespace

std::string text_of(const ListResult& result) {
  std::vector<std::string> tables;
  for (const auto& [kind, rows] : result.kinds.entries()) {
    std::vector<Column> columns;
    for (const Value::Entry& entry : rows.items().front().entries()) {
      columns.push_back({columns.empty() ? kind : entry.key,
                         [&](const Value& row) { return cell_text(row.at(entry.key)); }});
    }
    tables.push_back(table_of(rows, columns));
  }
  return join(tables, "\n");
}

std::string text_of(const InspectResult& result) {
  if (const Log* log = std::get_if<Log>(&result.content)) {
    return log_text(*log);
  }
  const Model* model = std::get_if<Model>(&result.content);
  TextTable table({"file", model != nullptr ? model->source : result.request.file});
  const Value fields = result.fields();
  for (const auto& [key, value] : fields.entries()) {
    if (!value.is(Value::Kind::null)) {
      table.add_row({key, value.as_text()});
    }
  }
  return table.render() + (!std::holds_alternative<TopologyDump>(result.content)
                               ? ""
                               : "\nMake a fabric file from it with 'fabricast import'.\n");
}

std::string text_of(const ImportResult& result) {
  std::string text = fmt::format("Wrote {}: {}.\nCheck these guesses, which head the file:\n",
                                 result.request.output, fabric_headline(result.fabric.spec));
  for (const std::string& guess : result.fabric.guesses) {
    text += wrapped("- " + guess, "  ");
  }
  return text;
}

}  // namespace fabricast
