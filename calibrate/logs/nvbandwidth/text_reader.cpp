#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "calibrate/logs/nvbandwidth/test_cases.hpp"
#include "calibrate/logs/readers.hpp"

namespace fabricast {
namespace {

constexpr const char* unnamed = "unnamed";

/// The name of a test that follows `label`, or nothing.
std::string test_after(Tokens tokens, std::string_view label) {
  std::string_view name = token_after(tokens, label);
  name = name.substr(0, name.find('.'));
  const bool known = name.ends_with("_ce") || name.ends_with("_sm") ||
                     name.starts_with("device_") || name.starts_with("multinode_");
  return known ? std::string(name) : "";
}

bool is_description(std::string_view line) {
  return contains(line, "(column)") || (contains(line, "memcpy ") && contains(line, "(GB/s)"));
}

class NvbandwidthReader {
 public:
  NvbandwidthReader(std::string_view text, Log& log) : lines_(text, log.file), log_(log) {}

  void read() {
    while (lines_.next()) {
      if (!read_frame() && !read_matrix()) {
        read_device();
      }
    }
    finish_case();
    log_.hosts = std::max(log_.hosts, static_cast<int>(hosts_.size()));
  }

 private:
  /// The lines around a test's matrices.
  bool read_frame() {
    const std::string_view line = lines_.line();
    const Tokens tokens = lines_.tokens();
    if (const std::string name = test_after(tokens, "Running"); !name.empty()) {
      finish_case();
      case_.name = name;
    } else if (const std::string summed = test_after(tokens, "SUM"); !summed.empty()) {
      // Bidirectional tests put a sum below each of their matrices.
      columns_ = 0;
      if (case_.name.empty()) {
        case_.name = summed;
        finish_case();
      }
    } else if (contains(line, "Waived") || contains(line, "Waiving ")) {
      // Releases name the test here, on a "Running" line above, or not at all.
      const std::string named = test_after(tokens, "Waiving");
      const bool running = !case_.name.empty() && case_.matrices.empty();
      const std::string fallback = running ? case_.name : unnamed;
      log_.waived.push_back(named.empty() ? fallback : named);
      finish_case();
    } else if (is_description(line)) {
      if (!case_.matrices.empty() && !contains(case_.name, "device_to_device_bidirectional")) {
        finish_case();
      }
      case_.description = line;
      case_.place = lines_.place();
      awaits_header_ = true;
      columns_ = 0;
    } else {
      return false;
    }
    return true;
  }

  bool read_matrix() {
    if (awaits_header_) {
      columns_ = matrix_columns(lines_);
      awaits_header_ = columns_ == 0;
      rows_ = 0;
      return !awaits_header_;
    }
    auto row = rows_ < columns_ ? matrix_row(lines_, rows_, columns_) : std::nullopt;
    if (!row) {
      return false;
    }
    if (rows_++ == 0) {
      case_.matrices.emplace_back();
    }
    case_.matrices.back().push_back(std::move(*row));
    return true;
  }

  /// "Device 0: NAME (BUS)", or with MPI "Process 4 (HOST): device 0: NAME (BUS)".
  void read_device() {
    const std::string_view line = lines_.line();
    const bool by_process = contains(line, "Process ") && contains(line, "): device ");
    const std::string_view numbered = after(line, by_process ? "Process " : "Device ");
    const std::string_view number = numbered.substr(0, numbered.find_first_of(": "));
    if (to_whole(number) != static_cast<double>(log_.gpu_names.size())) {
      return;
    }
    const std::string_view name = after(by_process ? after(numbered, "): ") : numbered, ": ");
    log_.gpu_names.emplace_back(trim(name.substr(0, name.find(" ("))));
    if (by_process) {
      const std::string_view host = after(numbered, "(");
      hosts_.emplace(host.substr(0, host.find(')')));
    }
  }

  void finish_case() {
    if (case_.name.empty() && !case_.matrices.empty()) {
      case_.name = unnamed;
      log_.warnings.add(log_.file +
                        ": a matrix has lost the 'Running' and 'SUM' lines that name its test, so "
                        "it cannot be fitted");
    }
    add_nvbandwidth_case(case_, log_);
    case_ = {};
    columns_ = 0;
    awaits_header_ = false;
  }

  LineReader lines_;
  Log& log_;
  NvbandwidthCase case_;
  std::set<std::string> hosts_;
  bool awaits_header_ = false;
  std::size_t columns_ = 0;
  std::size_t rows_ = 0;
};

}  // namespace

bool is_nvbandwidth_text(std::string_view text) {
  return contains(text, "nvbandwidth Version") || contains(text, "GPU(column)") ||
         contains(text, "_memcpy_");
}

void read_nvbandwidth_text(std::string_view text, Log& log) { NvbandwidthReader(text, log).read(); }

}  // namespace fabricast
