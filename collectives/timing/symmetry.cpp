#include "collectives/timing/symmetry.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <tuple>

namespace fabricast {
namespace {

/// Beyond these, looking for equal workers costs more than it is likely to save.
constexpr std::size_t most_telling_steps = 32;
constexpr std::size_t most_edges = 1U << 23U;

template <class... Figures>
Mark describe(Figures... figures) {
  Mark mark = 0;
  ((mark = combine(mark, std::bit_cast<Mark>(static_cast<double>(figures)))), ...);
  return mark;
}

bool by_ends(const MarkedEdge& a, const MarkedEdge& b) {
  return std::tie(a.from, a.to) < std::tie(b.from, b.to);
}

/// Sorts the edges from `first` on, and makes one of those that join the same two nodes.
void merge(std::vector<MarkedEdge>& edges, std::ptrdiff_t first) {
  std::sort(edges.begin() + first, edges.end(),
            [](const MarkedEdge& a, const MarkedEdge& b) { return by_ends(a, b); });
  std::ptrdiff_t kept = first;
  for (const MarkedEdge& edge : std::span(edges).subspan(first)) {
    if (kept > first && !by_ends(edges[kept - 1], edge)) {
      edges[kept - 1].mark += edge.mark;
    } else {
      edges[kept++] = edge;
    }
  }
  edges.resize(kept);
}

/// Describes programs as a graph of the threads and, after them, the resources.
class Survey {
 public:
  explicit Survey(const std::vector<Program>& programs)
      : programs_(programs),
        symmetry_(no_symmetry(programs)),
        threads_(static_cast<int>(symmetry_.first_threads.size())) {}

  Symmetry run() && {
    for (const Program& program : programs_) {
      for (int worker = 0; worker < std::ssize(program.schedule->workers()); ++worker) {
        if (!add_thread(program, worker)) {
          return std::move(symmetry_);
        }
      }
    }
    for (const Resource& resource : programs_.front().group->fabric().resources()) {
      nodes_.push_back(describe(resource.capacity.si()));
    }
    merge(pairs_, 0);
    uses_.insert(uses_.end(), pairs_.begin(), pairs_.end());
    const std::vector<int> firsts = first_equal_nodes(std::move(nodes_), uses_);
    std::copy_n(firsts.begin(), threads_, symmetry_.first_threads.begin());
    std::transform(firsts.begin() + threads_, firsts.end(), symmetry_.first_resources.begin(),
                   [&](int node) { return node - threads_; });
    symmetry_.mark_of_pair = [pairs = std::move(pairs_)](int sender, int receiver) {
      return std::ranges::lower_bound(pairs, MarkedEdge{sender, receiver}, by_ends)->mark;
    };
    return std::move(symmetry_);
  }

 private:
  /// False if the graph grows too large.
  bool add_thread(const Program& program, int index) {
    const Worker& worker = program.schedule->workers()[index];
    const Method& method = program.pipeline->method;
    const Job& job = program.pipeline->job;
    const int thread = static_cast<int>(nodes_.size());
    const std::ptrdiff_t first_use = std::ssize(uses_);
    nodes_.push_back(describe(method.algorithm, method.protocol, job.ranks, job.channels,
                              job.rounds, job.slices, worker.steps, worker.channels));
    if (worker.shares_threads_of >= 0) {
      uses_.push_back({thread, thread - index + worker.shares_threads_of, describe(0)});
    }
    if (worker.steps == 0) {
      return true;
    }
    const std::vector<int> telling = program.schedule->telling_steps(index);
    if (telling.size() > most_telling_steps) {
      return false;
    }
    for (const int step : telling) {
      add_step(program, index, step);
    }
    merge(uses_, first_use);
    return uses_.size() + pairs_.size() <= most_edges;
  }

