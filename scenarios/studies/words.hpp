#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scenarios/studies/measure_next.hpp"
#include "scenarios/studies/sample.hpp"

// How comparisons and plans put figures into words.
namespace fabricast {

/// 0.31 as "+31%".
std::string gain_text(double gain);
/// "31%", or "2.5%" below a tenth.
std::string share_text(double share);
/// Never quite "0%" or "100%".
std::string chance_text(double chance);
/// "VALUE (LOW to HIGH)".
std::string with_interval(const Figure& figure, std::string (*spell)(double) = figure_text);
/// "133,000 USD (125,000 to 141,000)".
std::string price_text(const Figure& price, std::string_view unit);
/// "40.2 minutes", "5.10 hours", "12.3 days".
std::string long_time_text(Duration time);
/// "64", "max" or "2.5/s".
std::string load_text(const Workload& workload);
/// "1 server", "3 servers".
std::string counted(std::size_t count, std::string_view noun);
/// "a, b and c".
std::string listed(std::vector<std::string> items, std::string_view last_joint = "and");

/// "62%, so this is a close call".
std::string confidence_text(double chance);
std::string measure_next_sentence(const std::vector<NextMeasurement>& next);

}  // namespace fabricast
