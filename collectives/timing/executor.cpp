#include "collectives/timing/executor.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {
namespace {

/// The messages on their way from one worker to another, as the times at which they arrive.
struct Connection {
  int receiver = 0;
  bool awaited = false;
  std::size_t first_unread = 0;
  std::vector<Duration> arrivals;
  Duration latency;
};

/// One end of a message within a step.
struct End {
  int peer;
  /// Of the step's largest message.
  float share;
  int connection;
};

/// A kind of step that a worker repeats, with everything about it that does not depend on size.
struct Pattern {
  std::vector<End> receives;
  std::vector<End> sends;
  /// Empty if the step moves nothing through any resource.
  std::optional<PathId> path;
  Duration proxy_queue;
  /// What one channel's threads need for a byte.
  double seconds_per_byte = 0;
};

struct Thread {
  const Program* program = nullptr;
  int worker = 0;
  std::optional<ResourceId> channels;
  bool waits_for_host = false;
  std::vector<Pattern> patterns;
  int steps_begun = 0;
  // The step in hand.
  std::size_t pattern = 0;
  Bytes size;
  std::size_t received = 0;
  Duration ready;
  bool running = false;
};

float share_of(const Message& message, Bytes largest) {
  const auto size = static_cast<double>(message.bytes.size());
  return size == 0 ? 0 : static_cast<float>(size / in_bytes(largest));
}

bool same_bytes(const Message& a, const Message& b) {
  return a.bytes.begin == b.bytes.begin && a.bytes.end == b.bytes.end;
}

bool matches(const std::vector<End>& ends, const std::vector<Message>& messages, Bytes largest) {
  return std::ranges::equal(ends, messages, [&](const End& end, const Message& message) {
    return end.peer == message.peer && end.share == share_of(message, largest);
  });
}

/// Adds up what the legs on one side of a step use.
struct Demand {
  std::vector<Usage> usage;
  /// One channel's time for each byte of the flow.
  double seconds_per_byte = 0;
  int network_peers = 0;

  /// One pass of the threads can sum or copy the `same_bytes` for several peers.
  void add(const Leg& leg, double share, bool same_bytes = false) {
    network_peers += leg.crosses_network ? 1 : 0;
    if (share == 0) {
      return;
    }
    for (const Usage& use : leg.usage) {
      usage.push_back({use.resource, use.weight * share});
    }
    const double time = leg.channel_rate ? share / leg.channel_rate->si() : 0;
    seconds_per_byte = same_bytes ? std::max(seconds_per_byte, time) : seconds_per_byte + time;
  }
};

class Executor {
 public:
  Executor(const std::vector<Program>& programs, Trace* trace)
      : programs_(programs),
        fabric_(programs.front().group->fabric()),
        engine_(fabric_.resources()),
        trace_(trace),
        finishes_(programs.size()) {
    engine_.record_utilisation(trace);
    for (const Program& program : programs) {
      for (int worker = 0; worker < std::ssize(program.schedule->workers()); ++worker) {
        threads_.push_back({.program = &program, .worker = worker});
      }
    }
  }

  Execution run() {
    for (int thread = 0; thread < std::ssize(threads_); ++thread) {
      begin_step(thread);
    }
    while (const std::optional<Completion> done = engine_.next()) {
      const auto thread = static_cast<int>(done->tag);
      if (threads_[thread].running) {
        end_step(thread);
      } else {
        start_flow(thread);
      }
    }
    return summary();
  }

 private:
  /// Channel resources count seconds of one channel's time, at this many "bytes" each.
  static constexpr Rate one_channel = gb_per_s(1);

  static const Worker& worker_of(const Thread& thread, int worker) {
    return thread.program->schedule->workers()[worker];
  }

  static int gpu_of(const Thread& thread, int worker) {
    return thread.program->group->gpus()[worker_of(thread, worker).rank];
  }

