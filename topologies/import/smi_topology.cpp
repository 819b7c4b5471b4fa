#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/import/smi_matrix.hpp"

namespace fabricast {
namespace {

using Rows = std::vector<SmiRow>;
/// For each GPU, a number that it shares with the others of its group.
using Groups = std::vector<int>;

SmiRelation relation(const Rows& rows, std::size_t gpu, std::size_t column) {
  return rows[gpu].cells[column].relation;
}

/// Names each group after its first GPU.
template <class Joined>
Groups connected_groups(std::size_t count, Joined joined) {
  Groups groups(count);
  std::iota(groups.begin(), groups.end(), 0);
  for (std::size_t a = 0; a < count; ++a) {
    for (std::size_t b = a + 1; b < count; ++b) {
      if (groups[a] != groups[b] && joined(a, b)) {
        const auto [kept, merged] = std::minmax({groups[a], groups[b]});
        std::ranges::replace(groups, merged, kept);
      }
    }
  }
  return groups;
}

bool all_together(const Groups& groups) {
  return std::ranges::count(groups, groups.front()) == std::ssize(groups);
}

std::optional<Groups> numa_by_affinity(const Rows& rows) {
  Groups by_number;
  Groups by_cores;
  std::map<std::string, int> core_sets;
  for (const SmiRow& row : rows) {
    if (const auto node = to_number(row.numa_affinity); node >= 0 && node < 4096) {
      by_number.push_back(static_cast<int>(*node));
    }
    if (!row.cpu_affinity.empty()) {
      by_cores.push_back(core_sets.emplace(row.cpu_affinity, core_sets.size()).first->second);
    }
  }
  if (by_number.size() == rows.size()) {
    return by_number;
  }
  return by_cores.size() == rows.size() ? std::optional(by_cores) : std::nullopt;
}

/// Each GPU joins the first node from which no SYS separates it.
Groups numa_by_labels(const Rows& rows) {
  Groups nodes;
  for (std::size_t gpu = 0; gpu < rows.size(); ++gpu) {
    std::vector<bool> barred(rows.size());
    for (std::size_t other = 0; other < gpu; ++other) {
      barred[nodes[other]] = barred[nodes[other]] || relation(rows, gpu, other) == SmiRelation::sys;
    }
    nodes.push_back(
        static_cast<int>(std::find(barred.begin(), barred.end(), false) - barred.begin()));
  }
  return nodes;
}

/// What shows that a hypervisor has flattened the tree; empty if nothing does.
std::string sign_of_flat_tree(const Rows& rows) {
  constexpr std::size_t most_on_a_host_bridge = 4;
  const std::string& affinity = rows.front().numa_affinity;
  std::set<SmiRelation> seen;
  for (const SmiRow& row : rows) {
    for (std::size_t gpu = 0; gpu < rows.size(); ++gpu) {
      seen.insert(row.cells[gpu].relation);
    }
    if (row.numa_affinity != affinity || !row.gpu_numa_id.empty()) {
      return "";
    }
  }
  seen.erase(SmiRelation::self);
  seen.erase(SmiRelation::nvlink);
  const bool all_phb = seen == std::set{SmiRelation::phb};
  const bool spans_nodes = affinity.find_first_of(",-") != std::string::npos;
  const bool crowded = all_phb && rows.size() > most_on_a_host_bridge;
  if (rows.size() < 2 || seen.contains(SmiRelation::sys) || (!spans_nodes && !crowded)) {
    return "";
  }
  return fmt::format("{} GPUs{}{}", rows.size(), all_phb ? ", all PHB," : "",
                     spans_nodes ? " with NUMA affinity " + affinity : " on one host bridge");
}

Groups numa_nodes(const Rows& rows, DetectedMachine& machine) {
  if (const std::string sign = sign_of_flat_tree(rows); !sign.empty()) {
    machine.warnings.add(hidden_tree_warning(sign));
    Groups unknown(rows.size(), -1);
    return unknown;
  }
  Groups by_labels = numa_by_labels(rows);
  const auto by_affinity = numa_by_affinity(rows);
  const bool each_alone = by_labels.back() + 1 == std::ssize(rows);
  if (!by_affinity || (all_together(*by_affinity) && !all_together(by_labels) && !each_alone)) {
    machine.guesses.emplace_back("No affinity tells the NUMA nodes, so the SYS labels do.");
    return by_labels;
  }
  if (!to_number(rows.front().numa_affinity)) {
    machine.guesses.emplace_back("GPUs with the same CPU affinity are taken to share a NUMA node.");
  }
  for (std::size_t a = 0; a < rows.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (relation(rows, a, b) == SmiRelation::sys && (*by_affinity)[a] == (*by_affinity)[b]) {
        machine.warnings.add(
            "the labels contradict the affinity: GPUs of one NUMA node are marked "
            "SYS or SOC, as virtual machines report; the affinity is followed, "
            "and the real PCIe tree may differ");
      }
    }
  }
  return *by_affinity;
}

bool beside_one_adapter(const Rows& rows, std::size_t a, std::size_t b, SmiRelation farthest) {
  for (std::size_t nic = rows.size(); nic < rows[a].cells.size(); ++nic) {
    if (relation(rows, a, nic) <= farthest && relation(rows, b, nic) <= farthest) {
      return true;
    }
  }
  return false;
}

/// GPUs no further apart than `farthest`. Where NV# hides that, a shared adapter can tell.
Groups switch_groups(const Rows& rows, SmiRelation farthest, bool ask_adapters) {
  return connected_groups(rows.size(), [&](std::size_t a, std::size_t b) {
    return relation(rows, a, b) <= farthest ||
           (ask_adapters && relation(rows, a, b) == SmiRelation::nvlink &&
            beside_one_adapter(rows, a, b, farthest));
  });
}

void add_switches(const Groups& near, const Groups& far, DetectedMachine& machine) {
  std::map<int, int> roots;
  std::map<int, int> leaves;
  const auto hang = [&](DetectedSlot& slot, std::map<int, int>& chips, int group) {
    const auto [chip, fresh] = chips.emplace(group, machine.switches.size());
    if (fresh) {
      machine.switches.push_back({slot});
    }
    slot.parent = chip->second;
  };
  for (std::size_t gpu = 0; gpu < near.size(); ++gpu) {
    const auto on_tree = std::ranges::count(far, far[gpu]);
    if (on_tree > std::ranges::count(near, near[gpu])) {
      hang(machine.gpus[gpu].slot, roots, far[gpu]);
    }
    if (on_tree > 1) {
      hang(machine.gpus[gpu].slot, leaves, near[gpu]);
    }
  }
  if (!roots.empty()) {
    machine.guesses.emplace_back(
        "PXB is taken for two levels of switches. Some Broadcom chips "
        "show that within one chip; then merge the switches.");
  }
}

void read_pcie_tree(const Rows& rows, DetectedMachine& machine) {
  const bool all_on_nvlink = all_together(connected_groups(
      rows.size(), [&](auto a, auto b) { return relation(rows, a, b) == SmiRelation::nvlink; }));
  // What adapters suggest is worth the risk of being wrong only where peers use PCIe.
  const Groups near = switch_groups(rows, SmiRelation::pix, !all_on_nvlink);
  add_switches(near, switch_groups(rows, SmiRelation::pxb, !all_on_nvlink), machine);
  if (machine.nvlinks.empty()) {
    machine.guesses.emplace_back("A GPU that shares no switch is taken to be on a root port.");
    return;
  }
  machine.guesses.emplace_back(
      "NV# hides the PCIe relation, so a GPU not seen to share a switch is put on a root port.");
  const Groups suggested = switch_groups(rows, SmiRelation::pix, true);
  if (suggested == switch_groups(rows, SmiRelation::pix, false)) {
    return;
  }
  std::map<int, GpuList> members;
  for (int gpu = 0; gpu < std::ssize(rows); ++gpu) {
    members[suggested[gpu]].push_back(gpu);
  }
  std::vector<std::string> lists(members.size());
  std::ranges::transform(members, lists.begin(),
                         [](const auto& group) { return to_text(group.second); });
  machine.guesses.push_back(fmt::format(
      "The adapters' columns suggest one switch for each of GPUs {}; {}.", join(lists, "; "),
      all_on_nvlink ? "add them if you switch NVLink off" : "those are written"));
}

}  // namespace

DetectedMachine read_smi_topology(std::string_view text, const std::string& file) {
  DetectedMachine machine;
  const Rows rows = read_smi_matrix(text, file, machine.warnings);
  for (const int node : numa_nodes(rows, machine)) {
    machine.gpus.push_back({.slot = {.numa_node = node}});
  }
  for (int a = 0; a < std::ssize(rows); ++a) {
    for (int b = a + 1; b < std::ssize(rows); ++b) {
      if (const int links = rows[a].cells[b].nvlinks; links > 0) {
        machine.nvlinks.push_back({a, b, links});
      }
    }
  }
  read_pcie_tree(rows, machine);
  machine.nics.resize(rows.front().cells.size() - rows.size());
  // Only beside a Grace CPU is a GPU's memory a NUMA node of the host.
  if (!rows.front().gpu_numa_id.empty()) {
    machine.cpu.vendor = "arm";
  }
  return machine;
}

}  // namespace fabricast
