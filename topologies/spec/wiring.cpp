#include "topologies/spec/wiring.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/spec/document.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_cpus = 64;
constexpr std::size_t most_switches = most_gpus;
constexpr std::size_t most_links = 100000;
constexpr int deepest_tree = 64;

/// People also write "x16" and "Gen5".
int prefixed_count(const Value& value, std::string_view prefix, int highest) {
  const std::string text = lower_case(trim(value.as_text()));
  return parse_count(text.substr(text.starts_with(prefix) ? prefix.size() : 0), value.place(), 1,
                     highest);
}

LinkSpec read_link(const Value* table, std::vector<std::string> other_keys = {}) {
  LinkSpec link;
  if (table == nullptr) {
    return link;
  }
  other_keys.insert(other_keys.end(), {"generation", "lanes", "count", "bandwidth", "latency"});
  table->allow_keys(other_keys);
  if (const Value* generation = table->find("generation")) {
    link.generation = read_pcie_generation(*generation);
  }
  if (const Value* lanes = table->find("lanes")) {
    link.lanes = prefixed_count(*lanes, "x", 1024);
    if (link.lanes > 32 || !std::has_single_bit(static_cast<unsigned>(link.lanes))) {
      lanes->fail("a PCIe link has 1, 2, 4, 8, 16 or 32 lanes; use 'count' for several links");
    }
  }
  if (const Value* count = table->find("count")) {
    link.count = count->as_count(1, 4096);
  }
  if (const Value* bandwidth = table->find("bandwidth")) {
    link.bandwidth = bandwidth->as_rate();
    if (link.generation || table->find("lanes") != nullptr) {
      bandwidth->fail("a link has a bandwidth, or a PCIe generation and lanes; remove one form");
    }
  }
  if (const Value* latency = table->find("latency")) {
    link.latency = latency->as_duration();
  }
  return link;
}

std::optional<int> gpu_named(const std::string& key) {
  if (!key.starts_with("gpu") || key.size() == 3 || key.size() > 8 ||
      key.find_first_not_of("0123456789", 3) != std::string::npos) {
    return std::nullopt;
  }
  return std::stoi(key.substr(3));
}

/// A link given as a bandwidth is not PCIe, and takes no lanes.
std::int64_t lanes_of(const LinkSpec& link) {
  return link.bandwidth ? 0 : static_cast<std::int64_t>(link.lanes) * link.count;
}

class WiringReader {
 public:
  WiringReader(const Value& document, FabricSpec& spec) : document_(document), spec_(spec) {}

  std::vector<SpareLanes> read() {
    for (const Value& entry : limited("cpu", most_cpus)) {
      read_cpu(entry);
    }
    for (const Value& entry : limited("switch", most_switches)) {
      read_switch(entry);
    }
    resolve_parents();
    resolve_chips();
    for (const Value& entry : limited("link", most_links)) {
      read_cross_link(entry);
    }
    count_gpus();
    const std::vector<std::int64_t> used = lanes_used();
    check_lanes(used);
    return spare_lanes(used);
  }

 private:
  /// A CPU or a switch; the CPUs come first.
  struct Hub {
    std::string name;
    const Value* written;
    std::string part_id;
    std::optional<int> lane_limit;
    int parent = -1;
    /// The hub whose lanes it uses, if not its own.
    int chip = -1;
  };
  /// Hubs count from 0 and GPUs from -1 downward.
  static int end_of_gpu(int gpu) { return -1 - gpu; }
  [[nodiscard]] bool is_cpu(int end) const { return end >= 0 && end < std::ssize(spec_.cpus); }

  [[nodiscard]] const std::vector<Value>& limited(std::string_view array, std::size_t most) const {
    const std::vector<Value>& entries = entries_of(document_, array);
    if (entries.size() > most) {
      entries[most].fail(fmt::format("more than the limit of {} [[{}]] tables", most, array));
    }
    return entries;
  }

