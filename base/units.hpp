#pragma once

#include <string>
#include <vector>

#include "base/quantity.hpp"

// Quantities as people type them. Each parser throws an InputError at `place`, and lets no NaN,
// negative or absurdly large figure through.
namespace fabricast {

/// "128 MiB", "4 GB", "8K" (binary, as in nccl-tests) or bare bytes. Zero is allowed.
Bytes parse_bytes(std::string_view text, const std::string& place);
/// "64 GB/s" or "400 Gb/s"; above zero.
Rate parse_rate(std::string_view text, const std::string& place);
/// "1.5 us", "200 ns", "20 ms". Zero is allowed.
Duration parse_duration(std::string_view text, const std::string& place);
/// "700 W", "5.6 kW" or bare watts. Zero is allowed.
Power parse_power(std::string_view text, const std::string& place);
/// A whole number from `lowest` to `highest`.
int parse_count(std::string_view text, const std::string& place, int lowest, int highest);

using GpuList = std::vector<int>;
inline constexpr int most_gpus = 16384;

/// "0-3", "0,1,4,5" or "0 1 4 5", in the order given, each GPU once.
GpuList parse_gpu_list(std::string_view text, const std::string& place);
/// GPUs 0 to count - 1.
GpuList first_gpus(int count);

/// "0-3,6".
std::string to_text(const GpuList& gpus);
/// The binary unit that suits the size: "512 B", "1.5 MiB".
std::string to_text(Bytes size);
std::string to_text(Rate rate);
std::string to_text(Duration time);

}  // namespace fabricast
