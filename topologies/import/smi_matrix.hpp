#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

// The table that `nvidia-smi topo -m` prints, before it is interpreted.
namespace fabricast {

/// Nearest first. NVLink hides the PCIe relation.
enum class SmiRelation { self, pix, pxb, phb, node, sys, nvlink };

struct SmiCell {
  SmiRelation relation = SmiRelation::self;
  int nvlinks = 0;
  friend bool operator==(const SmiCell&, const SmiCell&) = default;
};

struct SmiRow {
  int line = 0;
  /// For each GPU, then for each network adapter.
  std::vector<SmiCell> cells;
  /// Empty where the table has none, or N/A.
  std::string cpu_affinity;
  std::string numa_affinity;
  std::string gpu_numa_id;
};

/// One row for each GPU, checked to be complete and symmetric. Of several tables the first counts.
std::vector<SmiRow> read_smi_matrix(std::string_view text, const std::string& file,
                                    Warnings& warnings);

}  // namespace fabricast
