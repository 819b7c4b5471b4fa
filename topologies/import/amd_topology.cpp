// `rocm-smi --showtopo` and `amd-smi topology` print the kernel's view as square tables.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

enum class Measure { link_type, weight, hops, access, other };

// The kernel weighs a hop over xGMI 15. A way over PCIe weighs 20 at each end, plus the distance
// between the two NUMA nodes, which is 20 or more between sockets.
constexpr double xgmi_hop = 15;
constexpr double within_node = 40;
constexpr double between_sockets = 60;

/// `line` is in lower case.
std::optional<Measure> title_of(std::string_view line) {
  constexpr std::array<std::pair<std::string_view, Measure>, 11> titles{
      {{"link type between", Measure::link_type},
       {"link type table", Measure::link_type},
       {"weight between", Measure::weight},
       {"weight table", Measure::weight},
       {"hops between", Measure::hops},
       {"hops table", Measure::hops},
       {"accessibility between", Measure::access},
       {"access table", Measure::access},
       {"table:", Measure::other},
       {"bandwidth", Measure::other},
       {"numa nodes", Measure::other}}};
  const auto* found =
      std::ranges::find_if(titles, [&](const auto& title) { return contains(line, title.first); });
  return found == titles.end() ? std::nullopt : std::optional(found->second);
}

bool names_gpu(std::string_view token) {
  return to_pci_address(token) || (token.starts_with("gpu") && to_number(token.substr(3)));
}

struct Table {
  int line = 0;
  std::vector<std::string_view> labels;
  std::vector<std::vector<std::string_view>> rows;
};

class AmdReader {
 public:
  AmdReader(std::string_view text, const std::string& file)
      : text_(lower_case(text)), file_(file) {}

  DetectedMachine read() {
    read_tables();
    const Table& types = tables_[Measure::link_type];
    if (types.rows.empty() || types.rows.size() > most_detected_gpus) {
      throw InputError(file_, fmt::format("expected a table of link types with 1 to {} rows; {}",
                                          most_detected_gpus, whole_output));
    }
    count_ = types.rows.size();
    for (const auto& [measure, table] : tables_) {
      check(table);
    }
    machine_.gpus.resize(count_);
    read_links();
    place_gpus();
    machine_.guesses.emplace_back(
        "These tables show no PCIe switch, so each GPU is on a root port.");
    return std::move(machine_);
  }

 private:
  static constexpr std::string_view whole_output =
      "paste the whole output of 'rocm-smi --showtopo' or 'amd-smi topology', unfolded";

  void read_tables() {
    Table* open = nullptr;
    int number = 0;
    for (const std::string_view line : split(text_, '\n')) {
      ++number;
      const std::vector<std::string_view> tokens = words(line, " \t\r|*`\";,");
      const auto label = std::ranges::find_if(tokens, names_gpu);
      if (const auto measure = title_of(line)) {
        // Of several outputs, the first counts.
        const bool skipped = *measure == Measure::other || tables_.contains(*measure);
        open = skipped ? nullptr : &(tables_[*measure] = {.line = number});
      } else if (contains(line, "numa node:")) {
        read_numa_node(line);
      } else if (open != nullptr && tokens.end() - label > 1 && !names_gpu(label[1])) {
        open->rows.emplace_back(label + 1, tokens.end());
      } else if (open != nullptr && open->rows.empty() && label != tokens.end()) {
        open->labels.assign(label, tokens.end());
      }
    }
  }

  /// "GPU[1] : (Topology) Numa Node: 1"
  void read_numa_node(std::string_view line) {
    const std::vector<std::string_view> tokens = words(line, " \t\r[]:|`\"");
    const auto label = std::ranges::find(tokens, "gpu");
    const double gpu = tokens.end() - label > 1 ? to_number(label[1]).value_or(-1) : -1;
    const double node = to_number(tokens.back()).value_or(-1);
    if (gpu >= 0 && gpu < most_detected_gpus && node >= 0 && node < 4096) {
      numa_nodes_.emplace(static_cast<std::size_t>(gpu), static_cast<int>(node));
    }
  }

