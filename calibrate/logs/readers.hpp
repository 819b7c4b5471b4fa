#pragma once

#include <string_view>

#include "calibrate/logs/log.hpp"

// One pair of functions for each format. A reader adds what it finds to `log`, whose `file` is set.
namespace fabricast {

bool is_nccl_text(std::string_view text);
void read_nccl_text(std::string_view text, Log& log);

bool is_nccl_json(std::string_view text);
void read_nccl_json(std::string_view text, Log& log);

bool is_p2p_test(std::string_view text);
void read_p2p_test(std::string_view text, Log& log);

bool is_nvbandwidth_text(std::string_view text);
void read_nvbandwidth_text(std::string_view text, Log& log);

bool is_nvbandwidth_json(std::string_view text);
void read_nvbandwidth_json(std::string_view text, Log& log);

bool is_probe_output(std::string_view text);
void read_probe_output(std::string_view text, Log& log);

bool is_collectives_table(std::string_view text);
void read_collectives_table(std::string_view text, Log& log);

bool is_serving_console(std::string_view text);
void read_serving_console(std::string_view text, Log& log);

bool is_serving_json(std::string_view text);
void read_serving_json(std::string_view text, Log& log);

/// A flood of faults needs no flood of warnings.
inline constexpr std::size_t most_log_warnings = 50;

/// For readers of matrices. The first throws an InputError once the log holds too many figures.
void check_size(const Log& log);
void warn_of_lost_rows(Log& log, const std::string& place, std::size_t read, std::size_t expected);

}  // namespace fabricast
