#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "topologies/analysis/bisection.hpp"

// What can be said about a fabric without simulating anything on it.
namespace fabricast {

struct GpuPair {
  int src = 0;
  int dst = 0;
  /// Of a bare copy.
  Route route;
};

/// A figure that the fabric rests on.
struct FigureOrigin {
  /// A part's id, or empty for a parameter.
  std::string part;
  std::string name;
  Value value;
  /// Empty for a sourced figure.
  std::optional<Basis> basis;
  /// Of a sourced figure.
  std::string source;
};

/// The counts and lists cover the whole cluster.
struct FabricSummary {
  Fabric fabric;
  int sockets = 0;
  std::optional<Bisection> bisection;
  /// Two or more GPUs directly on one PCIe switch.
  std::vector<GpuList> switch_groups;
  /// For each GPU, the links that are connected.
  std::vector<int> nvlinks;
  std::vector<GpuPair> pairs;
  bool all_pairs = true;
  std::vector<FigureOrigin> figures;
  Warnings warnings;
};

/// Lists the pairs among `gpus`. Without any it lists all pairs, or a sample in a large fabric.
FabricSummary summarise(const FabricSpec& spec, const GpuList& gpus = {});

}  // namespace fabricast
