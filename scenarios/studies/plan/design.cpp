#include "scenarios/studies/plan/design.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "scenarios/studies/plan/plan.hpp"
#include "scenarios/studies/words.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

constexpr int port_lanes = 16;
constexpr int most_design_gpus = 64;

/// What carries one server's GPUs.
struct Tree {
  const CpuPart* cpu = nullptr;
  /// For each socket, how many switches with GPUs hang below it. All zero without a `chip`.
  std::vector<int> leaves;
  const SwitchPart* chip = nullptr;
  /// Whether they hang from one more switch, and only that from the first socket.
  bool root = false;
  int uplinks = 1;
  /// Between each two of them.
  int links = 0;

  [[nodiscard]] int sockets() const { return static_cast<int>(leaves.size()); }
  /// The switches or sockets that have GPUs.
  [[nodiscard]] int parents() const {
    return chip != nullptr ? std::accumulate(leaves.begin(), leaves.end(), 0) : sockets();
  }
};

struct Server {
  int gpus = 0;
  const GpuPart* gpu = nullptr;
  Tree tree;
  NvlinkKind bridges = NvlinkKind::none;
  int nics = 0;
};

/// One part's share, where the first parts get what does not divide.
int share_of(int total, int parts, int index) {
  return total / parts + (index < total % parts ? 1 : 0);
}

/// The ways to put `count` like things on like sockets: falling counts of at most `most`.
std::vector<std::vector<int>> partitions(int count, int sockets, int most) {
  if (sockets == 1) {
    return count <= most ? std::vector<std::vector<int>>{{count}} : std::vector<std::vector<int>>();
  }
  std::vector<std::vector<int>> all;
  for (int first = (count + sockets - 1) / sockets; first <= std::min(count, most); ++first) {
    for (std::vector<int>& rest : partitions(count - first, sockets - 1, first)) {
      rest.insert(rest.begin(), first);
      all.push_back(std::move(rest));
    }
  }
  return all;
}

/// The first socket and the first switch are the fullest, so they decide.
bool fits_lanes(const Server& server, int spare_lanes) {
  const Tree& tree = server.tree;
  const int parents = tree.parents();
  const int devices = share_of(server.gpus, parents, 0) + share_of(server.nics, parents, 0);
  const int socket_lanes =
      tree.sockets() > 1 ? tree.cpu->paired_lanes.value_or(tree.cpu->lanes) : tree.cpu->lanes;
  int first_socket = devices;
  int all_sockets = server.gpus + server.nics;
  if (tree.chip != nullptr) {
    const int leaf = devices + tree.uplinks + tree.links * (parents - 1);
    const int root = tree.root ? tree.uplinks * (parents + 1) : 0;
    if (tree.chip->lanes && std::max(leaf, root) * port_lanes > *tree.chip->lanes) {
      return false;
    }
    first_socket = tree.uplinks * (tree.root ? 1 : tree.leaves.front());
    all_sockets = tree.uplinks * (tree.root ? 1 : parents);
  }
  return first_socket * port_lanes <= socket_lanes &&
         all_sockets * port_lanes + spare_lanes <= socket_lanes * tree.sockets();
}

/// The catalog does not give the form; modules are SXM, or draw more than any card.
bool is_card(const GpuPart& gpu) {
  return !contains(gpu.name, "SXM") && gpu.power <= watts(600) && gpu.c2c_bandwidth == Rate();
}

/// Of cards, only those with all of Hopper's 18 links take a four-way bridge.
bool takes(const Server& server) {
  const GpuPart& gpu = *server.gpu;
  const bool four = server.bridges == NvlinkKind::quads;
  return server.bridges == NvlinkKind::none ||
         (is_card(gpu) && gpu.nvlinks >= (four ? 18 : 1) && server.gpus % (four ? 4 : 2) == 0);
}