  std::string add_hub(const Value& entry, std::string part_id, std::optional<int> lane_limit) {
    const Value& written = entry.at("name");
    std::string name(trim(written.as_text()));
    if (name.empty() || name.size() > 64 || gpu_named(name_key(name)) ||
        name.find_first_of("/>\n\t") != std::string::npos) {
      written.fail(
          fmt::format("{} cannot name a CPU or switch; use a short name like 'sw0', "
                      "without '/' or '>' and unlike a GPU's",
                      in_quotes(name)));
    }
    const auto [known, fresh] = hub_named_.emplace(name_key(name), static_cast<int>(hubs_.size()));
    if (!fresh) {
      written.fail(fmt::format("{} is already used at {}; give each CPU and switch its own name",
                               in_quotes(name), hubs_[known->second].written->place()));
    }
    hubs_.push_back({name, &entry, std::move(part_id), lane_limit});
    return name;
  }

  /// Attaches the entry's GPUs to the hub added last.
  GpuList attach_gpus(const Value& entry, std::int64_t lanes_each) {
    const Value* written = entry.find("gpus");
    GpuList gpus = written != nullptr ? written->as_gpu_list() : GpuList();
    const int hub = static_cast<int>(hubs_.size()) - 1;
    for (const int gpu : gpus) {
      if (const auto [known, fresh] = hub_of_gpu_.emplace(gpu, hub); !fresh) {
        written->fail(fmt::format("GPU {} is attached twice, to {} and to {}; remove it from one",
                                  gpu, hubs_[known->second].name, hubs_[hub].name));
      }
      lanes_[{end_of_gpu(gpu), hub}] = lanes_each;
    }
    return gpus;
  }

  void read_cpu(const Value& entry) {
    entry.allow_keys({"name", "model", "gpus", "numa_nodes", "port"});
    CpuSpec& cpu = spec_.cpus.emplace_back();
    cpu.part = read_part<CpuPart>(entry.at("model"));
    cpu.name = add_hub(entry, cpu.part.id, cpu.part.lanes);
    cpu.port = read_link(entry.find("port"));
    const bool c2c = spec_.gpu.c2c_bandwidth > Rate() && cpu.part.vendor == CpuVendor::arm;
    cpu.gpus = attach_gpus(entry, c2c ? 0 : lanes_of(cpu.port));
    if (const Value* numa_nodes = entry.find("numa_nodes")) {
      cpu.numa_nodes = numa_nodes->as_count(1, 64);
    }
    if (const auto sockets = std::ssize(entries_of(document_, "cpu"));
        sockets > cpu.part.most_sockets) {
      entry.at("model").fail(fmt::format(
          "a host takes at most {} of {}, not {}; choose another CPU, or use numa_nodes for "
          "NUMA nodes and [cluster] for more servers",
          cpu.part.most_sockets, cpu.part.id, sockets));
    }
  }

  void read_switch(const Value& entry) {
    entry.allow_keys({"name", "model", "parent", "gpus", "uplink", "port", "same_chip_as"});
    SwitchSpec& chip = spec_.switches.emplace_back();
    if (const Value* model = entry.find("model")) {
      chip.part = read_part<SwitchPart>(*model);
    }
    chip.name =
        chip.part ? add_hub(entry, chip.part->id, chip.part->lanes) : add_hub(entry, "", {});
    chip.uplink = read_link(entry.find("uplink"));
    chip.port = read_link(entry.find("port"));
    chip.gpus = attach_gpus(entry, lanes_of(chip.port));
  }

  [[nodiscard]] int find_hub(const Value& name, std::string_view what) const {
    const auto found = hub_named_.find(name_key(name.as_text()));
    if (found == hub_named_.end()) {
      constexpr std::size_t most_suggested = 64;
      std::vector<std::string> names(std::min(hubs_.size(), most_suggested));
      for (std::size_t i = 0; i < names.size(); ++i) {
        names[i] = hubs_[i].name;
      }
      name.fail(unknown_name(what, name.as_text(), names));
    }
    return found->second;
  }