  int connection_between(int sender, int receiver) {
    const auto key = static_cast<std::int64_t>(sender) * std::ssize(threads_) + receiver;
    const auto [found, added] = connection_ids_.try_emplace(key, connections_.size());
    if (added) {
      connections_.push_back({.receiver = receiver});
    }
    return found->second;
  }

  Pattern make_pattern(int id) {
    Thread& thread = threads_[id];
    const Costs& costs = *thread.program->costs;
    const Worker& worker = worker_of(thread, thread.worker);
    const int first_thread = id - thread.worker;
    Pattern pattern;
    Demand in;
    Demand out;
    for (const Message& message : step_.receives) {
      const float share = share_of(message, thread.size);
      const Leg leg =
          costs.receiving(worker_of(thread, message.peer).rank, worker.rank, message.carrier);
      thread.waits_for_host = thread.waits_for_host || leg.waits_for_host;
      // Reads from afar each wait for their own round trips.
      in.add(leg, share, leg.usage.empty() && same_bytes(message, step_.receives.front()));
      if (message.carrier == Carrier::switch_reduced && pattern.receives.empty()) {
        in.add(costs.at_switch_port(worker.rank, message.carrier), share);
      }
      pattern.receives.push_back(
          {message.peer, share, connection_between(first_thread + message.peer, id)});
    }
    for (const Message& message : step_.sends) {
      const float share = share_of(message, thread.size);
      const Leg leg =
          costs.sending(worker.rank, worker_of(thread, message.peer).rank, message.carrier);
      out.add(leg, share, same_bytes(message, step_.sends.front()));
      if (message.carrier == Carrier::multicast && pattern.sends.empty()) {
        out.add(costs.at_switch_port(worker.rank, message.carrier), share);
      }
      const int connection = connection_between(id, first_thread + message.peer);
      connections_[connection].latency = leg.latency;
      pattern.sends.push_back({message.peer, share, connection});
    }
    out.usage.insert(out.usage.end(), in.usage.begin(), in.usage.end());
    pattern.seconds_per_byte = std::max(in.seconds_per_byte, out.seconds_per_byte);
    if (pattern.seconds_per_byte > 0) {
      Thread& owner =
          worker.shares_threads_of < 0 ? thread : threads_[first_thread + worker.shares_threads_of];
      if (!owner.channels) {
        owner.channels = engine_.add_resource(
            {trace_ != nullptr
                 ? fmt::format("gpu{} channels {}", gpu_of(owner, owner.worker), owner.worker)
                 : "",
             one_channel * worker.channels});
      }
      out.usage.push_back({*owner.channels, pattern.seconds_per_byte * one_channel.si()});
    }
    pattern.proxy_queue = costs.proxy_queue(out.network_peers);
    if (!out.usage.empty()) {
      pattern.path = engine_.add_path(out.usage, costs.step_time());
    }
    return pattern;
  }

  void begin_step(int id) {
    Thread& thread = threads_[id];
    if (thread.steps_begun == worker_of(thread, thread.worker).steps) {
      finishes_[thread.program - programs_.data()] = engine_.now();
      return;
    }
    thread.program->schedule->make_step(thread.worker, thread.steps_begun++, step_);
    std::int64_t largest = 0;
    for (const std::vector<Message>* side : {&step_.receives, &step_.sends}) {
      for (const Message& message : *side) {
        largest = std::max(largest, message.bytes.size());
      }
    }
    thread.size = bytes(static_cast<double>(largest));
    const auto known = std::ranges::find_if(thread.patterns, [&](const Pattern& pattern) {
      return matches(pattern.receives, step_.receives, thread.size) &&
             matches(pattern.sends, step_.sends, thread.size);
    });
    thread.pattern = known - thread.patterns.begin();
    if (known == thread.patterns.end()) {
      thread.patterns.push_back(make_pattern(id));
    }
    thread.received = 0;
    thread.ready = engine_.now();
    collect_messages(id);
  }

