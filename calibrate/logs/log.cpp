#include "calibrate/logs/log.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"

namespace fabricast {
namespace {

struct Reader {
  LogKind kind;
  /// Whether the format fills its file. Console logs of several tools may share one.
  bool whole_file;
  bool (*recognises)(std::string_view);
  void (*read)(std::string_view, Log&);
  std::string_view expected;
};

constexpr std::array readers{
    Reader{LogKind::probe, true, is_probe_output, read_probe_output,
           "a finished test among its 'results'"},
    Reader{LogKind::nvbandwidth, true, is_nvbandwidth_json, read_nvbandwidth_json,
           "a test case with a 'bandwidth_matrix'"},
    Reader{LogKind::nccl_tests, true, is_nccl_json, read_nccl_json,
           "'results' that each have a 'size' and an 'out_of_place' time"},
    Reader{LogKind::vllm_json, true, is_serving_json, read_serving_json,
           "an object with completed requests and an output throughput"},
    Reader{LogKind::collectives_table, true, is_collectives_table, read_collectives_table,
           "rows below the header"},
    Reader{LogKind::nccl_tests, false, is_nccl_text, read_nccl_text,
           "rows of 'size count type redop root time algbw busbw'"},
    Reader{LogKind::p2p_test, false, is_p2p_test, read_p2p_test,
           "a title such as 'Unidirectional P2P=Enabled Bandwidth Matrix (GB/s)' above rows of "
           "figures"},
    Reader{LogKind::nvbandwidth, false, is_nvbandwidth_text, read_nvbandwidth_text,
           "a line such as 'Running host_to_device_memcpy_ce.' above rows of figures"},
    Reader{LogKind::vllm_console, false, is_serving_console, read_serving_console,
           "lines such as 'Successful requests: 64' and 'Output token throughput (tok/s): 512.3'"}};

const Reader* first_reader(std::string_view text) {
  const auto* found = std::find_if(readers.begin(), readers.end(),
                                   [&](const Reader& reader) { return reader.recognises(text); });
  return found == readers.end() ? nullptr : found;
}

bool holds_measurements(const Log& log) {
  return !log.matrices.empty() || !log.copies.empty() || !log.memory.empty() ||
         !log.served.empty() ||
         std::any_of(log.runs.begin(), log.runs.end(),
                     [](const CollectiveRun& run) { return !run.rows.empty(); });
}

/// The assignment that a shell's lines leave in force for a test of copies.
std::string visible_devices_in(std::string_view text) {
  std::string assignment;
  for (LineReader lines(text, ""); lines.next();) {
    const std::string_view line = lines.line();
    for (const auto& [name, value] : assignments_in(lines)) {
      if (name == "CUDA_VISIBLE_DEVICES" && !contains(line, "_perf")) {
        assignment = fmt::format("{}={}", name, value);
      }
    }
  }
  return assignment;
}

}  // namespace

void check_size(const Log& log) {
  constexpr std::size_t most_matrices = 2000;
  constexpr std::size_t most_tests = 2'000'000;
  if (log.matrices.size() > most_matrices ||
      log.copies.size() + log.latencies.size() > most_tests) {
    throw InputError(log.file,
                     fmt::format("more than the limit of {} matrices or {} figures; split the file",
                                 most_matrices, most_tests));
  }
}

void warn_of_lost_rows(Log& log, const std::string& place, std::size_t read, std::size_t expected) {
  if (log.warnings.messages().size() < most_log_warnings) {
    log.warnings.add(
        fmt::format("{}: only {} of this matrix's {} rows could be read", place, read, expected));
  }
}

std::optional<LogKind> detect_log_kind(std::string_view text) {
  const Reader* reader = first_reader(text);
  return reader == nullptr ? std::nullopt : std::optional(reader->kind);
}

Log read_log(std::string_view text, const std::string& file) {
  const Reader* first = first_reader(text);
  if (first == nullptr) {
    throw InputError(file,
                     "found no measurements; expected the output of nccl-tests, "
                     "p2pBandwidthLatencyTest, nvbandwidth or fabricast-probe, a serving "
                     "benchmark's result, or a table with the columns op, bytes and time_us");
  }
  Log log{.kind = first->kind, .file = file};
  first->read(text, log);
  for (const Reader* other = first + 1; !first->whole_file && other != readers.end(); ++other) {
    if (other->recognises(text)) {
      log.kind = holds_measurements(log) ? log.kind : other->kind;
      other->read(text, log);
    }
  }
  if (!holds_measurements(log)) {
    throw InputError(file, fmt::format("this looks like {} output, but holds no measurement; "
                                       "expected {}. Check that the run succeeded and that all of "
                                       "its output is here",
                                       log_kind_names(first->kind), first->expected));
  }
  if (!log.copies.empty() && log.kind != LogKind::probe) {
    log.visible_devices = visible_devices_in(text);
  }
  return log;
}

Log load_log(const std::string& path) { return read_log(read_text_file(path), path); }

}  // namespace fabricast
