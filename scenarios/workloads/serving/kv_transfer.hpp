#pragma once

#include <span>
#include <vector>

#include "scenarios/workloads/serving/service.hpp"

// The KV cache on its way from a prefill worker to a decode worker.
namespace fabricast {

/// What each of the receiving rank's GPUs gets of a prompt, summed over the pipeline's stages.
Bytes transfer_size(const ServingSetup& decode, int prompt_tokens);

/// One flow for all the pairs of GPUs, since the request waits for the last.
Route transfer_route(const Fabric& fabric, const Member& from, int from_rank, const Member& to,
                     int to_rank);

/// Runs a service with prefill workers. Collectives come too often to replay one by one, so they
/// and the transfers contend through their mean loads: where a first run finds them on the same
/// resources, a second gives each the share that the other leaves.
void run_with_transfers(const Fabric& fabric, Service& service, const RunOptions& options);

}  // namespace fabricast
