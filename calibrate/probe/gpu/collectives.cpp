#include "collectives.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>

#include <unistd.h>

#include "../host/files.hpp"

namespace fabricast::probe {
namespace {

void check_nccl(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) {
    throw std::runtime_error(std::string(call) + ": " + ncclGetErrorString(status) + ". " +
                             ncclGetLastError(nullptr));
  }
}

/// One GPU's part in one test.
class Rank {
 public:
  Rank(const Collective& test, int rank, const TimedStream& stream, ncclComm_t communicator)
      : test_(test),
        rank_(rank),
        communicator_(communicator),
        input_(Buffer::on_gpu(stream.ordinal(), test.bytes)),
        output_(Buffer::on_gpu(stream.ordinal(), test.bytes)),
        stream_(stream) {
    input_.fill({.first_seed = rank});
  }

  /// NCCL connects to peers on first use, which must not be timed or captured.
  void warm_up() const {
    enqueue(stream_.use());
    wait();
  }

  void clear_output() const { output_.clear(); }

  void capture(int operations) {
    cudaStream_t stream = stream_.use();
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    for (int i = 0; i < operations; ++i) {
      enqueue(stream);
    }
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
    graph_.reset(graph);
    cudaGraphExec_t replay = nullptr;
    check(cudaGraphInstantiateWithFlags(&replay, graph, 0), "cudaGraphInstantiateWithFlags");
    replay_.reset(replay);
  }

  /// The untimed half lines the ranks up, however far apart their threads started.
  void run_round(int operations) const {
    launch(operations);
    stream_.record_start();
    launch(operations);
    stream_.record_stop();
    wait();
  }

  [[nodiscard]] Microseconds elapsed() const { return stream_.elapsed(); }

  [[nodiscard]] bool output_is_right() const {
    const std::vector<ExpectedBlock> blocks = expected_output(test_, rank_);
    return std::all_of(blocks.begin(), blocks.end(), [&](const ExpectedBlock& block) {
      return output_.holds({block.first_rank, block.ranks, block.input_offset}, block.output_offset,
                           block.count);
    });
  }

 private:
  /// A failed transport leaves the kernel spinning, so the stream alone would never tell.
  void wait() const {
    for (bool idle = false; !idle; std::this_thread::yield()) {
      idle = stream_.is_idle();
      ncclResult_t status = ncclSuccess;
      check_nccl(ncclCommGetAsyncError(communicator_, &status), "ncclCommGetAsyncError");
      check_nccl(status, name_of(test_.operation));
    }
  }

  void launch(int operations) const {
    cudaStream_t stream = stream_.use();
    if (replay_) {
      check(cudaGraphLaunch(replay_.get(), stream), "cudaGraphLaunch");
      return;
    }
    for (int i = 0; i < operations; ++i) {
      enqueue(stream);
    }
  }

  void enqueue(cudaStream_t stream) const {
    check_nccl(call_nccl(stream), name_of(test_.operation));
  }

  ncclResult_t call_nccl(cudaStream_t stream) const {
    const float* const in = input_.data();
    float* const out = output_.data();
    const std::size_t whole = test_.bytes / sizeof(float);
    const std::size_t share = whole / test_.ranks;
    const auto exchange = [&](std::size_t offset, std::size_t count, int to, int from) {
      check_nccl(ncclSend(in + offset, count, ncclFloat, to, communicator_, stream), "ncclSend");
      check_nccl(ncclRecv(out + offset, count, ncclFloat, from, communicator_, stream), "ncclRecv");
    };
    switch (test_.operation) {
      case Operation::all_reduce:
        return ncclAllReduce(in, out, whole, ncclFloat, ncclSum, communicator_, stream);
      case Operation::all_gather:
        return ncclAllGather(in, out, share, ncclFloat, communicator_, stream);
      case Operation::reduce_scatter:
        return ncclReduceScatter(in, out, share, ncclFloat, ncclSum, communicator_, stream);
      case Operation::broadcast:
        return ncclBroadcast(in, out, whole, ncclFloat, 0, communicator_, stream);
      case Operation::reduce:
        return ncclReduce(in, out, whole, ncclFloat, ncclSum, 0, communicator_, stream);
      // Sends and receives block each other unless they share a group.
      case Operation::send_recv:
        check_nccl(ncclGroupStart(), "ncclGroupStart");
        exchange(0, whole, (rank_ + 1) % test_.ranks, (rank_ + test_.ranks - 1) % test_.ranks);
        return ncclGroupEnd();
      case Operation::all_to_all:
        check_nccl(ncclGroupStart(), "ncclGroupStart");
        for (int peer = 0; peer < test_.ranks; ++peer) {
          exchange(peer * share, share, peer, peer);
        }
        return ncclGroupEnd();
    }
    return ncclInvalidArgument;
  }

