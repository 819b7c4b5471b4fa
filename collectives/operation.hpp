#pragma once

#include "base/names.hpp"

namespace fabricast {

/// Broadcast and reduce have their root at the first rank. In send_recv each rank sends to the
/// next, as in nccl-tests; in `send` only the first rank sends, to the second.
enum class Operation {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  reduce,
  send_recv,
  send
};
inline constexpr EnumNames<Operation, 8> operation_names{
    "operation",
    {"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "reduce", "send_recv",
     "send"}};

/// nccl-tests' bus bandwidth over its algorithm bandwidth.
constexpr double bus_factor(Operation operation, int ranks) {
  const double others = (ranks - 1.0) / ranks;
  switch (operation) {
    case Operation::all_reduce:
      return 2 * others;
    case Operation::all_gather:
    case Operation::reduce_scatter:
    case Operation::all_to_all:
      return others;
    default:
      return 1;
  }
}

}  // namespace fabricast
