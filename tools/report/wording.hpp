#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/studies/economics.hpp"
#include "scenarios/studies/training_task.hpp"
#include "scenarios/studies/words.hpp"

// What the terminal and the reports say alike.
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

/// Each sentence on lines of its own.
std::string terminal_answer(const std::string& title, const std::vector<std::string>& sentences);
/// Each command below a comment that says where to run it.
std::string measurement_lines(const std::vector<NextMeasurement>& next);
/// "torchtitan in bf16, 65,536 tokens a step in sequences of 4,096".
std::string job_text(const TrainingJob& job);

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
