#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/studies/economics.hpp"
#include "scenarios/studies/layout_search.hpp"
#include "scenarios/studies/sample.hpp"

// How comparisons and plans put figures into words, for the terminal and the reports alike.
namespace fabricast {

/// A table for either medium.
struct Rows {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> body;
  /// The positions of rows that a page sets in bold.
  std::set<std::size_t> stressed;
  /// By row, whether the claim in it holds, which colours its last cell on a page.
  std::map<std::size_t, std::optional<bool>> verdicts;
};
std::string terminal_table(const Rows& rows);

/// 0.31 as "+31%".
std::string gain_text(double gain);
/// "VALUE (LOW to HIGH)".
std::string with_interval(const Figure& figure, std::string (*spell)(double) = figure_text);
/// "64", "max" or "2.5/s".
std::string load_text(const Workload& workload);
/// "1 server", "3 servers".
std::string counted(std::size_t count, std::string_view noun);

/// A result's `bottleneck` in plain words.
std::string bottleneck_text(const Bottleneck& bottleneck);
/// The GPUs, CPUs and switches, counted.
std::string parts_text(const FabricSpec& spec);
/// The PCIe, collective and serving settings, and whether the parts are calibrated.
std::string settings_text(const FabricSpec& spec);
/// "fp8 weights, bf16 KV cache, vllm".
std::string deployment_text(const Deployment& deployment);
std::string economics_text(const Economics& economics);

}  // namespace fabricast
