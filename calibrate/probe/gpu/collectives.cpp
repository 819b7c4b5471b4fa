#include "collectives.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <future>
#include <string>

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
  void wait() const {
    stream_.wait();
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(communicator_, &status), "ncclCommGetAsyncError");
    check_nccl(status, name_of(test_.operation));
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
void on_all(std::vector<Rank>& ranks, const std::function<void(Rank&)>& step) {
  std::vector<std::future<void>> threads;
  threads.reserve(ranks.size());
  for (Rank& rank : ranks) {
    threads.push_back(std::async(std::launch::async, step, std::ref(rank)));
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

}  // namespace

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  return version;
}

Clique::Clique(const std::vector<int>& ordinals)
    : streams_(ordinals.begin(), ordinals.end()), communicators_(ordinals.size()) {
  // A graph would register the buffers with NCCL, which lets go of them only after they are freed.
  setenv("NCCL_GRAPH_REGISTER", "0", 0);
  check_nccl(
      ncclCommInitAll(communicators_.data(), static_cast<int>(ordinals.size()), ordinals.data()),
      "ncclCommInitAll");
}

Timings Clique::time(const Collective& test, int rounds) const {
  // Enough to hide the events' resolution, without spending minutes on large messages.
  constexpr std::size_t bytes_in_a_round = std::size_t{256} << 20U;
  const auto operations =
      static_cast<int>(std::clamp<std::size_t>(bytes_in_a_round / test.bytes, 1, 40));
  std::vector<Rank> ranks;
  ranks.reserve(test.ranks);
  for (int rank = 0; rank < test.ranks; ++rank) {
    ranks.emplace_back(test, rank, streams_.at(rank), communicators_.at(rank));
  }
  on_all(ranks, &Rank::warm_up);
  for (const Rank& rank : ranks) {
    rank.clear_output();
  }
  if (test.graph) {
    on_all(ranks, [&](Rank& rank) { rank.capture(operations); });
  }
  std::vector<Microseconds> samples;
  for (int round = 0; round < rounds; ++round) {
    on_all(ranks, [&](const Rank& rank) { rank.run_round(operations); });
    Microseconds sum{};
    for (const Rank& rank : ranks) {
      sum += rank.elapsed();
    }
    samples.push_back(sum / test.ranks / operations);
  }
  return {{samples}, std::all_of(ranks.begin(), ranks.end(), std::mem_fn(&Rank::output_is_right))};
}

}  // namespace fabricast::probe
