#include "tests.hpp"

#include <array>

namespace fabricast::probe {

const char* name_of(Operation operation) {
  static constexpr std::array names{"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                    "broadcast",  "reduce",     "send_recv"};
  return names.at(static_cast<std::size_t>(operation));
}

std::string feature_of(const Test& test) {
  const auto* copy = std::get_if<Copy>(&test.what);
  const auto* latency = std::get_if<CopyLatency>(&test.what);
  const auto* read = std::get_if<ReadLatency>(&test.what);
  if ((copy != nullptr && copy->p2p && copy->flows.at(0).between_gpus()) ||
      (latency != nullptr && latency->p2p) || (read != nullptr && read->src != host)) {
    return "P2P";
  }
  return std::holds_alternative<Collective>(test.what) ? "NCCL" : test.series;
}

std::vector<ExpectedBlock> expected_output(const Collective& collective, int rank) {
  const int ranks = collective.ranks;
  const std::size_t whole = collective.bytes / sizeof(float);
  const std::size_t share = whole / ranks;
  std::vector<ExpectedBlock> blocks;
  switch (collective.operation) {
    case Operation::reduce:
      if (rank != 0) {
        break;
      }
      [[fallthrough]];
    case Operation::all_reduce:
      return {{.count = whole, .ranks = ranks}};
    case Operation::reduce_scatter:
      return {{.input_offset = rank * share, .count = share, .ranks = ranks}};
    case Operation::broadcast:
      return {{.count = whole}};
    case Operation::send_recv:
      return {{.count = whole, .first_rank = (rank + ranks - 1) % ranks}};
    case Operation::all_gather:
    case Operation::all_to_all:
      for (int peer = 0; peer < ranks; ++peer) {
        blocks.push_back(
            {.output_offset = peer * share,
             .input_offset = collective.operation == Operation::all_to_all ? rank * share : 0,
             .count = share,
             .first_rank = peer});
      }
      break;
  }
  return blocks;
}

}  // namespace fabricast::probe
