#include "scenarios/workloads/serving/service.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include <fmt/core.h>

#include "scenarios/workloads/serving/kv_transfer.hpp"
#include "scenarios/workloads/serving/router.hpp"
#include "sim/trace.hpp"

namespace fabricast {
namespace {

constexpr std::size_t requests_between_reports = 4096;

/// What a task on the clock is. Its tag holds this, whose it is, and a number.
enum class Event : Tag { arrival, alarm, transfer };
constexpr int number_bits = 40;

Tag tag_of(Event event, std::size_t owner, Tag number = 0) {
  return (((owner << 2) | static_cast<Tag>(event)) << number_bits) | number;
}

/// Where a request is between its prefill and its decoding.
struct Handover {
  int from = -1;
  int to = -1;
  int flows = 0;
  std::optional<Duration> prefilled;
};

struct Front {
  Service& service;
  RequestSource source;
  /// The workers that requests go to first, and those that they may go on to.
  RequestRouter entry;
  RequestRouter onward;
  bool awaits_arrival = false;
  std::vector<Handover> handovers;
  std::map<std::pair<int, int>, PathId> paths;

  [[nodiscard]] const ServingSetup& setup() const { return *service.decode.front().setup; }
  [[nodiscard]] bool knows_caches() const { return setup().settings.router == Router::cache_aware; }
  /// One worker can be told of requests ahead of time, and deals them to its ranks itself.
  [[nodiscard]] bool routes() const {
    return service.decode.size() + service.prefill.size() > 1 || knows_caches();
  }
};

class Run {
 public:
  Run(const Fabric& fabric, std::span<const Resource> resources, std::span<Service> services,
      const RunOptions& options)
      : fabric_(fabric), clock_(resources), options_(options) {
    for (Service& service : services) {
      const ServingSetup& setup = *service.decode.front().setup;
      Front& front = fronts_.emplace_back(Front{
          service, RequestSource(setup, service.workload, service.count, service.decode.size())});
      const bool separate = !service.prefill.empty();
      add_workers(service.prefill, WorkerRole::prefill, front.entry);
      add_workers(service.decode, separate ? WorkerRole::decode : WorkerRole::both,
                  separate ? front.onward : front.entry);
      front.handovers.resize(separate ? service.count : 0);
      service.transferring = {};
      total_ += service.count;
    }
  }

  std::vector<double> run() {
    for (std::size_t front = 0; front < fronts_.size(); ++front) {
      if (!fronts_[front].routes()) {
        pass_on(fronts_[front]);
        set_alarm(fronts_[front].entry.targets.front().worker);
      }
      await_arrival(front);
    }
    while (const std::optional<Completion> done = clock_.next()) {
      const Tag number = done->tag & ((Tag{1} << number_bits) - 1);
      const std::size_t owner = done->tag >> (number_bits + 2);
      const auto event = static_cast<Event>((done->tag >> number_bits) & 3);
      if (event == Event::arrival) {
        route_arrival(owner);
      } else if (event == Event::transfer) {
        end_transfer(fronts_[owner], static_cast<int>(number));
      } else if (number == seats_[owner].alarm) {
        wake(static_cast<int>(owner));
      }
    }
    return finish();
  }

 private:
  struct Seat {
    Member* member = nullptr;
    std::size_t front = 0;
    /// The router that counts its load, and its first rank there.
    RequestRouter* router = nullptr;
    std::size_t first_target = 0;
    /// Only the latest alarm counts, since the clock cannot cancel one.
    Tag alarm = 0;
  };

  void add_workers(std::vector<Member>& members, WorkerRole role, RequestRouter& router) {
    for (Member& member : members) {
      seats_.push_back({&member, fronts_.size() - 1, &router, router.targets.size()});
      for (int rank = 0; rank < member.ranks; ++rank) {
        router.targets.push_back({static_cast<int>(workers_.size()), rank});
      }
      workers_.emplace_back(*member.setup, *member.memory, *member.steps,
                            fronts_.back().source.requests,
                            WorkerOptions{member.replica, member.ranks, role, options_.trace,
                                          options_.skip_steady_steps});
    }
  }

  void start_delay(Duration until, Tag tag) {
    clock_.start_delay(std::max(Duration(), until - clock_.now()), tag);
  }

  void set_alarm(int worker) {
    const Tag alarm = ++seats_[worker].alarm;
    if (const Duration next = workers_[worker].plan(); next < forever) {
      start_delay(next, tag_of(Event::alarm, worker, alarm));
    }
  }

  void pass_on(Front& front) {
    for (Duration time; (time = front.source.next_arrival()) < forever;) {
      workers_[front.entry.targets.front().worker].receive({time, front.source.take()});
    }
  }

