#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/plan/search.hpp"

// What a buyer takes away: a list to order from, a fabric file and a command.
namespace fabricast {

/// Of the whole system, without prices. The GPUs, CPUs and switches come first, and are the
/// `main_parts`.
struct PartsList {
  std::vector<PartLine> lines;
  std::size_t main_parts = 0;
};
PartsList parts_of(const FabricSpec& spec);

/// Holds the serving settings too, so that `predict` needs only the model and the layout.
std::string fabric_file_of(const Candidate& candidate, const ChosenRun& run);
/// Empty for a training job.
std::string launch_of(const Plan& plan, const Offer& offer, const ChosenRun& run);
/// The launch commands of all its models, each under its name if there are several.
std::string launch_lines(const Plan& plan, const Offer& offer);

}  // namespace fabricast
