#include "collectives/timing/executor.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {
namespace {

constexpr int none = -1;

/// The messages on their way from one worker to another, as the times at which they arrive.
struct Connection {
  int receiver = 0;
  /// A thread may have several equal connections, and then follows only the one with this peer.
  int followed_sender = none;
  int followed_receiver = none;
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
  /// `none` where an equal one is followed.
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
  Duration finish;
  // The step in hand.
  std::size_t pattern = 0;
  Bytes size;
  std::size_t received = 0;
  Duration ready;
  bool running = false;
};

bool matches(const std::vector<End>& ends, const std::vector<Message>& messages, Bytes largest) {
  return std::ranges::equal(ends, messages, [&](const End& end, const Message& message) {
    return end.peer == message.peer && end.share == share_of(message, largest);
  });
}

/// For each first of its kind, how many there are.
std::vector<double> count_kinds(const std::vector<int>& firsts) {
  std::vector<double> counts(firsts.size());
  for (const int first : firsts) {
    ++counts[first];
  }
  return counts;
}

class Executor {
 public:
  Executor(const std::vector<Program>& programs, const Symmetry& symmetry, Trace* trace)
      : programs_(programs),
        symmetry_(symmetry),
        equal_threads_(count_kinds(symmetry.first_threads)),
        equal_resources_(count_kinds(symmetry.first_resources)),
        fabric_(programs.front().group->fabric()),
        engine_(fabric_.resources()),
        trace_(trace),
        root_crossings_(symmetry.root_crossings) {
    engine_.record_utilisation(trace);
    for (const Program& program : programs) {
      for (int worker = 0; worker < std::ssize(program.schedule->workers()); ++worker) {
        threads_.push_back({.program = &program, .worker = worker});
      }
    }
  }

  Execution run() {
    for (int thread = 0; thread < std::ssize(threads_); ++thread) {
      if (symmetry_.first_threads[thread] == thread) {
        begin_step(thread);
      }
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
    const int first_receiver = symmetry_.first_threads[receiver];
    const Mark key = combine(combine(symmetry_.first_threads[sender], first_receiver),
                             symmetry_.mark_of_pair(sender, receiver));
    const auto [found, added] = connection_ids_.try_emplace(key, connections_.size());
    if (added) {
      connections_.push_back({.receiver = first_receiver});
    }
    return found->second;
  }

  /// The first peer to ask is the one that is `followed`.
  static bool follows(int& followed, int peer) {
    followed = followed == none ? peer : followed;
    return followed == peer;
  }

  ResourceId channels_of(Thread& owner) {
    if (!owner.channels) {
      owner.channels = engine_.add_resource(
          {trace_ != nullptr
               ? fmt::format("gpu{} channels {}", gpu_of(owner, owner.worker), owner.worker)
               : "",
           one_channel * worker_of(owner, owner.worker).channels});
    }
    return *owner.channels;
  }

  /// What all the threads that equal this one put on one resource of each kind.
  std::optional<PathId> make_path(int id, StepCost& cost) {
    const Thread& thread = threads_[id];
    for (Usage& use : cost.usage) {
      use.resource = symmetry_.first_resources[use.resource];
      use.weight *= equal_threads_[id] / equal_resources_[use.resource];
    }
    if (cost.seconds_per_byte > 0) {
      const int lender = worker_of(thread, thread.worker).shares_threads_of;
      const int owner = lender < 0 ? id : symmetry_.first_threads[id - thread.worker + lender];
      cost.usage.push_back(
          {channels_of(threads_[owner]), cost.seconds_per_byte * one_channel.si() *
                                             (equal_threads_[id] / equal_threads_[owner])});
    }
    if (cost.usage.empty()) {
      return std::nullopt;
    }
    return engine_.add_path(cost.usage, thread.program->costs->step_time());
  }

  Pattern make_pattern(int id) {
    Thread& thread = threads_[id];
    const int first_thread = id - thread.worker;
    StepCost cost =
        cost_of(*thread.program, worker_of(thread, thread.worker), step_, root_crossings_);
    thread.waits_for_host = thread.waits_for_host || cost.waits_for_host;
    Pattern pattern{.path = make_path(id, cost),
                    .proxy_queue = cost.proxy_queue,
                    .seconds_per_byte = cost.seconds_per_byte};
    for (const Message& message : step_.receives) {
      const int connection = connection_between(first_thread + message.peer, id);
      const bool followed = follows(connections_[connection].followed_sender, message.peer);
      pattern.receives.push_back(
          {message.peer, share_of(message, thread.size), followed ? connection : none});
    }
    for (const Message& message : step_.sends) {
      const int connection = connection_between(id, first_thread + message.peer);
      const bool followed = follows(connections_[connection].followed_receiver, message.peer);
      connections_[connection].latency = cost.latencies[pattern.sends.size()];
      pattern.sends.push_back(
          {message.peer, share_of(message, thread.size), followed ? connection : none});
    }
    return pattern;
  }

  void begin_step(int id) {
    Thread& thread = threads_[id];
    if (thread.steps_begun == worker_of(thread, thread.worker).steps) {
      thread.finish = engine_.now();
      return;
    }
    thread.program->schedule->make_step(thread.worker, thread.steps_begun++, step_);
    thread.size = size_of(step_);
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
      if (receives[thread.received].connection == none) {
        continue;
      }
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
      if (send.connection == none) {
        continue;
      }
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
    Execution execution{.root_crossings = std::move(root_crossings_)};
    execution.finishes.resize(programs_.size());
    for (int id = 0; id < std::ssize(threads_); ++id) {
      execution.finishes[threads_[id].program - programs_.data()].push_back(
          threads_[symmetry_.first_threads[id]].finish);
    }
    execution.carried.resize(fabric_.resources().size());
    for (ResourceId id = 0; id < std::ssize(execution.carried); ++id) {
      execution.carried[id] = engine_.use(symmetry_.first_resources[id]).carried;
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
  const Symmetry& symmetry_;
  std::vector<double> equal_threads_;
  std::vector<double> equal_resources_;
  const Fabric& fabric_;
  Engine engine_;
  Trace* trace_;
  std::vector<Thread> threads_;
  std::vector<Connection> connections_;
  std::unordered_map<Mark, int> connection_ids_;
  std::set<RootCrossing> root_crossings_;
  Step step_;
};

}  // namespace

Execution execute(const std::vector<Program>& programs, const Symmetry& symmetry, Trace* trace) {
  return Executor(programs, symmetry, trace).run();
}

}  // namespace fabricast
