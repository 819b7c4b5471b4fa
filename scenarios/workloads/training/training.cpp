#include "scenarios/workloads/training/training.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "scenarios/workloads/training/admission.hpp"
#include "scenarios/workloads/training/schedule.hpp"

namespace fabricast {
namespace {

/// A step of any length. Once a pipeline is full, every further round of micro-batches takes the
/// same time, so a long step follows from two short ones that differ by one round.
class Step {
 public:
  Step(const CollectiveCache& collectives, const Parameters& parameters, const Partition& whole,
       const MicroBatches& batches)
      : batches_(batches), stretch_(parameters.get("collective_stretch")) {
    const int round = whole.job.pp;
    MicroBatches fewer = batches;
    fewer.count = std::min(batches.count, 3 * round);
    graphs_.push_back(schedule_step(collectives, parameters, whole, fewer));
    further_rounds_ = 1.0 * (batches.count - fewer.count) / round;
    if (further_rounds_ > 0) {
      fewer.count -= round;
      graphs_.push_back(schedule_step(collectives, parameters, whole, fewer));
    }
  }

  [[nodiscard]] const MicroBatches& batches() const { return batches_; }
  [[nodiscard]] const StepGraph& graph() const { return graphs_.front(); }

  [[nodiscard]] Duration time(StepGraph::Stretch stretch = {}) const {
    stretch.collectives *= stretch_;
    return extended([&](const StepGraph& graph) { return graph.replay(stretch); });
  }

  /// Of the stage whose kernels take longest.
  [[nodiscard]] ActivityTimes busy() const {
    ActivityTimes most;
    for (std::size_t stage = 0; stage < graph().busy().size(); ++stage) {
      ActivityTimes own;
      for (std::size_t index = 0; index < own.times.size(); ++index) {
        own.times.at(index) =
            extended([&](const StepGraph& graph) { return graph.busy()[stage].times.at(index); }) *
            (static_cast<StepActivity>(index) > StepActivity::launch ? stretch_ : 1);
      }
      most = own.kernels() > most.kernels() ? own : most;
    }
    return most;
  }

 private:
  template <class Measure>
  [[nodiscard]] Duration extended(const Measure& measure) const {
    const Duration longer = measure(graphs_.front());
    return graphs_.size() == 1 ? longer
                               : longer + (longer - measure(graphs_.back())) * further_rounds_;
  }

  MicroBatches batches_;
  double stretch_;
  std::vector<StepGraph> graphs_;
  double further_rounds_ = 0;
};

/// Each error's name holds just what it depends on, so that fabrics which have that in common
/// share it.
ErrorSources errors_of(const Step& replayed, Duration time, const Partition& whole,
                       const FabricSpec& fabric, const Parameters& parameters) {
  // The share of the step that hangs on the collectives, which hidden ones hardly do.
  constexpr double slower = 1.2;
  const double exposure = std::clamp(
      std::log(replayed.time({.collectives = slower}) / time) / std::log(slower), 0., 1.);
  const double computing = 1 - exposure;

  ErrorSources of_collectives;
  MechanismShares shares = replayed.graph().mechanisms();
  for (auto& [mechanism, share] : shares) {
    share *= exposure;
  }
  add_collective_errors(shares, fabric.id, parameters, of_collectives);
  // The collectives' own tables size these, and a fit of training leaves them alone.
  ErrorSources errors{.fixed = of_collectives.terms()};
  const std::string sustained = "sustained_compute." + fabric.gpu.architecture;
  errors.add(sustained, computing * parameters.estimate(sustained).uncertainty);

  const std::string& trainer = whole.trainer->name;
  errors.add("kernels of " + trainer, computing, "training_error.trainer", parameters);
  errors.add("training on " + fabric.gpu.id, computing, "training_error.gpu", parameters);
  errors.add("collectives inside " + trainer, exposure, "training_error.overlap", parameters);
  const double unmeasured = computing * parameters.estimate("unmeasured_training_error").value;
  errors.add("training on unmeasured " + fabric.gpu.architecture,
             has_training_runs(fabric.gpu, parameters) ? 0 : unmeasured);
  errors.add("LoRA", whole.job.lora_rank > 0 ? unmeasured : 0);
  errors.add("training experts or recurrent layers",
             whole.has_unmeasured_layers() ? unmeasured : 0);
  return errors;
}

/// Each kind of waiting is what the step gains when its cause is taken away.
TrainingStep explained(const Step& replayed, Duration time, const Partition& whole) {
  const ActivityTimes busy = replayed.busy();
  const Duration computing = std::min(time, replayed.time({.collectives = 0}));
  const Duration launched = replayed.time({.collectives = 0, .launches = 0});
  const double exposed = 1 - computing / time;
  return {.time = time,
          .tok_s = whole.job.batch_tokens / in_seconds(time),
          .communication_share = exposed,
          .data_parallel = whole.ranks,
          .micro_batches = replayed.batches(),
          .memory = whole.memory(replayed.batches()),
          .busy = busy,
          .host_wait = std::max(computing - launched, Duration()),
          .bubble = whole.job.pp > 1 ? launched - busy.kernels() : Duration(),
          .bottleneck = exposed < 0.05 ? Bottleneck{Bottleneck::Kind::kernels}
                                       : replayed.graph().bottleneck(),
          .warnings = replayed.graph().warnings()};
}

void add_trace(const CollectiveCache& collectives, const Parameters& parameters,
               const Partition& whole, Trace& trace, TrainingStep& step) {
  MicroBatches shown = step.micro_batches;
  shown.count = std::min(shown.count, std::max(16, 3 * whole.job.pp));
  const Duration traced =
      schedule_step(collectives, parameters, whole, shown)
          .replay({.collectives = parameters.get("collective_stretch")}, &trace);
  if (shown.count < step.micro_batches.count) {
    step.warnings.add(fmt::format("the trace shows a step of {} with {} of the {} micro-batches",
                                  to_text(traced), shown.count, step.micro_batches.count));
  }
}

}  // namespace

TrainingStep simulate_training(const CollectiveCache& collectives, const Model& model,
                               const TrainingJob& job, const TrainingOptions& options) {
  const Fabric& fabric = collectives.fabric();
  const Parameters& parameters =
      options.parameters != nullptr ? *options.parameters : fabric.parameters();
  const GpuList gpus = admitted_gpus(fabric, model, job, options.place);
  const Partition whole(model, job, gpus);
  std::vector<Step> ways;
  std::vector<Duration> times;
  for (const MicroBatches& batches : ways_that_fit(fabric, model, whole, options.place)) {
    times.push_back(ways.emplace_back(collectives, parameters, whole, batches).time());
  }
  const auto fastest = std::ranges::min_element(times);
  const Step& replayed = ways[fastest - times.begin()];
  TrainingStep step = explained(replayed, *fastest, whole);
  step.gpus = gpus;
  step.errors = errors_of(replayed, *fastest, whole, fabric.spec(), parameters);
  step.terms = step.errors.terms();
  step.warnings.add(training_caveats(fabric, model, whole, step.memory.total()));
  if (options.trace != nullptr) {
    add_trace(collectives, parameters, whole, *options.trace, step);
  }
  return step;
}

TrainingStep train_step(const CollectiveCache& collectives, const Model& model,
                        const TrainingJob& job, const std::string& place) {
  return simulate_training(collectives, model, job, {.place = place});
}

}  // namespace fabricast