  void check(const Table& table) const {
    // Beyond the last heading, a row may have a note.
    const auto whole = [&](const auto& row) {
      return row.size() == count_ || (row.size() > count_ && table.labels.size() == count_);
    };
    if (table.rows.size() != count_ || table.labels.size() > count_ ||
        !std::ranges::all_of(table.rows, whole)) {
      throw InputError(fmt::format("{}:{}", file_, table.line),
                       fmt::format("this table does not have {0} rows of {0} cells; {1}",
                                   std::max(count_, table.labels.size()), whole_output));
    }
  }

  [[nodiscard]] std::string_view cell(Measure measure, std::size_t a, std::size_t b) const {
    const auto table = tables_.find(measure);
    return table == tables_.end() ? "" : table->second.rows[a][b];
  }
  [[nodiscard]] std::optional<double> figure(Measure measure, std::size_t a, std::size_t b) const {
    return to_number(cell(measure, a, b));
  }

  void read_links() {
    for (std::size_t a = 0; a < count_; ++a) {
      for (std::size_t b = a + 1; b < count_; ++b) {
        read_link(a, b);
      }
    }
    machine_.xgmi = !machine_.nvlinks.empty();
  }

  void read_link(std::size_t a, std::size_t b) {
    const std::string_view type = cell(Measure::link_type, a, b);
    if ((type != "xgmi" && type != "pcie") || type != cell(Measure::link_type, b, a)) {
      throw InputError(fmt::format("{}:{}", file_, tables_[Measure::link_type].line),
                       fmt::format("the link between GPUs {} and {} must be XGMI or PCIE in both "
                                   "their rows; {}",
                                   a, b, whole_output));
    }
    // GPUs of one hive are marked XGMI even where a third relays between them.
    if (type == "xgmi" && figure(Measure::hops, a, b).value_or(1) <= 1 &&
        figure(Measure::weight, a, b).value_or(0) < 2 * xgmi_hop) {
      machine_.nvlinks.push_back({static_cast<int>(a), static_cast<int>(b), 1});
    }
    if (const std::string_view access = cell(Measure::access, a, b);
        type == "pcie" && !access.empty()) {
      machine_.pcie_p2p =
          machine_.pcie_p2p.value_or(false) || access == "enabled" || access == "true";
    }
  }

  /// The first GPU whose way over PCIe to this one weighs less than `limit`.
  [[nodiscard]] int first_within(std::size_t gpu, double limit) const {
    std::size_t first = 0;
    while (first < gpu && cell(Measure::link_type, first, gpu) == "pcie" &&
           figure(Measure::weight, first, gpu).value_or(0) >= limit) {
      ++first;
    }
    return static_cast<int>(first);
  }

  void place_gpus() {
    const bool listed = numa_nodes_.size() == count_ && numa_nodes_.rbegin()->first == count_ - 1;
    const bool weighed = tables_.contains(Measure::weight) && !machine_.xgmi;
    std::set<int> nodes;
    for (std::size_t gpu = 0; gpu < count_ && (listed || weighed); ++gpu) {
      const int node = listed ? numa_nodes_[gpu] : first_within(gpu, within_node + 1);
      machine_.gpus[gpu].slot.numa_node = node;
      nodes.insert(node);
      if (weighed) {
        machine_.numa_nodes.push_back({node, first_within(gpu, between_sockets)});
      }
    }
    if (weighed) {
      machine_.guesses.emplace_back("The weights between the GPUs tell their sockets.");
    } else if (nodes == std::set{0, 1, 2, 3} && count_ == 4 && machine_.nvlinks.size() == 6) {
      machine_.numa_nodes = {{0, 0}, {1, 1}, {2, 2}, {3, 3}};
      machine_.guesses.emplace_back(
          "Four GPUs on xGMI with a NUMA node each are taken for four sockets, as with MI300A.");
    }
  }

  std::string text_;
  const std::string& file_;
  std::map<Measure, Table> tables_;
  /// By GPU.
  std::map<std::size_t, int> numa_nodes_;
  std::size_t count_ = 0;
  DetectedMachine machine_;
};

}  // namespace

bool is_amd_topology(std::string_view text) {
  const std::string lower = lower_case(text);
  return contains(lower, "between two gpus") || contains(lower, "link type table") ||
         contains(lower, "weight table:");
}

DetectedMachine read_amd_topology(std::string_view text, const std::string& file) {
  return AmdReader(text, file).read();
}

}  // namespace fabricast
