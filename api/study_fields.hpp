#pragma once

#include "api/fields.hpp"
#include "scenarios/studies/measure_next.hpp"
#include "scenarios/studies/training_task.hpp"

// Pieces of JSON that `compare` and `plan` share.
namespace fabricast {

inline Value measure_next_fields(const std::vector<NextMeasurement>& all) {
  return list_of(all, [](const NextMeasurement& it) {
    return Value::table({{"fabric", it.fabric},
                         {"what", it.what},
                         {"command", it.command},
                         {"narrows_by", it.narrows_by},
                         {"narrows_by_with_both", it.narrows_by_with_both},
                         {"needs_both", it.needs_both},
                         {"interval", unless_empty(it.interval)}});
  });
}

/// All null without a run.
inline Value training_fields(const TrainingRun* run, std::optional<Duration> time,
                             std::optional<double> cost) {
  const auto [job, step] = run != nullptr ? *run : TrainingRun();
  const auto known = [&](const Value& value) { return run != nullptr ? value : Value(); };
  Value fields = Value::table({{"strategy", known(strategy_names(job.strategy))},
                               {"tp", known(job.tp)},
                               {"pp", known(job.pp)},
                               {"data_parallel", known(step.data_parallel)},
                               {"step_ms", known(in_ms(step.time))},
                               {"communication_share", known(step.communication_share)},
                               {"bottleneck", known(to_text(step.bottleneck))},
                               {"job_hours", time ? in_seconds(*time) / 3600 : Value()},
                               {"job_cost", cost}});
  add_figure(
      fields, "tok_s",
      run != nullptr ? std::optional(Sample{step.tok_s, step.terms}.figure()) : std::nullopt);
  return fields;
}

}  // namespace fabricast
