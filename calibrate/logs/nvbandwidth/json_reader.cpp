#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "calibrate/logs/nvbandwidth/test_cases.hpp"
#include "calibrate/logs/readers.hpp"

namespace fabricast {
namespace {

/// Cells are strings, and "N/A" is not zero.
MatrixRow read_row(const Value& row) {
  MatrixRow cells;
  for (const Value& cell : row.items()) {
    const auto figure = cell.is(Value::Kind::null) ? std::nullopt : to_number(cell.as_text());
    cells.push_back(figure ? std::optional(checked_figure(*figure, cell.place())) : std::nullopt);
  }
  return cells;
}

/// A bidirectional test between GPUs stacks its three matrices in one list.
std::vector<std::vector<MatrixRow>> read_matrices(const Value& stacked) {
  const std::vector<Value>& rows = stacked.items();
  const std::size_t columns = rows.empty() ? 0 : rows.front().items().size();
  std::vector<std::vector<MatrixRow>> matrices;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].items().size() != columns || columns == 0 || columns > most_matrix_columns) {
      rows[i].fail(fmt::format("a matrix's rows must be equally long, with 1 to {} cells",
                               most_matrix_columns));
    }
    if (i == 0 || (rows.size() == 3 * columns && i % columns == 0)) {
      matrices.emplace_back();
    }
    matrices.back().push_back(read_row(rows[i]));
  }
  return matrices;
}

/// Each is "0: NAME (BUS): (HOST)".
void read_devices(const Value& devices, Log& log) {
  std::set<std::string> hosts;
  for (const Value& device : devices.items()) {
    const std::string line = device.as_text();
    const std::string_view name = after(line, ": ");
    log.gpu_names.emplace_back(name.substr(0, name.find(" (")));
    hosts.emplace(after(name, "): "));
  }
  log.hosts = std::max(1, static_cast<int>(hosts.size()));
}

void read_case(const Value& entry, Log& log) {
  NvbandwidthCase test{.name = entry.at("name").as_text(), .place = entry.place()};
  if (const Value* matrix = entry.find("bandwidth_matrix");
      matrix != nullptr && !matrix->is(Value::Kind::null)) {
    test.matrices = read_matrices(*matrix);
  }
  if (const Value* description = entry.find("bandwidth_description");
      description != nullptr && description->is(Value::Kind::text)) {
    test.description = description->as_text();
  }
  const Value* status = entry.find("status");
  const std::string outcome = status == nullptr ? "Passed" : status->as_text();
  if (same_name(trim(outcome), "Waived")) {
    log.waived.push_back(test.name);
  } else if (!same_name(trim(outcome), "Passed")) {
    log.failures.push_back(fmt::format("{}: {}", test.name, outcome));
  }
  add_nvbandwidth_case(test, log);
}

}  // namespace

bool is_nvbandwidth_json(std::string_view text) {
  return contains(text, "\"nvbandwidth\"") && contains(text, "\"testcases\"");
}

void read_nvbandwidth_json(std::string_view text, Log& log) {
  const Value document = parse_pasted_json(text, log.file);
  const Value& report = document.at("nvbandwidth");
  if (const Value* devices = report.find("GPU Device list")) {
    read_devices(*devices, log);
  }
  for (const Value& entry : report.at("testcases").items()) {
    read_case(entry, log);
  }
}

}  // namespace fabricast
