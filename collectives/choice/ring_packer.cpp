#include "collectives/choice/ring_packer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fabricast {
namespace {

/// Hops that a search may try beyond those of its first, greedy attempt.
constexpr int spare_tries = 2000;
constexpr int spare_tries_if_identical = 256;
constexpr double rounding = 1e-6;

/// One ring or chain. Its NICs are positions in HostMap::nics.
struct Channel {
  std::vector<int> order;
  int entry = -1;
  int exit = -1;
};

class Packer {
 public:
  Packer(const HostMap& host, const PackingRequest& request)
      : host_(host),
        request_(request),
        like_(request.like),
        n_(host.gpu_count()),
        room_(host.capacities),
        enough_(upper_bound()),
        tries_left_((like_.identical ? spare_tries_if_identical : spare_tries) +
                    static_cast<int>(enough_) * (n_ + 2)) {}

  Packing run() && {
    if (enough_ >= request_.fewest) {
      start_channel();
    }
    Packing packing = like_;
    for (const Channel& channel : best_) {
      packing.orders.push_back(channel.order);
      std::vector<int>& nics = packing.nics.emplace_back(n_, -1);
      if (channel.entry >= 0) {
        nics[channel.order.back()] = host_.nics[channel.exit].position;
        nics[channel.order.front()] = host_.nics[channel.entry].position;
      }
    }
    return packing;
  }

 private:
  [[nodiscard]] bool has_room(const PlannedHop& hop, Rate rate) const {
    return std::ranges::all_of(hop.uses, [&](const PlannedUse& use) {
      return room_[use.link] >= rate * (use.weight - rounding);
    });
  }

  [[nodiscard]] bool fits(const HostMap::Hop& hop) const {
    return hop.path <= like_.farthest && has_room(hop, like_.rate);
  }

  /// A tree's data goes both ways, so its way back must be near enough too.
  [[nodiscard]] bool may_use(const HostMap::Nic& nic, int gpu, bool entering) const {
    const bool enters = nic.entries[gpu].path <= like_.farthest_nic;
    const bool leaves = nic.exits[gpu].path <= like_.farthest_nic;
    return request_.chains ? enters && leaves : entering ? enters : leaves;
  }

  [[nodiscard]] bool done() const { return best_.size() >= enough_ || tries_left_ <= 0; }

  /// Calls `next` with the hop taken, if there is room for it.
  template <class Next>
  void with_hop(const PlannedHop& hop, Rate rate, Next next) {
    if (done() || !has_room(hop, rate)) {
      return;
    }
    --tries_left_;
    for (const PlannedUse& use : hop.uses) {
      room_[use.link] -= rate * use.weight;
    }
    next();
    for (const PlannedUse& use : hop.uses) {
      room_[use.link] += rate * use.weight;
    }
  }

  [[nodiscard]] double channels_through(const PlannedUse& use, Rate rate) const {
    return std::floor(room_[use.link] / rate / std::min(use.weight, 1.0) + rounding);
  }

  /// Every channel enters by a NIC if there are any, and else every ring leaves every GPU by a
  /// port.
  [[nodiscard]] std::size_t upper_bound() const {
    auto bound = static_cast<double>(request_.most);
    if (!host_.nics.empty()) {
      double entering = 0;
      for (const HostMap::Nic& nic : host_.nics) {
        const int gpu = nic.nearest.front();
        if (may_use(nic, gpu, true) && has_room(nic.entries[gpu], like_.nic_rate)) {
          entering += std::min(channels_through(nic.entries[gpu].uses[0], like_.nic_rate),
                               channels_through(nic.entries[gpu].uses[1], like_.nic_rate));
        }
      }
      return static_cast<std::size_t>(std::min(bound, entering));
    }
    for (int gpu = 0; gpu < n_ && !request_.chains; ++gpu) {
      std::vector<int> ports;
      double leaving = 0;
      for (const HostMap::Hop& hop : host_.hops[gpu]) {
        if (fits(hop) && std::ranges::count(ports, hop.uses.front().link) == 0) {
          ports.push_back(hop.uses.front().link);
          leaving += channels_through(hop.uses.front(), like_.rate);
        }
      }
      bound = std::min(bound, leaving);
    }
    return static_cast<std::size_t>(bound);
  }

  [[nodiscard]] bool reaches_all(int first) const {
    std::vector<bool> seen(n_);
    std::vector<int> reached{first};
    seen[first] = true;
    for (std::size_t next = 0; next < reached.size(); ++next) {
      for (const HostMap::Hop& hop : host_.hops[reached[next]]) {
        if (!seen[hop.gpu] && fits(hop)) {
          seen[hop.gpu] = true;
          reached.push_back(hop.gpu);
        }
      }
    }
    return std::ssize(reached) == n_;
  }