  /// Starts the step once its last message has arrived, or leaves word that it is waiting.
  void collect_messages(int id) {
    Thread& thread = threads_[id];
    const std::vector<End>& receives = thread.patterns[thread.pattern].receives;
    for (; thread.received < receives.size(); ++thread.received) {
      Connection& connection = connections_[receives[thread.received].connection];
      connection.awaited = connection.arrivals.empty();
      if (connection.awaited) {
        return;
      }
      thread.ready = std::max(thread.ready, connection.arrivals[connection.first_unread++]);
      if (connection.first_unread == connection.arrivals.size()) {
        connection.arrivals.clear();
        connection.first_unread = 0;
      }
    }
    if (thread.ready > engine_.now()) {
      engine_.start_delay(thread.ready - engine_.now(), id);
    } else {
      start_flow(id);
    }
  }

  void start_flow(int id) {
    Thread& thread = threads_[id];
    const Pattern& pattern = thread.patterns[thread.pattern];
    thread.running = true;
    thread.ready = engine_.now();
    if (pattern.path) {
      engine_.start_transfer(*pattern.path, thread.size, id);
    } else {
      engine_.start_delay(thread.program->costs->step_time(), id);
    }
  }

  void end_step(int id) {
    Thread& thread = threads_[id];
    thread.running = false;
    const Pattern& pattern = thread.patterns[thread.pattern];
    if (trace_ != nullptr && pattern.path) {
      record(thread, pattern);
    }
    const Bytes each = thread.size / worker_of(thread, thread.worker).channels;
    const Writing writing{each, seconds(in_bytes(each) * pattern.seconds_per_byte),
                          engine_.now() - thread.ready};
    for (const End& send : pattern.sends) {
      Connection& connection = connections_[send.connection];
      connection.arrivals.push_back(
          engine_.now() + pattern.proxy_queue +
          thread.program->costs->latency_after(connection.latency, writing));
      if (connection.awaited) {
        collect_messages(connection.receiver);
      }
    }
    begin_step(id);
  }

  void record(const Thread& thread, const Pattern& pattern) {
    const auto peers = [&](const char* word, const std::vector<End>& ends) -> std::string {
      if (ends.size() == 1) {
        return fmt::format(" {} gpu{}", word, gpu_of(thread, ends.front().peer));
      }
      return ends.empty() ? "" : fmt::format(" {} {} GPUs", word, ends.size());
    };
    trace_->add_span(
        fmt::format("gpu{}", gpu_of(thread, thread.worker)),
        to_text(thread.size) + peers("from", pattern.receives) + peers("to", pattern.sends),
        thread.ready, engine_.now());
  }

  Execution summary() {
    Execution execution{.finishes = std::move(finishes_)};
    execution.carried.resize(fabric_.resources().size());
    for (ResourceId id = 0; id < std::ssize(execution.carried); ++id) {
      execution.carried[id] = engine_.use(id).carried;
    }
    for (const Thread& thread : threads_) {
      const Duration busy = thread.channels ? engine_.use(*thread.channels).carried /
                                                  engine_.resource(*thread.channels).capacity
                                            : Duration();
      if (busy > execution.channel_time * 1.001) {
        execution.channel_time = busy;
        const int gpu = gpu_of(thread, thread.worker);
        execution.busiest_channels = {
            thread.waits_for_host ? Bottleneck::Kind::staging_channels : Bottleneck::Kind::channels,
            {fmt::format("gpu{}", gpu), NodeKind::gpu, fabric_.gpu_node(gpu).index}};
      }
    }
    return execution;
  }

  const std::vector<Program>& programs_;
  const Fabric& fabric_;
  Engine engine_;
  Trace* trace_;
  std::vector<Thread> threads_;
  std::vector<Connection> connections_;
  std::unordered_map<std::int64_t, int> connection_ids_;
  std::vector<Duration> finishes_;
  Step step_;
};

}  // namespace

Execution execute(const std::vector<Program>& programs, Trace* trace) {
  return Executor(programs, trace).run();
}

}  // namespace fabricast