void add_tree(const Server& server, Value& keys) {
  const Tree& tree = server.tree;
  int next_gpu = 0;
  const auto take_gpus = [&](int parent) {
    const int first = next_gpu;
    next_gpu += share_of(server.gpus, tree.parents(), parent);
    return fmt::format("{}-{}", first, next_gpu - 1);
  };
  std::vector<Value> cpus;
  std::vector<Value> chips;
  const auto add_chip = [&](const std::string& name, const std::string& parent) -> Value& {
    return chips.emplace_back(Value::table({{"name", name},
                                            {"model", tree.chip->id},
                                            {"parent", parent},
                                            {"uplink", Value::table({{"count", tree.uplinks}})}}));
  };
  if (tree.root) {
    add_chip("root", "cpu0");
  }
  std::vector<Value> links;
  for (int socket = 0, leaf = 0; socket < tree.sockets(); ++socket) {
    const std::string cpu = fmt::format("cpu{}", socket);
    cpus.push_back(Value::table({{"name", cpu}, {"model", tree.cpu->id}}));
    if (tree.chip == nullptr) {
      cpus.back().set("gpus", take_gpus(socket));
    }
    for (const int end = leaf + tree.leaves[socket]; leaf < end; ++leaf) {
      const std::string name = fmt::format("sw{}", leaf);
      add_chip(name, tree.root ? "root" : cpu).set("gpus", take_gpus(leaf));
      for (int other = 0; other < leaf && tree.links > 0; ++other) {
        links.push_back(Value::table(
            {{"between", std::vector{fmt::format("sw{}", other), name}}, {"count", tree.links}}));
      }
    }
  }
  for (const auto& [key, entries] :
       {std::pair("cpu", &cpus), {"switch", &chips}, {"link", &links}}) {
    if (!entries->empty()) {
      keys.set(key, *entries);
    }
  }
}

/// The end of the server's id, and its name for people.
std::pair<std::string, std::string> names_of(const Server& server) {
  const Tree& tree = server.tree;
  std::string id;
  std::vector<std::string> features{counted(tree.leaves.size(), "socket")};
  const auto add = [&](bool wanted, const std::string& brief, const std::string& words) {
    if (wanted) {
      id += "-" + brief;
      features.push_back(words);
    }
  };
  const int count = tree.parents();
  add(tree.chip == nullptr, "direct", "no switch");
  if (tree.chip != nullptr) {
    add(true, fmt::format("{}x{}", count, tree.chip->id),
        fmt::format("{} {}", count, tree.chip->name));
    add(tree.root, "tree", "one more above them");
    add(!tree.root && count > 1 && tree.leaves.front() > tree.leaves.back(),
        fmt::format("{}", fmt::join(tree.leaves, "+")),
        fmt::format("a split of {}", fmt::join(tree.leaves, "+")));
  }
  add(tree.uplinks > 1, fmt::format("{}up", tree.uplinks), fmt::format("{} uplinks", tree.uplinks));
  add(tree.links == 1, "linked", "a cross-link");
  add(tree.links > 1, fmt::format("{}links", tree.links),
      fmt::format("{} cross-links", tree.links));
  add(server.bridges != NvlinkKind::none, nvlink_kind_names(server.bridges),
      "bridges in " + nvlink_kind_names(server.bridges));
  add(server.nics > 0, fmt::format("{}nic", server.nics), fmt::format("{} NICs", server.nics));
  return {id, "the build with " + listed(features)};
}

class Designer {
 public:
  explicit Designer(const Value& design)
      : design_(design),
        counts_(counts_at("gpus", {}, 1, most_design_gpus)),
        gpus_(parts_in<GpuPart>(design.at("gpu"))),
        cpus_(parts_in<CpuPart>(design.at("cpu"))) {
    if (const Value* chips = design.find("switch");
        chips != nullptr && !(chips->is(Value::Kind::list) && chips->items().empty())) {
      chips_ = parts_in<SwitchPart>(*chips);
    }
    if (const Value* spare = design.find("spare_lanes")) {
      spare_lanes_ = spare->as_count(0, 1024);
    }
    if (const Value* bridges = design.find("bridges")) {
      constexpr EnumNames<int, 3> names{"bridge", {"none", "pairs", "quads"}};
      const std::vector<NvlinkKind> all = std::exchange(bridges_, {});
      for (const Value& kind : one_or_more(*bridges)) {
        add_once(bridges_, all.at(names.parse(kind.as_text(), kind.place())));
      }
    }
  }

  std::vector<DesignedServer> wirings(Warnings& warnings) {
    for (const GpuPart* gpu : gpus_) {
      if (!is_card(*gpu)) {
        warnings.add(fmt::format(
            "{}: {} is a module for a baseboard, and no PCIe server takes it; add the preset of "
            "its server as a [[candidate]]",
            design_.at("gpu").place(), gpu->id));
      }
      for (const int count : counts_) {
        for (const Tree& tree : trees(count)) {
          add_servers({count, gpu, tree});
        }
      }
    }
    if (found_.empty()) {
      design_.fail(
          "no wiring of these parts has the lanes for so many x16 GPUs, or takes the bridges "
          "asked for; offer a larger `switch`, or allow more `switches` or `sockets`");
    }
    return std::move(found_);
  }

 private:
  template <class Item>
  static void add_once(std::vector<Item>& all, Item item) {
    if (std::ranges::count(all, item) == 0) {
      all.push_back(item);
    }
  }

