#include "scenarios/studies/training_task.hpp"

#include <fmt/core.h>

#include "scenarios/studies/study_file.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_jobs = 256;

}  // namespace

std::vector<std::string> training_task_keys() {
  return concatenated({training_job_keys(), {"tokens"}});
}

TrainingTask read_training_task(const Value& keys) {
  std::vector<Value> tables{keys};
  for (const std::string& key : training_job_keys()) {
    const Value* given = keys.find(key);
    if (given == nullptr || key == "gpus") {
      continue;
    }
    std::vector<Value> more;
    for (const Value& table : tables) {
      for (const Value& value : one_or_more(*given)) {
        more.emplace_back(table).set(key, value);
      }
      if (more.size() > most_jobs) {
        given->fail(fmt::format("the lists give more than {} jobs; shorten them", most_jobs));
      }
    }
    tables = std::move(more);
  }
  TrainingTask task{.place = keys.place()};
  for (const Value& table : tables) {
    task.jobs.push_back(read_training_job(table));
  }
  if (const Value* tokens = keys.find("tokens")) {
    task.tokens = tokens->as_number(1, 1e18);
  }
  return task;
}

Outcome fastest_training(const Fabric& fabric, const Model& model, const TrainingTask& task) {
  const CollectiveCache collectives(fabric);
  Outcome outcome;
  std::string invalid;
  for (const TrainingJob& job : task.jobs) {
    try {
      TrainingStep step = train_step(collectives, model, job, task.place);
      if (!outcome.training || step.tok_s > outcome.training->step.tok_s) {
        outcome.terms = step.terms;
        outcome.training = std::make_shared<const TrainingRun>(TrainingRun{job, std::move(step)});
      }
    } catch (const DoesNotFit& error) {
      outcome.refusal = error.what();
    } catch (const InputError& error) {
      invalid = error.what();
    }
  }
  if (outcome.training) {
    outcome.refusal.clear();
  } else if (outcome.refusal.empty()) {
    throw InputError(fmt::format("{} (on {})", invalid, fabric.spec().id));
  }
  return outcome;
}

std::string layout_text(const TrainingJob& job) {
  return strategy_names(job.strategy) + (job.tp > 1 ? fmt::format(" tp{}", job.tp) : "") +
         (job.pp > 1 ? fmt::format(" pp{}", job.pp) : "");
}

}  // namespace fabricast