  void resolve_parents() {
    int hub = static_cast<int>(spec_.cpus.size());
    for (SwitchSpec& chip : spec_.switches) {
      const Value* parent = hubs_[hub].written->find("parent");
      if (parent != nullptr && !parent->as_text().empty()) {
        hubs_[hub].parent = find_hub(*parent, "parent");
        chip.parent = hubs_[hubs_[hub].parent].name;
        lanes_[std::minmax(hub, hubs_[hub].parent)] = lanes_of(chip.uplink);
      }
      ++hub;
    }
    for (hub = 0; hub < std::ssize(hubs_); ++hub) {
      check_ancestors(hub);
    }
  }

  void resolve_chips() {
    const auto first = static_cast<int>(spec_.cpus.size());
    for (int hub = first; hub < std::ssize(hubs_); ++hub) {
      const Value* written = hubs_[hub].written->find("same_chip_as");
      if (written == nullptr || written->as_text().empty()) {
        continue;
      }
      const int other = find_hub(*written, "switch");
      if (is_cpu(other) || other >= hub) {
        written->fail("name a [[switch]] that is listed before this one");
      }
      if (spec_.switches[hub - first].part != spec_.switches[other - first].part) {
        written->fail(fmt::format("{} and {} are one chip, so give them the same model",
                                  hubs_[other].name, hubs_[hub].name));
      }
      hubs_[hub].chip = hubs_[other].chip >= 0 ? hubs_[other].chip : other;
      spec_.switches[hub - first].same_chip_as = hubs_[hubs_[hub].chip].name;
    }
  }

  void check_ancestors(int hub) const {
    std::vector<int> line;
    for (int above = hub; above >= 0; above = hubs_[above].parent) {
      if (const auto again = std::ranges::find(line, above); again != line.end()) {
        std::vector<std::string> names(line.end() - again);
        std::transform(again, line.end(), names.begin(), [&](int i) { return hubs_[i].name; });
        hubs_[above].written->at("parent").fail(
            fmt::format("the parents form a cycle ({} -> {}); give one switch a CPU as its parent, "
                        "and write a cross-link as a [[link]]",
                        join(names, " -> "), hubs_[above].name));
      }
      line.push_back(above);
      if (std::ssize(line) > deepest_tree) {
        hubs_[hub].written->at("parent").fail(fmt::format(
            "switches nest deeper than the limit of {}; join them with [[link]]", deepest_tree));
      }
    }
  }

  /// The end's number and its name as the spec spells it.
  std::pair<int, std::string> read_end(const Value& name) {
    const auto gpu = gpu_named(name_key(name.as_text()));
    if (!gpu) {
      const int hub = find_hub(name, "device");
      return {hub, hubs_[hub].name};
    }
    // In an abstract network, a link alone may attach a GPU.
    if (spec_.cpus.empty() && *gpu < most_gpus) {
      hub_of_gpu_.emplace(*gpu, -1);
    }
    if (!hub_of_gpu_.contains(*gpu)) {
      name.fail(fmt::format("there is no GPU {}; add it to a CPU's or switch's gpus", *gpu));
    }
    return {end_of_gpu(*gpu), fmt::format("gpu{}", *gpu)};
  }

  void read_cross_link(const Value& entry) {
    const LinkSpec link = read_link(&entry, {"between", "declared"});
    const Value& between = entry.at("between");
    if (between.items().size() != 2) {
      between.fail(R"(expected two names, like ["sw0", "sw1"])");
    }
    const auto [a, a_name] = read_end(between.items()[0]);
    const auto [b, b_name] = read_end(between.items()[1]);
    if (a == b) {
      between.fail(fmt::format("this links {} to itself; name two devices", a_name));
    }
    if (!linked_.insert(std::minmax(a, b)).second) {
      between.fail(fmt::format("{} and {} are linked twice; keep one [[link]] and give it a count",
                               a_name, b_name));
    }
    lanes_[std::minmax(a, b)] = is_cpu(a) && is_cpu(b) ? 0 : lanes_of(link);
    spec_.links.push_back({a_name, b_name, link, read_declared(entry, a, b)});
  }

