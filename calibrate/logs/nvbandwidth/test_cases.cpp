#include "calibrate/logs/nvbandwidth/test_cases.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"

// The arrows that nvbandwidth prints can oppose the flow of data, so only a test's name counts.
namespace fabricast {
namespace {

/// The tool's default; its output does not show the size.
constexpr Bytes copy_size = mib(512);

CopyFlow measured(int src, int dst, double figure) {
  return {src, dst, copy_size, gb_per_s(figure), std::max(src, dst)};
}

/// nvbandwidth makes these twice as long, so that they outlast the measured copy.
CopyFlow interfering(int src, int dst) {
  return {src, dst, 2 * copy_size, std::nullopt, std::max(src, dst)};
}

struct Cell {
  int row = 0;
  int column = 0;
  int columns = 0;
  double figure = 0;
};

/// The figure is one direction of one GPU, even in a "bidirectional" test.
std::vector<CopyFlow> host_flows(std::string_view name, const Cell& cell) {
  const bool upward = !name.starts_with("host_to");
  const bool all = contains(name, "all_");
  std::vector<CopyFlow> flows;
  for (int gpu = all ? 0 : cell.column; gpu < (all ? cell.columns : cell.column + 1); ++gpu) {
    const int src = upward ? gpu : host_end;
    const int dst = upward ? host_end : gpu;
    flows.push_back(gpu == cell.column ? measured(src, dst, cell.figure) : interfering(src, dst));
    if (contains(name, "bidirectional")) {
      flows.push_back(interfering(dst, src));
    }
  }
  return flows;
}

/// The row's GPU does the copying.
std::vector<CopyFlow> peer_flows(std::string_view name, const Cell& cell, bool total) {
  const bool reads = contains(name, "_read_");
  const int src = reads ? cell.column : cell.row;
  const int dst = reads ? cell.row : cell.column;
  if (!contains(name, "bidirectional")) {
    return {measured(src, dst, cell.figure)};
  }
  if (total) {
    return {measured(src, dst, cell.figure / 2), measured(dst, src, cell.figure / 2)};
  }
  return {measured(src, dst, cell.figure), interfering(dst, src)};
}

void add_cell(std::string_view name, const Cell& cell, bool total, Log& log) {
  const bool between_gpus = contains(name, "device_to_device_") && cell.row != cell.column;
  const bool with_host =
      (name.starts_with("host_to_") || contains(name, "_to_host_")) && cell.row == 0;
  const Duration latency = microseconds(cell.figure / 1000);
  const bool by_kernel = name.ends_with("_sm");
  if (name == "device_local_copy") {
    log.memory.push_back({.gpu = cell.column, .rate = gb_per_s(2 * cell.figure)});
  } else if (name == "host_device_latency_sm") {
    log.latencies.push_back({LatencyTest::Method::read, host_end, cell.column, true, latency});
  } else if (between_gpus && contains(name, "latency")) {
    log.latencies.push_back({LatencyTest::Method::read, cell.column, cell.row, true, latency});
  } else if (between_gpus && contains(name, "memcpy")) {
    log.copies.push_back({.name = std::string(name),
                          .by_kernel = by_kernel,
                          .pulled = contains(name, "_read_"),
                          .flows = peer_flows(name, cell, total)});
  } else if (with_host && contains(name, "memcpy")) {
    log.copies.push_back({.name = std::string(name),
                          .by_kernel = by_kernel,
                          .pulled = name.starts_with("host_to"),
                          .flows = host_flows(name, cell)});
  }
}

void add_cells(const NvbandwidthCase& test, Log& log) {
  const bool total = test.matrices.size() == 3 || contains(test.description, "Total");
  const std::vector<MatrixRow>& rows = total ? test.matrices.back() : test.matrices.front();
  const int columns = static_cast<int>(rows.front().size());
  log.gpu_count = std::max(log.gpu_count, columns);
  const bool square = contains(test.name, "device_to_device") && !contains(test.name, "_all");
  if (square && std::ssize(rows) < columns) {
    warn_of_lost_rows(log, test.place, rows.size(), rows.front().size());
  }
  // Each figure of these tests involves every GPU of one host.
  constexpr int most_gpus_in_a_host = 64;
  if (contains(test.name, "all_") && columns > most_gpus_in_a_host) {
    return;
  }
  for (int row = 0; row < std::min<std::ptrdiff_t>(std::ssize(rows), columns); ++row) {
    for (int column = 0; column < columns; ++column) {
      if (const double figure = rows[row][column].value_or(0); figure > 0) {
        add_cell(test.name, {row, column, columns, figure}, total, log);
      }
    }
  }
}

}  // namespace

void add_nvbandwidth_case(const NvbandwidthCase& test, Log& log) {
  if (test.matrices.empty()) {
    return;
  }
  const bool latency = contains(test.description, "(ns)") || contains(test.name, "latency");
  static constexpr std::array<std::string_view, 3> parts{"_1", "_2", "_total"};
  for (std::size_t i = 0; i < test.matrices.size(); ++i) {
    const std::string part(test.matrices.size() == parts.size() ? parts.at(i) : "");
    log.matrices.push_back({test.name + part, latency ? "ns" : "GB/s", test.matrices[i]});
  }
  add_cells(test, log);
  check_size(log);
}

}  // namespace fabricast