  Collective test_;
  int rank_;
  ncclComm_t communicator_;
  Buffer input_;
  Buffer output_;
  const TimedStream& stream_;
  Owned<cudaGraph_t, cudaGraphDestroy> graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> replay_;
};

/// A thread for each rank, since a rank's calls may wait for the others'. Memory is allocated and
/// freed only between these steps: that can wait for a kernel which waits for this thread's.
///
/// The first error is thrown at once, since the other ranks may wait for ever for the one that
/// failed. Their threads are left behind, and so own all that they use.
void on_all(const std::shared_ptr<std::vector<Rank>>& ranks,
            const std::function<void(Rank&)>& step) {
  struct Progress {
    std::mutex mutex;
    std::condition_variable changed;
    std::size_t finished = 0;
    std::optional<std::string> error;
  };
  const auto progress = std::make_shared<Progress>();
  const auto run = [ranks, step, progress](std::size_t rank) {
    std::optional<std::string> error;
    try {
      step(ranks->at(rank));
    } catch (const std::exception& failure) {
      error = "rank " + std::to_string(rank) + ": " + failure.what();
    }
    const std::scoped_lock lock(progress->mutex);
    ++progress->finished;
    progress->error = progress->error ? progress->error : error;
    progress->changed.notify_one();
  };
  std::vector<std::thread> threads;
  threads.reserve(ranks->size());
  for (std::size_t rank = 0; rank < ranks->size(); ++rank) {
    threads.emplace_back(run, rank);
  }
  std::unique_lock lock(progress->mutex);
  progress->changed.wait(lock,
                         [&] { return progress->error || progress->finished == threads.size(); });
  for (std::thread& thread : threads) {
    progress->error ? thread.detach() : thread.join();
  }
  if (progress->error) {
    throw std::runtime_error(*progress->error);
  }
}

/// Without their prefixes, which name the host.
std::string warnings_in(const std::string& log) {
  constexpr std::string_view mark = "NCCL WARN ";
  constexpr std::size_t enough = 1000;
  std::string warnings;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line) && warnings.size() < enough;) {
    const auto at = line.find(mark);
    if (at != std::string::npos && warnings.find(line.substr(at)) == std::string::npos) {
      warnings += "; " + line.substr(at);
    }
  }
  return warnings;
}

/// What NCCL loads unasked, as the variables that would have the same effect.
Environment implicit_variables(const std::string& log) {
  constexpr const char* virtual_topology = "/var/run/nvidia-topologyd/virtualTopology.xml";
  Environment variables;
  if (!contents_of(virtual_topology).empty()) {
    variables["NCCL_TOPO_FILE"] = virtual_topology;
  }
  if (log.find("TUNER/Plugin: Using ") != std::string::npos &&
      log.find("Using internal tuner") == std::string::npos) {
    variables["NCCL_TUNER_PLUGIN"] = "libnccl-tuner.so";
  }
  return variables;
}

}  // namespace

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  return version;
}