  void add_step(const Program& program, int worker, int index) {
    program.schedule->make_step(worker, index, step_);
    const StepCost cost =
        cost_of(program, program.schedule->workers()[worker], step_, symmetry_.root_crossings);
    const int thread = static_cast<int>(nodes_.size()) - 1;
    const int first_thread = thread - worker;
    // Sums in another order differ in their last bits.
    nodes_.back() = combine(nodes_.back(), describe(index, size_of(step_).si(),
                                                    static_cast<float>(cost.seconds_per_byte),
                                                    cost.proxy_queue.si(), cost.waits_for_host));
    for (const Usage& use : cost.usage) {
      uses_.push_back({thread, threads_ + use.resource, describe(index, use.weight)});
    }
    for (const Message& message : step_.receives) {
      pairs_.push_back({first_thread + message.peer, thread, describe(index)});
    }
    for (std::size_t sent = 0; sent < step_.sends.size(); ++sent) {
      pairs_.push_back({thread, first_thread + step_.sends[sent].peer,
                        describe(index, cost.latencies[sent].si())});
    }
  }

  const std::vector<Program>& programs_;
  Symmetry symmetry_;
  int threads_;
  std::vector<Mark> nodes_;
  /// From a thread to a resource or to the owner of its channels, and from a sender to a receiver.
  std::vector<MarkedEdge> uses_;
  std::vector<MarkedEdge> pairs_;
  Step step_;
};

/// The fewest servers after which the NVSwitch domains and the network's leaves repeat.
int servers_per_block(const ClusterSpec& cluster) {
  const std::int64_t leaf = cluster.oversubscription > 1 ? cluster.leaf_nodes : 1;
  return static_cast<int>(
      std::min<std::int64_t>(cluster.nodes, std::lcm(leaf, cluster.nvlink_nodes)));
}

/// An all-to-all has too many messages to survey, but treats all peers alike. Blocks of servers in
/// which the same GPUs take part can therefore trade places.
Symmetry among_blocks(const std::vector<Program>& programs) {
  const Program& program = programs.front();
  const GpuList& gpus = program.group->gpus();
  const FabricSpec& spec = program.group->fabric().spec();
  const int servers = servers_per_block(spec.cluster);
  const int block_gpus = servers * spec.gpu_count;
  Symmetry symmetry = no_symmetry(programs);
  const int block_resources =
      servers * static_cast<int>(symmetry.first_resources.size()) / spec.cluster.nodes;

  // A last block that is short of servers stands alone.
  std::vector<std::vector<int>> threads(spec.cluster.nodes / servers);
  std::vector<GpuList> layouts(threads.size());
  std::vector<int> block_of;
  for (const Worker& worker : program.schedule->workers()) {
    const int block = gpus[worker.rank] / block_gpus;
    if (block < std::ssize(threads)) {
      threads[block].push_back(static_cast<int>(block_of.size()));
      layouts[block].push_back(gpus[worker.rank] % block_gpus);
    }
    block_of.push_back(block);
  }
  std::map<GpuList, int> first_blocks;
  for (int block = 0; block < std::ssize(threads); ++block) {
    const int first = first_blocks.try_emplace(layouts[block], block).first->second;
    for (std::size_t place = 0; place < threads[block].size(); ++place) {
      symmetry.first_threads[threads[block][place]] = threads[first][place];
    }
    for (int place = 0; place < block_resources; ++place) {
      symmetry.first_resources[block * block_resources + place] = first * block_resources + place;
    }
  }
  symmetry.mark_of_pair = [block_of = std::move(block_of)](int sender, int receiver) {
    return static_cast<Mark>(block_of[sender] == block_of[receiver]);
  };
  return symmetry;
}

}  // namespace

Symmetry no_symmetry(const std::vector<Program>& programs) {
  std::size_t threads = 0;
  for (const Program& program : programs) {
    threads += program.schedule->workers().size();
  }
  Symmetry symmetry{std::vector<int>(threads),
                    std::vector<ResourceId>(programs.front().group->fabric().resources().size()),
                    [](int /*sender*/, int /*receiver*/) { return Mark{0}; }};
  std::iota(symmetry.first_threads.begin(), symmetry.first_threads.end(), 0);
  std::iota(symmetry.first_resources.begin(), symmetry.first_resources.end(), 0);
  return symmetry;
}

Symmetry find_symmetry(const std::vector<Program>& programs) {
  const bool one_all_to_all =
      programs.size() == 1 && programs.front().pipeline->job.operation == Operation::all_to_all;
  return one_all_to_all ? among_blocks(programs) : Survey(programs).run();
}

}  // namespace fabricast
