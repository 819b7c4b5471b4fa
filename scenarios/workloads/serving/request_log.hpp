#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/quantity.hpp"

namespace fabricast {

struct LoggedRequest {
  /// From the log's first.
  Duration arrival;
  int input = 0;
  int output = 0;
  /// The prompt starts with these blocks. Equal ids mean equal text up to the end of the block.
  std::vector<std::uint64_t> blocks;
  int block_tokens = 0;
};

/// Real traffic, in order of arrival. Never empty.
struct RequestLog {
  enum class Kind { table, azure, mooncake };
  Kind kind = Kind::table;
  std::string file;
  std::vector<LoggedRequest> requests;
  double mean_input = 0;
  double mean_output = 0;
  /// Input and output together.
  int longest = 0;
  Warnings warnings;

  [[nodiscard]] Duration duration() const { return requests.back().arrival; }
};

bool is_request_log(std::string_view text);
/// Reads a CSV with arrival_s, input and output, an Azure trace or a Mooncake trace. Throws an
/// InputError that names a bad row's line.
RequestLog read_request_log(std::string_view text, const std::string& file);

}  // namespace fabricast
