#include "scenarios/workloads/serving/predict.hpp"

#include <algorithm>

#include "scenarios/workloads/serving/caveats.hpp"
#include "scenarios/workloads/serving/kv_transfer.hpp"
#include "scenarios/workloads/serving/share_out.hpp"
#include "scenarios/workloads/serving/summary.hpp"

namespace fabricast {
namespace {

void run(const Fabric& fabric, std::span<Service> services, const RunOptions& options) {
  if (services.front().prefill.empty()) {
    run_services(fabric, {}, services, options);
  } else {
    run_with_transfers(fabric, services.front(), options);
  }
}

Pool pool_of(const Fabric& fabric, ServingSetup setup, const Workload& workload) {
  const MemoryPlan memory = plan_memory(fabric, setup, workload);
  return {std::move(setup), memory};
}

/// What a prefill worker holds of each request, and must be ready for.
Workload prompts_of(Workload workload) {
  workload.output_tokens = 1;
  return workload;
}

}  // namespace

Predictor::Predictor(const Fabric& fabric)
    : collectives_(std::make_shared<const CollectiveCache>(fabric)),
      parameters_(std::make_shared<const Parameters>(fabric.parameters())),
      by_wiring_(gpus_by_wiring(fabric)) {}

Predictor Predictor::with_parameters(Parameters parameters) const {
  Predictor other = *this;
  other.parameters_ = std::make_shared<const Parameters>(std::move(parameters));
  return other;
}

const Fabric& Predictor::fabric() const { return collectives_->fabric(); }

MemoryUse Predictor::memory(const Deployment& deployment, const Workload& workload) const {
  check_workload(workload);
  const ServingSetup setup = set_up(fabric(), deployment, *parameters_, by_wiring_);
  return memory_use(setup, plan_memory(fabric(), setup, workload));
}

Prediction Predictor::predict(const Deployment& deployment, const Workload& workload, Trace* trace,
                              const Progress& progress) const {
  check_workload(workload);
  const Pool decode =
      pool_of(fabric(), set_up(fabric(), deployment, *parameters_, by_wiring_), workload);
  std::optional<Pool> prefill;
  if (decode.setup.prefill) {
    prefill = pool_of(fabric(), *decode.setup.prefill, prompts_of(workload));
  }
  std::vector<Service> services =
      plan_services(decode, prefill ? &*prefill : nullptr, workload, *collectives_, *parameters_);
  run(fabric(), services, {trace, progress});
  std::iter_swap(services.begin(), std::ranges::max_element(services, {}, [](auto& it) {
                   return it.decode.front().record.busy;
                 }));
  Prediction prediction = summarise(services);
  if (workload.is_open()) {
    Service queued = flat_out(services.front());
    run(fabric(), {&queued, 1}, {});
    add_arrivals(fabric(), services.front(), queued, prediction);
  }
  add_serving_caveats(fabric(), decode, workload, prediction);
  return prediction;
}

}  // namespace fabricast