  /// Whether the search need not try `gpu` next: it is taken, it strays from an identical order, or
  /// an earlier free GPU that is just like it stands for it.
  [[nodiscard]] bool passes_over(int gpu, const std::vector<bool>& visited) const {
    if (like_.identical && channels_.size() > 1) {
      return gpu != channels_.front().order[channels_.back().order.size()];
    }
    const auto room_of = [&](int each) {
      const PlannedHop& out = host_.hops[each].front();
      const std::vector<HostMap::Hop>& back = host_.hops[host_.hops[each].front().gpu];
      return std::pair(room_[out.uses.front().link],
                       room_[std::ranges::find(back, each, &HostMap::Hop::gpu)->uses.back().link]);
    };
    for (int twin = host_.kinds[gpu]; twin < gpu && !visited[gpu]; ++twin) {
      if (!visited[twin] && host_.kinds[twin] == host_.kinds[gpu] &&
          room_of(twin) == room_of(gpu)) {
        return true;
      }
    }
    return visited[gpu];
  }

  /// The first ring of a pair that crosses NICs, if the channel in hand is the second.
  [[nodiscard]] const Channel* partner() const {
    const bool second = request_.cross_nic && !request_.chains && channels_.size() % 2 == 0;
    return second ? &channels_[channels_.size() - 2] : nullptr;
  }

  void start_channel() {
    if (channels_.size() > best_.size() && channels_.size() >= request_.fewest) {
      best_ = channels_;
    }
    if (done()) {
      return;
    }
    std::vector<bool> visited(n_);
    channels_.emplace_back();
    const auto start_at = [&](int gpu) {
      if (!done() && reaches_all(gpu)) {
        visit(gpu, visited);
      }
    };
    for (int gpu = 0; gpu < (request_.chains ? n_ : 1) && host_.nics.empty(); ++gpu) {
      if (!passes_over(gpu, visited)) {
        start_at(gpu);
      }
    }
    // Each channel tries another NIC first.
    for (std::size_t turn = 0; turn < host_.nics.size(); ++turn) {
      const auto entry = static_cast<int>((channels_.size() - 1 + turn) % host_.nics.size());
      const HostMap::Nic& nic = host_.nics[entry];
      const bool repeats = like_.identical && channels_.size() > 1;
      for (const int gpu : repeats ? std::vector{channels_.front().order.front()} : nic.nearest) {
        if (may_use(nic, gpu, true) && !passes_over(gpu, visited) &&
            (partner() == nullptr || partner()->exit == entry)) {
          channels_.back().entry = entry;
          with_hop(nic.entries[gpu], like_.nic_rate, [&] { start_at(gpu); });
        }
      }
    }
    channels_.pop_back();
  }

  void visit(int gpu, std::vector<bool>& visited) {
    visited[gpu] = true;
    channels_.back().order.push_back(gpu);
    const auto step = std::ssize(channels_.back().order);
    const int senders = like_.one_gpu_at_nic ? 1 : 2;
    if (!host_.nics.empty() && (request_.chains ? step <= senders : step == n_)) {
      leave_by_nic(gpu, request_.chains ? like_.nic_rate / senders : like_.nic_rate, visited);
    } else {
      go_on(gpu, visited);
    }
    channels_.back().order.pop_back();
    visited[gpu] = false;
  }

  void leave_by_nic(int gpu, Rate rate, std::vector<bool>& visited) {
    const Channel& channel = channels_.back();
    const int only = request_.chains && channel.order.size() > 1   ? channel.exit
                     : partner() != nullptr                        ? partner()->entry
                     : request_.cross_nic && !like_.one_gpu_at_nic ? -1
                                                                   : channel.entry;
    for (int exit = 0; exit < std::ssize(host_.nics); ++exit) {
      if ((only < 0 || exit == only) && may_use(host_.nics[exit], gpu, false)) {
        channels_.back().exit = exit;
        with_hop(host_.nics[exit].exits[gpu], rate, [&] { go_on(gpu, visited); });
      }
    }
  }

  void go_on(int gpu, std::vector<bool>& visited) {
    const bool complete = std::ssize(channels_.back().order) == n_;
    if (complete && (request_.chains || !host_.nics.empty())) {
      start_channel();
      return;
    }
    for (const HostMap::Hop& hop : host_.hops[gpu]) {
      if (hop.path <= like_.farthest &&
          (complete ? hop.gpu == 0 : !passes_over(hop.gpu, visited))) {
        with_hop(hop, like_.rate, [&] { complete ? start_channel() : visit(hop.gpu, visited); });
      }
    }
  }

  const HostMap& host_;
  const PackingRequest& request_;
  const Packing& like_;
  int n_;
  /// What each link can still carry.
  std::vector<Rate> room_;
  std::size_t enough_;
  int tries_left_;
  /// The last is the one in hand.
  std::vector<Channel> channels_;
  std::vector<Channel> best_;
};

}  // namespace

Packing pack(const HostMap& host, const PackingRequest& request) {
  return Packer(host, request).run();
}

Packing unplanned(const HostMap& host) {
  std::vector<int> order(host.gpu_count());
  std::iota(order.begin(), order.end(), 0);
  return {.orders = {order},
          .nics = {{}},
          .rate = gb_per_s(0.1),
          .nic_rate = gb_per_s(0.1),
          .farthest = PathClass::sys,
          .farthest_nic = PathClass::sys,
          .found = false};
}

}  // namespace fabricast
