#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "calibrate/logs/log.hpp"

namespace fabricast {

/// A row as nccl-tests prints it, in text or JSON.
struct NcclRow {
  Bytes size;
  /// Whether the redop cell names a reduction, and the root cell a rank.
  bool reduces = false;
  bool rooted = false;
  Duration time;
  /// Whether the time has only two digits, as in 1.6e+07.
  bool time_rounded = false;
  Rate algbw;
  Rate busbw;
  std::optional<double> wrong;
  /// Only all-to-all and send/recv check their out-of-place result alone.
  bool in_place_unchecked = false;
};

struct NcclRank {
  int rank = 0;
  int group = 0;
  std::string host;
  std::optional<int> device;
  std::optional<int> bus;
};

/// Gathers what a log says about one run of nccl-tests, and works out the rest.
struct NcclRunBuilder {
  CollectiveRun run;
  /// The command that started it, if the log shows one.
  std::string command;
  std::vector<NcclRank> ranks;
  /// The row with the most exact bus bandwidth.
  std::optional<NcclRow> fastest;

  /// `program` is such as "alltoall_perf" or "./build/all_reduce_perf_mpi".
  void name_operation(std::string_view program);
  void set_launch(int threads, int gpus_per_thread, bool graphs);
  void add_row(const NcclRow& row);
  /// Appends the run to `log`, with warnings about its faults.
  void finish(Log& log);
};

/// Notes those of nccl-tests' options that change what its times mean.
void note_option(std::string_view name, std::string_view value, CollectiveRun& run);
/// The same for the words of a command line.
void note_options(const std::vector<std::string_view>& command, CollectiveRun& run);

/// 22705 is 2.27.5, and 2708 is 2.7.8.
Version nccl_version_from_code(int code);

}  // namespace fabricast
