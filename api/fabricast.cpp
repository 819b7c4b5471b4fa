#include "fabricast/fabricast.hpp"

#include "api/commands/collective.hpp"
#include "api/commands/predict.hpp"
#include "api/fields.hpp"
#include "scenarios/studies/study_file.hpp"

namespace fabricast {
namespace {

/// Callers know only the public header's exceptions.
template <class Action>
auto with_public_errors(const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw v1::InputError(error.what());
  } catch (const DoesNotFit& error) {
    throw v1::DoesNotFit(error.what());
  }
}

/// A table whose values' errors name their keys. Null values are left out.
Value named(std::initializer_list<Value::Entry> entries) {
  Value table = Value::table();
  for (const auto& [key, value] : entries) {
    if (!value.is(Value::Kind::null)) {
      table.set(key, value).written_at(key);
    }
  }
  return table;
}

v1::CollectiveTime time_collective(const Fabric& fabric, const v1::Collective& collective) {
  const Value keys = named({{"gpus", collective.gpus}, {"size_bytes", collective.size_bytes}});
  const GpuList gpus =
      collective.gpus.empty() ? first_gpus(fabric.gpu_count()) : keys.at("gpus").as_gpu_list();
  fabric.check_gpus(gpus, "gpus");
  const CollectiveSweep sweep(
      {.operation = operation_names.parse(collective.operation, "operation"),
       .sizes = {keys.at("size_bytes").as_bytes()},
       .communicator = Communicator(fabric, {gpus}, fabric.spec().collectives),
       .workers = {.threads = 1}});
  const CollectiveResult& result = sweep.runs.front().result;
  return {.time_us = in_us(result.time),
          .algorithm = algorithm_names(result.algorithm),
          .protocol = protocol_names(result.protocol),
          .channels = result.channels,
          .bottleneck = to_text(result.bottleneck),
          .warnings = sweep.warnings.messages()};
}

v1::Prediction predict_serving(const Predictor& predictor, const v1::Serving& serving) {
  const Value keys = named({{"tp", serving.tp},
                            {"pp", serving.pp},
                            {"ep", serving.ep},
                            {"replicas", serving.replicas},
                            {"weights", unless_empty(serving.weights)},
                            {"kv", serving.kv},
                            {"engine", serving.engine},
                            {"input_tokens", serving.input_tokens},
                            {"output_tokens", serving.output_tokens},
                            {"concurrency", serving.concurrency}});
  const Workload workload{keys.at("input_tokens").as_count(1, most_tokens),
                          keys.at("output_tokens").as_count(1, most_tokens),
                          count_at(keys, "concurrency", most_clients)};
  const PredictResult result(
      {.predictor = predictor,
       .deployment = read_deployment(load_model(serving.model, "model"), read_layout(keys), keys),
       .workloads = {workload},
       .workers = {.threads = 1}});
  const Prediction& prediction = result.runs.front().prediction;
  const Interval interval = interval_of(prediction, result.runs.front().terms);
  return {.output_tok_s = prediction.output_tok_s,
          .output_tok_s_low = interval.low,
          .output_tok_s_high = interval.high,
          .ttft_ms = in_ms(prediction.ttft),
          .tpot_ms = in_ms(prediction.tpot),
          .communication_share = prediction.communication_share,
          .bottleneck = to_text(prediction.bottleneck),
          .warnings = result.warnings.messages()};
}

}  // namespace

struct v1::Fabric::State {
  Predictor predictor;
};

v1::Fabric::Fabric(const std::string& fabric, const std::vector<std::string>& overrides)
    : state_(with_public_errors([&] {
        const fabricast::Fabric loaded(
            load_fabric_spec({.fabric = fabric, .overrides = overrides, .place = "fabric"}));
        return std::make_shared<const State>(State{Predictor(loaded)});
      })) {}

int v1::Fabric::gpu_count() const { return state_->predictor.fabric().gpu_count(); }

v1::CollectiveTime v1::Fabric::time(const Collective& collective) const {
  return with_public_errors(
      [&] { return time_collective(state_->predictor.fabric(), collective); });
}

v1::Prediction v1::Fabric::predict(const Serving& serving) const {
  return with_public_errors([&] { return predict_serving(state_->predictor, serving); });
}

}  // namespace fabricast