  [[nodiscard]] bool read_declared(const Value& entry, int a, int b) const {
    const Value* declared = entry.find("declared");
    if (declared == nullptr || declared->as_bool()) {
      return true;
    }
    if (a < 0 || b < 0 || is_cpu(a) || is_cpu(b) || hubs_[a].parent == b || hubs_[b].parent == a) {
      declared->fail("NCCL always sees this link; 'declared' is for a cross-link between switches");
    }
    if (spec_.cpus.empty() || hubs_[a].parent < 0 || hubs_[b].parent < 0) {
      declared->fail("NCCL would then go through the host, so both switches need a CPU above them");
    }
    return false;
  }

  void count_gpus() {
    if (hub_of_gpu_.empty()) {
      document_.fail("no GPUs are attached; add gpus = \"0-7\" to a [[cpu]] or [[switch]]");
    }
    for (const auto& [gpu, hub] : hub_of_gpu_) {
      if (gpu != spec_.gpu_count) {
        (hub >= 0 ? hubs_[hub].written->at("gpus") : document_)
            .fail(fmt::format("GPU {} is attached but GPU {} is missing; number the GPUs from 0 "
                              "without gaps",
                              gpu, spec_.gpu_count));
      }
      ++spec_.gpu_count;
    }
  }

  [[nodiscard]] std::vector<std::int64_t> lanes_used() const {
    std::vector<std::int64_t> used(hubs_.size());
    for (const auto& [ends, lanes] : lanes_) {
      for (const int end : {ends.first, ends.second}) {
        if (end >= 0) {
          used[hubs_[end].chip >= 0 ? hubs_[end].chip : end] += lanes;
        }
      }
    }
    return used;
  }

  [[nodiscard]] std::vector<SpareLanes> spare_lanes(const std::vector<std::int64_t>& used) const {
    std::vector<SpareLanes> spare(hub_of_gpu_.size());
    for (const auto& [gpu, above] : hub_of_gpu_) {
      const int hub = above >= 0 && hubs_[above].chip >= 0 ? hubs_[above].chip : above;
      if (hub >= 0 && hubs_[hub].lane_limit) {
        spare[gpu] = {hubs_[hub].name, *hubs_[hub].lane_limit - used[hub]};
      }
    }
    return spare;
  }

  void check_lanes(const std::vector<std::int64_t>& used) const {
    for (std::size_t i = 0; i < hubs_.size(); ++i) {
      const Hub& hub = hubs_[i];
      if (hub.lane_limit && used[i] > *hub.lane_limit) {
        hub.written->fail(fmt::format(
            "the links of {} need {} lanes, but {} has {}; attach fewer devices, narrow them with "
            "port = {{ lanes = 8 }}, or choose a larger model",
            hub.name, used[i], hub.part_id, *hub.lane_limit));
      }
      const bool paired = i < spec_.cpus.size() && spec_.cpus.size() > 1;
      if (const auto left = paired ? spec_.cpus[i].part.paired_lanes : std::nullopt;
          left && used[i] > *left) {
        spec_.warnings.add(
            fmt::format("{}: the links of {} need {} lanes, but beside another socket {} has only "
                        "{}; no such server can be built",
                        spec_.id, hub.name, used[i], hub.part_id, *left));
      }
    }
  }

  const Value& document_;
  FabricSpec& spec_;
  std::vector<Hub> hubs_;
  std::unordered_map<std::string, int> hub_named_;
  /// -1 for a GPU that only links attach.
  std::map<int, int> hub_of_gpu_;
  /// Of every link, by its ends in ascending order.
  std::map<std::pair<int, int>, std::int64_t> lanes_;
  std::set<std::pair<int, int>> linked_;
};

}  // namespace

int read_pcie_generation(const Value& value) {
  return prefixed_count(value, "gen", newest_pcie_generation);
}

std::vector<SpareLanes> read_wiring(const Value& document, FabricSpec& spec) {
  return WiringReader(document, spec).read();
}

}  // namespace fabricast
