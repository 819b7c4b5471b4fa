#pragma once

#include <vector>

#include "collectives/choice/pipeline.hpp"
#include "collectives/communicator.hpp"

namespace fabricast {

/// What one group is about to run.
struct Call {
  const Group* group = nullptr;
  Pipeline pipeline;
};

enum class Rounds { extrapolate, simulate_all };
/// Among many GPUs, `one_of_each_kind` also pads each buffer until it divides evenly, which adds at
/// most a byte to a channel's message. `all_padded` pads likewise, to check it against.
enum class Simulated { one_of_each_kind, all_padded, all };

/// Times calls that run together. Once a pipeline is full every round takes the same time, so a
/// long one is simulated at two shorter lengths and extrapolated.
CollectiveResult time_calls(const std::vector<Call>& calls, Rounds rounds = Rounds::extrapolate,
                            Simulated workers = Simulated::one_of_each_kind);

/// Draws the calls' steps. Of a very long pipeline it draws the first rounds, and warns.
void trace_calls(const std::vector<Call>& calls, Trace& trace, Warnings& warnings);

}  // namespace fabricast