  void await_arrival(std::size_t index) {
    Front& front = fronts_[index];
    if (!front.awaits_arrival && front.source.next_arrival() < forever) {
      front.awaits_arrival = true;
      start_delay(front.source.next_arrival(), tag_of(Event::arrival, index));
    }
  }

  void route_arrival(std::size_t index) {
    Front& front = fronts_[index];
    const Duration time = front.source.next_arrival();
    std::vector<int> woken;
    // Requests that come together are all queued before a worker starts on them.
    while (front.source.next_arrival() == time) {
      const int request = front.source.take();
      const int chosen = front.knows_caches()
                             ? front.entry.best_cached(front.source.requests[request], workers_)
                             : front.entry.least_loaded();
      RequestRouter::Target& target = front.entry.targets[chosen];
      ++target.load;
      workers_[target.worker].receive({time, request, target.rank});
      if (std::ranges::find(woken, target.worker) == woken.end()) {
        woken.push_back(target.worker);
      }
    }
    std::ranges::for_each(woken, [&](int worker) { set_alarm(worker); });
    front.awaits_arrival = false;
    await_arrival(index);
  }

  void wake(int worker) {
    const Seat& seat = seats_[worker];
    Front& front = fronts_[seat.front];
    for (const StepOutcome& outcome : workers_[worker].wake()) {
      const std::size_t target = seat.first_target + outcome.rank;
      seat.router->targets[target].load -= outcome.last ? 1 : 0;
      if (outcome.handed_tokens > 0) {
        start_transfer(seat.front, static_cast<int>(target), outcome);
        continue;
      }
      front.source.answered(workers_[worker].now());
      if (++completed_ % requests_between_reports == 0 && options_.progress) {
        options_.progress(completed_, total_);
      }
    }
    if (front.routes()) {
      await_arrival(seat.front);
    } else {
      pass_on(front);
    }
    set_alarm(worker);
  }

  void start_transfer(std::size_t index, int from, const StepOutcome& outcome) {
    Front& front = fronts_[index];
    Handover& handover = front.handovers[outcome.request];
    if (handover.to < 0) {
      handover = {from, front.onward.least_loaded()};
      ++front.onward.targets[handover.to].load;
    }
    const auto [path, is_new] = front.paths.try_emplace({from, handover.to});
    if (is_new) {
      const RequestRouter::Target& sender = front.entry.targets[from];
      const RequestRouter::Target& receiver = front.onward.targets[handover.to];
      const Route route = transfer_route(fabric_, *seats_[sender.worker].member, sender.rank,
                                         *seats_[receiver.worker].member, receiver.rank);
      path->second = clock_.add_path(route.usage, route.latency);
    }
    const int input = front.source.requests[outcome.request].input;
    ++handover.flows;
    handover.prefilled = outcome.last ? std::optional(clock_.now()) : std::nullopt;
    clock_.start_transfer(path->second,
                          transfer_size(front.setup(), input) * outcome.handed_tokens / input,
                          tag_of(Event::transfer, index, outcome.request));
  }

  void end_transfer(Front& front, int request) {
    Handover& handover = front.handovers[request];
    if (--handover.flows > 0 || !handover.prefilled) {
      return;
    }
    const RequestRouter::Target& sender = front.entry.targets[handover.from];
    const RequestRouter::Target& receiver = front.onward.targets[handover.to];
    front.service.transferring += clock_.now() - *handover.prefilled;
    if (options_.trace != nullptr) {
      options_.trace->add_span("KV transfers", fmt::format("request {}", request),
                               *handover.prefilled, clock_.now());
    }
    workers_[sender.worker].receive({clock_.now(), request, sender.rank, true});
    workers_[receiver.worker].receive({clock_.now(), request, receiver.rank});
    set_alarm(sender.worker);
    set_alarm(receiver.worker);
  }

  std::vector<double> finish() {
    for (Front& front : fronts_) {
      front.service.requests = std::move(front.source.requests);
      front.service.length =
          std::ranges::max(front.service.requests, {}, &ServedRequest::last_token).last_token;
    }
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
      seats_[worker].member->record = workers_[worker].record();
    }
    std::vector<double> busy(clock_.resource_count());
    for (ResourceId id = 0; id < clock_.resource_count(); ++id) {
      busy[id] =
          clock_.use(id).carried / clock_.resource(id).capacity / fronts_.front().service.length;
    }
    return busy;
  }

  const Fabric& fabric_;
  Engine clock_;
  const RunOptions& options_;
  std::deque<Front> fronts_;
  std::vector<ServingWorker> workers_;
  std::vector<Seat> seats_;
  std::size_t completed_ = 0;
  std::size_t total_ = 0;
};

}  // namespace

std::vector<double> run_services(const Fabric& fabric, std::span<const Resource> resources,
                                 std::span<Service> services, const RunOptions& options) {
  return Run(fabric, resources, services, options).run();
}

}  // namespace fabricast
