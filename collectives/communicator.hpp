#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "collectives/mechanism.hpp"
#include "collectives/operation.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

class Group;
struct RingSet;

struct CollectiveResult {
  /// Until the slowest group is done.
  Duration time;
  /// Until each group is.
  std::vector<Duration> group_times;
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  int channels = 0;
  /// The busiest resource or channels; latency or launch if the message is too small for either.
  Bottleneck bottleneck;
  Mechanism mechanism;
  /// The fabric's resources in use, busiest first, with the weighted bytes each carried for one
  /// byte of the message.
  std::vector<Usage> load;
  /// Whether GPUs behind one uplink write to several remote root ports, which has collapsed on
  /// real hardware in a way that fair sharing cannot show.
  bool collapse_risk = false;
  Warnings warnings;
};

/// Groups of GPUs that run the same collective at the same time, as a library would set them up.
/// Immutable, cheap to copy, and safe to share between threads.
class Communicator {
 public:
  /// The groups are equally large, and list their GPUs in rank order.
  Communicator(const Fabric& fabric, const std::vector<GpuList>& groups,
               const CollectiveSettings& settings);

  /// `size` is what nccl-tests' size column means. Throws an InputError if the settings force an
  /// algorithm that cannot run here.
  [[nodiscard]] CollectiveResult run(Operation operation, Bytes size, Trace* trace = nullptr) const;

  /// For explaining a result: the first group's set-up, its rings, and the library's reasoning.
  [[nodiscard]] const Group& group() const;
  [[nodiscard]] const RingSet& rings() const;
  [[nodiscard]] std::string reason_for_choice(Operation operation, Bytes size) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fabricast