Environment nccl_variables() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string assignment = *entry;
    const auto equals = assignment.find('=');
    if (assignment.starts_with("NCCL_") && equals != std::string::npos) {
      variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
    }
  }
  return variables;
}

NcclView watch_nccl(const std::function<void()>& first_use) {
  std::string folder = std::filesystem::temp_directory_path() / "fabricast-probe-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw std::runtime_error("cannot make the folder " + folder + "; set TMPDIR");
  }
  const Environment own{{"NCCL_TOPO_DUMP_FILE", folder + "/topology.xml"},
                        {"NCCL_DEBUG_FILE", folder + "/nccl.log"},
                        {"NCCL_DEBUG", "INFO"},
                        {"NCCL_DEBUG_SUBSYS", "INIT,P2P,SHM,NET,TUNING"}};
  for (const auto& [name, value] : own) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  std::optional<std::string> error;
  try {
    first_use();
  } catch (const std::runtime_error& failure) {
    error = failure.what();
  }
  const std::string log = contents_of(own.at("NCCL_DEBUG_FILE"));
  NcclView view{.topology_xml = contents_of(own.at("NCCL_TOPO_DUMP_FILE"))};
  std::filesystem::remove_all(folder);
  if (error) {
    throw std::runtime_error(*error + warnings_in(log));
  }
  view.nvswitch = view.topology_xml.find(R"(tclass="0x068000")") != std::string::npos;
  view.nvls = view.nvswitch && log.find(" 0 nvls channels") == std::string::npos;
  for (const std::string transport : {"P2P", "SHM", "NET"}) {
    if (log.find(" via " + transport) != std::string::npos) {
      view.transports.push_back(transport);
    }
  }
  // By now NCCL has exported the settings of its configuration files.
  view.environment = nccl_variables();
  view.environment.merge(implicit_variables(log));
  std::erase_if(view.environment, [&](const auto& variable) {
    return own.contains(variable.first) || variable.first == "NCCL_GRAPH_REGISTER";
  });
  return view;
}

Clique::Clique(const std::vector<int>& ordinals)
    : streams_(ordinals.begin(), ordinals.end()), communicators_(ordinals.size()) {
  // A graph would register the buffers with NCCL, which lets go of them only after they are freed.
  setenv("NCCL_GRAPH_REGISTER", "0", 0);
  // NCCL then prints its warnings at once, so that even a hang does not lose them.
  setenv("NCCL_DEBUG", "WARN", 0);
  check_nccl(
      ncclCommInitAll(communicators_.data(), static_cast<int>(ordinals.size()), ordinals.data()),
      "ncclCommInitAll");
}

Timings Clique::time(const Collective& test, int rounds) const {
  // Enough to hide the events' resolution, without spending minutes on large messages.
  constexpr std::size_t bytes_in_a_round = std::size_t{256} << 20U;
  const auto operations =
      static_cast<int>(std::clamp<std::size_t>(bytes_in_a_round / test.bytes, 1, 40));
  const auto shared = std::make_shared<std::vector<Rank>>();
  std::vector<Rank>& ranks = *shared;
  ranks.reserve(test.ranks);
  for (int rank = 0; rank < test.ranks; ++rank) {
    ranks.emplace_back(test, rank, streams_.at(rank), communicators_.at(rank));
  }
  on_all(shared, &Rank::warm_up);
  for (const Rank& rank : ranks) {
    rank.clear_output();
  }
  if (test.graph) {
    on_all(shared, [operations](Rank& rank) { rank.capture(operations); });
  }
  std::vector<Microseconds> samples;
  for (int round = 0; round < rounds; ++round) {
    on_all(shared, [operations](const Rank& rank) { rank.run_round(operations); });
    Microseconds sum{};
    for (const Rank& rank : ranks) {
      sum += rank.elapsed();
    }
    samples.push_back(sum / test.ranks / operations);
  }
  return {{samples}, std::all_of(ranks.begin(), ranks.end(), std::mem_fn(&Rank::output_is_right))};
}

}  // namespace fabricast::probe
