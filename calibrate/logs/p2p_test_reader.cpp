#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"

namespace fabricast {
namespace {

/// The sample's default of 40 million integers. Its output does not show the size.
constexpr Bytes copy_size = bytes(160e6);

struct Title {
  enum class Measure { connectivity, one_way, both_ways, latency };
  Measure measure = Measure::connectivity;
  bool enabled = false;
  /// The row's GPU reads from the column's, instead of writing to it.
  bool reads = false;
};
using Measure = Title::Measure;

std::optional<Title> read_title(std::string_view line) {
  if (contains(line, "P2P Connectivity Matrix")) {
    return Title{};
  }
  const bool latency = contains(line, "Latency");
  if (!contains(line, "P2P=") || !(latency || contains(line, "directional"))) {
    return std::nullopt;
  }
  const Measure bandwidth = contains(line, "Bidirectional") ? Measure::both_ways : Measure::one_way;
  return Title{.measure = latency ? Measure::latency : bandwidth,
               .enabled = contains(line, "P2P=Enabled"),
               .reads = contains(line, "P2P Reads")};
}

class P2pReader {
 public:
  P2pReader(std::string_view text, Log& log) : lines_(text, log.file), log_(log) {}

  void read() {
    while (lines_.next()) {
      const bool open = rows_.size() < columns_;
      if (const auto title = read_title(lines_.line())) {
        finish_matrix();
        title_ = title;
      } else if (title_ && is_header()) {
        finish_matrix();
        columns_ = matrix_columns(lines_);
        on_cpu_ = !token_after(lines_.tokens(), "CPU").empty();
        place_ = lines_.place();
      } else if (auto row = open ? matrix_row(lines_, rows_.size(), columns_) : std::nullopt) {
        rows_.push_back(std::move(*row));
      } else {
        read_device();
      }
    }
    finish_matrix();
  }

 private:
  [[nodiscard]] bool is_header() const {
    const std::size_t columns = matrix_columns(lines_);
    const Tokens tokens = lines_.tokens();
    if (columns == 0 || columns == tokens.size()) {
      return false;
    }
    // Markdown doubles or swallows the backslash of "D\D".
    const std::string_view corner = tokens[tokens.size() - columns - 1];
    return corner == "GPU" || corner == "CPU" || (corner.starts_with('D') && corner.ends_with('D'));
  }

  void read_device() {
    const auto fields = split(after(lines_.line(), "Device: "), ',');
    if (fields.size() > 2 && to_whole(fields[0]) == static_cast<double>(log_.gpu_names.size())) {
      log_.gpu_names.emplace_back(trim(fields[1]));
    }
    const auto pair = words(after(lines_.line(), "Device="), " =");
    if (pair.size() == 6 && pair[2] == "Access") {
      const auto src = to_index(pair[0], lines_.place());
      const auto dst = to_index(pair[5], lines_.place());
      if (src && dst) {
        stated_access_[{*src, *dst}] = pair[1] == "CAN";
      }
    }
  }

  /// "P2P=Enabled" falls back to host copies without saying so.
  [[nodiscard]] std::optional<bool> used_p2p(int row, int column) const {
    if (!title_->enabled) {
      return false;
    }
    if (std::max(row, column) < std::ssize(log_.peer_access)) {
      return log_.peer_access[row][column];
    }
    const auto stated = stated_access_.find({row, column});
    return stated == stated_access_.end() ? std::nullopt : std::optional(stated->second);
  }

  [[nodiscard]] std::string name() const {
    const std::string_view state = title_->enabled ? "enabled" : "disabled";
    if (title_->measure == Measure::latency) {
      return fmt::format("lat_{}_{}", state, on_cpu_ ? "cpu" : "gpu");
    }
    return fmt::format("{}_{}", title_->measure == Measure::one_way ? "uni" : "bi", state);
  }

  void add_test(int row, int column, double figure) {
    const int src = title_->reads ? column : row;
    const int dst = title_->reads ? row : column;
    if (row == column) {
      if (title_->measure == Measure::one_way && title_->enabled) {
        log_.memory.push_back({.gpu = row, .rate = gb_per_s(figure)});
      }
    } else if (title_->measure == Measure::latency) {
      log_.latencies.push_back(
          {.src = src, .dst = dst, .p2p = used_p2p(row, column), .time = microseconds(figure)});
    } else {
      CopyTest test{.name = name(), .pulled = title_->reads, .p2p = used_p2p(row, column)};
      if (title_->measure == Measure::one_way) {
        test.flows = {{src, dst, copy_size, gb_per_s(figure)}};
      } else {
        test.flows = {{src, dst, copy_size, gb_per_s(figure / 2)},
                      {dst, src, copy_size, gb_per_s(figure / 2)}};
      }
      log_.copies.push_back(std::move(test));
    }
  }

  void add_measurements() {
    // The CPU table is the cost of queueing a copy, which no link affects.
    for (int row = 0; row < std::ssize(rows_) && !on_cpu_; ++row) {
      for (int column = 0; column < std::ssize(rows_[row]); ++column) {
        if (const double figure = rows_[row][column].value_or(0); figure > 0) {
          add_test(row, column, figure);
        }
      }
    }
    log_.matrices.push_back({name(), title_->measure == Measure::latency ? "us" : "GB/s", rows_});
    check_size(log_);
  }

  void add_connectivity() {
    log_.peer_access.clear();
    for (const MatrixRow& row : rows_) {
      std::vector<bool>& access = log_.peer_access.emplace_back();
      for (const auto& cell : row) {
        access.push_back(cell == 1.0);
      }
    }
  }

  void finish_matrix() {
    if (rows_.size() < columns_) {
      warn_of_lost_rows(log_, place_, rows_.size(), columns_);
    }
    if (!rows_.empty()) {
      log_.gpu_count = std::max(log_.gpu_count, static_cast<int>(columns_));
      if (title_->measure != Measure::connectivity) {
        add_measurements();
      } else if (rows_.size() == columns_) {
        add_connectivity();
      }
    }
    rows_.clear();
    columns_ = 0;
  }

  LineReader lines_;
  Log& log_;
  std::map<std::pair<int, int>, bool> stated_access_;
  std::optional<Title> title_;
  std::string place_;
  bool on_cpu_ = false;
  std::size_t columns_ = 0;
  std::vector<MatrixRow> rows_;
};

}  // namespace

bool is_p2p_test(std::string_view text) {
  return contains(text, "P2P=Enabled") || contains(text, "P2P=Disabled") ||
         contains(text, "P2P Connectivity Matrix") || contains(text, "P2P (Peer-to-Peer) GPU");
}

void read_p2p_test(std::string_view text, Log& log) { P2pReader(text, log).read(); }

}  // namespace fabricast