  template <class Part>
  static std::vector<const Part*> parts_in(const Value& ids) {
    std::vector<const Part*> parts;
    for (const Value& id : one_or_more(ids)) {
      add_once(parts, &catalog_part<Part>(read_label(id), id.place()));
    }
    return parts;
  }

  /// Without `usual` ones, the key is needed.
  [[nodiscard]] std::vector<int> counts_at(std::string_view key, const std::vector<int>& usual,
                                           int lowest, int highest) const {
    if (design_.find(key) == nullptr && !usual.empty()) {
      return usual;
    }
    std::vector<int> counts;
    for (const Value& count : one_or_more(design_.at(key))) {
      add_once(counts, count.as_count(lowest, highest));
    }
    return counts;
  }

  [[nodiscard]] std::vector<Tree> trees(int gpus) const {
    // Three switches are usual only where they share the GPUs evenly.
    std::vector<int> usual{0, 1, 2, 3, 4};
    std::erase_if(usual, [&](int count) {
      return (count == 3 && gpus % 3 != 0) || (count > 0 && count >= gpus);
    });
    std::vector<Tree> all;
    for (const CpuPart* cpu : cpus_) {
      for (const int sockets : counts_at("sockets", {1, 2}, 1, 8)) {
        for (const int switches : counts_at("switches", usual, 0, 16)) {
          if (sockets <= cpu->most_sockets && (switches > 0 ? switches : sockets) <= gpus) {
            add_trees({cpu, std::vector<int>(sockets)}, switches, all);
          }
        }
      }
    }
    return all;
  }

  void add_trees(const Tree& host, int switches, std::vector<Tree>& all) const {
    if (switches == 0) {
      all.push_back(host);
      return;
    }
    const std::vector<std::vector<int>> places = partitions(switches, host.sockets(), switches);
    const std::vector<int> links = switches > 1 ? counts_at("links", {0, 1}, 0, 8) : std::vector{0};
    for (const SwitchPart* chip : chips_) {
      for (const int uplinks : counts_at("uplinks", {1, 2}, 1, 8)) {
        for (const std::vector<int>& leaves : places) {
          for (const int count : links) {
            all.push_back({host.cpu, leaves, chip, false, uplinks, count});
          }
        }
        if (switches > 1 && std::ranges::count(links, 0) > 0) {
          all.push_back({host.cpu, places.back(), chip, true, uplinks});
        }
      }
    }
  }

  void add_servers(Server server) {
    for (const int nics : counts_at("nics", {0}, 0, server.gpus)) {
      for (const NvlinkKind bridges : bridges_) {
        server.nics = nics;
        server.bridges = bridges;
        if (takes(server) && fits_lanes(server, spare_lanes_)) {
          found_.push_back(wiring_of(server));
        }
      }
    }
    if (found_.size() > most_candidates) {
      design_.fail(fmt::format("the design has more than the limit of {} wirings; narrow it",
                               most_candidates));
    }
  }

  /// Its id names only the parts of which there is a choice.
  [[nodiscard]] DesignedServer wiring_of(const Server& server) const {
    const auto [ending, name] = names_of(server);
    const std::string gpus = gpus_.size() > 1 || counts_.size() > 1
                                 ? fmt::format("{}x{}-", server.gpus, server.gpu->id)
                                 : "";
    const std::string cpu = cpus_.size() > 1 ? "x" + server.tree.cpu->id : "cpu";
    Value keys = Value::table({{"name", name}, {"gpu", server.gpu->id}});
    add_tree(server, keys);
    if (server.bridges != NvlinkKind::none) {
      keys.set("nvlink", Value::table({{"kind", nvlink_kind_names(server.bridges)}}));
    }
    if (server.nics > 0) {
      keys.set("cluster", Value::table({{"nics", server.nics}}));
    }
    return {fmt::format("{}{}{}{}", gpus, server.tree.sockets(), cpu, ending), std::move(keys)};
  }

  const Value& design_;
  std::vector<int> counts_;
  std::vector<const GpuPart*> gpus_;
  std::vector<const CpuPart*> cpus_;
  std::vector<const SwitchPart*> chips_;
  std::vector<NvlinkKind> bridges_{NvlinkKind::none, NvlinkKind::pairs, NvlinkKind::quads};
  int spare_lanes_ = 0;
  std::vector<DesignedServer> found_;
};

}  // namespace

std::vector<std::string> design_keys() {
  return {"gpus",    "gpu",   "cpu",     "switch", "sockets",    "switches",
          "uplinks", "links", "bridges", "nics",   "spare_lanes"};
}

std::vector<DesignedServer> wirings_of(const Value& design, Warnings& warnings) {
  return Designer(design).wirings(warnings);
}

}  // namespace fabricast
