#include "scenarios/workloads/serving/share_out.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace fabricast {
namespace {

constexpr double requests_per_client = 10;
/// A benchmark seldom ends on a full batch.
constexpr double offline_batches = 3.5;
/// Enough that the start and end of a run hardly lower the capacity that it shows.
constexpr double capacity_batches = 8;
/// Arrivals last this long, within a range of requests for each replica.
constexpr Duration arrival_span = seconds(600);
constexpr double fewest_arrivals = 1000;
constexpr double most_arrivals = 20000;
/// Decode steps are skipped in bulk, but each chunk of a prompt is a step to simulate.
constexpr double most_prefill_steps = 3e7;

/// Of one replica.
double largest_batch(const ServingSetup& setup, const MemoryPlan& memory) {
  const int stages = setup.profile->policy.limits_whole_pipeline ? 1 : setup.pp;
  return std::clamp(memory.requests, 1.0, 1.0 * memory.budgets.sequences * stages) *
         setup.attention_ranks();
}

int requests_in_run(const Pool& pool, const Workload& workload) {
  const ServingSetup& setup = pool.setup;
  if (workload.log) {
    return std::min(setup.settings.requests.value_or(most_requests),
                    static_cast<int>(workload.log->requests.size()));
  }
  double usual = offline_batches * largest_batch(setup, pool.memory) * setup.replicas;
  if (workload.clients) {
    usual = requests_per_client * *workload.clients;
  } else if (workload.requests_per_s) {
    const double arrivals = *workload.requests_per_s * in_seconds(arrival_span) / setup.replicas;
    usual = std::clamp(arrivals, fewest_arrivals, most_arrivals) * setup.replicas;
  }
  return setup.settings.requests.value_or(static_cast<int>(std::min<double>(usual, most_requests)));
}

void check_run_size(const Service& service, const Pool& pool) {
  const int budget = pool.memory.budgets.tokens;
  const double steps = 1.0 * service.count * service.workload.input_tokens / budget;
  if (steps * pool.setup.pp > most_prefill_steps) {
    throw InputError(
        fmt::format("{} prompts of {} tokens at {} tokens a step take {:.0f} steps, too many to "
                    "simulate; lower serving.requests or raise serving.max_batch_tokens",
                    service.count, service.workload.input_tokens, budget, steps));
  }
}

/// A pool's first replicas, which have `at_once` requests between them.
std::vector<Member> members_of(const Pool& pool, int at_once, const Workload& workload,
                               const CollectiveCache& collectives, const Parameters& parameters) {
  const ServingSetup& setup = pool.setup;
  const int replicas = std::min(setup.replicas, at_once);
  const int each = (at_once + replicas - 1) / replicas;
  const Activity activity{replicas, std::clamp(each / setup.attention_ranks(), 1, setup.pp)};
  ExchangePlanner planner(setup, collectives, activity);
  const GpuModels gpu{
      KernelModel(collectives.fabric().spec().gpu, parameters, setup.costs.kernel_speeds),
      PowerModel(collectives.fabric().spec().gpu, parameters)};
  const double tokens = std::min(pool.memory.budgets.tokens, workload.input_tokens);
  std::vector<std::shared_ptr<StepCosts>> distinct;
  std::vector<Member> members;
  for (int replica = 0; replica < replicas; ++replica) {
    std::vector<StageExchanges> exchanges = planner.of_replica(replica);
    auto steps = std::ranges::find_if(
        distinct, [&](auto& known) { return take_as_long(known->exchanges(), exchanges, tokens); });
    if (steps == distinct.end()) {
      steps = distinct.insert(steps, std::make_shared<StepCosts>(setup, pool.memory.budgets, gpu,
                                                                 std::move(exchanges)));
      if (setup.drafter) {
        (*steps)->add_drafter(
            ExchangePlanner(*setup.drafter, collectives, {replicas}).of_replica(replica));
      }
    }
    members.push_back({&setup, &pool.memory, replica, setup.attention_ranks(), *steps});
  }
  return members;
}

/// A replica with `each` of the clients, or else of the requests.
Service own_service(Member member, Workload workload, int each, int requests) {
  const ServingSettings& settings = member.setup->settings;
  const bool alike = !workload.requests_per_s && settings.length_spread == 0 &&
                     settings.length_variation == 0 && each % member.ranks == 0 &&
                     requests % member.ranks == 0;
  const int copies = alike ? member.ranks : 1;
  member.ranks /= copies;
  if (workload.clients) {
    workload.clients = each / copies;
  }
  return {std::move(workload), requests / copies, copies, {std::move(member)}};
}

}  // namespace

std::vector<Service> plan_services(const Pool& decode, const Pool* prefill,
                                   const Workload& workload, const CollectiveCache& collectives,
                                   const Parameters& parameters) {
  const int requests = requests_in_run(decode, workload);
  const int shared = std::min(workload.clients.value_or(requests), requests);
  const bool routed = workload.log || prefill != nullptr || decode.setup.settings.router;
  std::vector<Member> members = members_of(decode, shared, workload, collectives, parameters);
  std::vector<Service> services;
  if (routed) {
    services.push_back({workload, requests, 1, std::move(members),
                        prefill != nullptr
                            ? members_of(*prefill, shared, workload, collectives, parameters)
                            : std::vector<Member>()});
    members.clear();
  }
  for (const Member& member : members) {
    const int replicas = decode.setup.replicas;
    const int each = shared / replicas + (member.replica < shared % replicas ? 1 : 0);
    Service own = own_service(member, workload, each,
                              static_cast<int>(std::lround(1.0 * requests * each / shared)));
    const auto same = std::ranges::find_if(services, [&](const Service& known) {
      return known.count == own.count && known.workload.clients == own.workload.clients &&
             known.decode.front().ranks == own.decode.front().ranks &&
             known.decode.front().steps == member.steps;
    });
    if (same != services.end()) {
      same->copies += own.copies;
    } else {
      services.push_back(std::move(own));
    }
  }
  check_run_size(services.front(), prefill != nullptr ? *prefill : decode);
  return services;
}

Service flat_out(const Service& service) {
  const Member& member = service.decode.front();
  const double batches = capacity_batches * largest_batch(*member.setup, *member.memory) *
                         static_cast<double>(service.decode.size());
  const Workload& own = service.workload;
  return {
      .workload = {.input_tokens = own.input_tokens,
                   .output_tokens = own.output_tokens,
                   .log = own.log},
      .count = static_cast<int>(std::min<double>(batches, own.log ? service.count : most_requests)),
      .copies = service.copies,
      .decode = service.decode,
      .prefill = service.prefill};
}

}  // namespace fabricast
