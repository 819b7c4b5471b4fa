#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/logs/scanning.hpp"

namespace fabricast {

/// Reads the rows below one nccl-tests header, or rows that were pasted without theirs.
class NcclTable {
 public:
  /// Empty if the line is no header.
  static std::optional<NcclTable> from_header(Tokens tokens);
  /// Whether the line holds a row's size, count and type.
  static bool starts_row(Tokens tokens);

  [[nodiscard]] bool launch_only() const { return launch_only_; }
  /// Whether a row has begun and its figures have not come.
  [[nodiscard]] bool row_open() const { return open_row_.has_value(); }

  /// nccl-tests prints a row in pieces, and NCCL's own lines land between them. So a row is
  /// returned by the line that brings its time.
  std::optional<NcclRow> read(const LineReader& lines);

 private:
  Tokens open_row(Tokens cells, const LineReader& lines);
  std::optional<NcclRow> close_row(Tokens cells, const LineReader& lines);

  /// The names between the type and the first time. Empty without a header.
  std::optional<std::vector<std::string>> leading_;
  /// The names from the first time on.
  std::vector<std::string> figures_{"time", "algbw", "busbw", "error",
                                    "time", "algbw", "busbw", "error"};
  Duration time_unit_ = microseconds(1);
  bool launch_only_ = false;
  std::optional<NcclRow> open_row_;
};

}  // namespace fabricast
