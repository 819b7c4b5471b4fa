#include "fabricast/fabricast.hpp"

#include "collectives/communicator.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "topologies/spec/load.hpp"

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

int checked(int count, const std::string& name, int highest) {
  return parse_count(std::to_string(count), name, 1, highest);
}

std::optional<int> checked(std::optional<int> count, const std::string& name, int highest) {
  return count ? std::optional(checked(*count, name, highest)) : std::nullopt;
}

v1::CollectiveTime time_collective(const Fabric& fabric, const v1::Collective& collective) {
  const GpuList gpus = collective.gpus.empty()
                           ? first_gpus(fabric.gpu_count())
                           : Value(collective.gpus).written_at("gpus").as_gpu_list();
  fabric.check_gpus(gpus, "gpus");
  const CollectiveResult result =
      Communicator(fabric, {gpus}, fabric.spec().collectives)
          .run(operation_names.parse(collective.operation, "operation"),
               Value(collective.size_bytes).written_at("size_bytes").as_bytes());
  return {.time_us = in_us(result.time),
          .algorithm = algorithm_names(result.algorithm),
          .protocol = protocol_names(result.protocol),
          .channels = result.channels,
          .bottleneck = to_text(result.bottleneck),
          .warnings = result.warnings.messages()};
}

v1::Prediction predict_serving(const Predictor& predictor, const v1::Serving& serving) {
  Deployment deployment{.model = load_model(serving.model, "model"),
                        .layout = {.tp = checked(serving.tp, "tp", most_gpus),
                                   .pp = checked(serving.pp, "pp", most_gpus),
                                   .ep = checked(serving.ep, "ep", most_gpus),
                                   .replicas = checked(serving.replicas, "replicas", most_gpus)},
                        .kv = data_type_names.parse(serving.kv, "kv"),
                        .engine = parse_engine(serving.engine, "engine")};
  if (!serving.weights.empty()) {
    deployment.weights = data_type_names.parse(serving.weights, "weights");
  }
  const Workload workload{checked(serving.input_tokens, "input_tokens", most_tokens),
                          checked(serving.output_tokens, "output_tokens", most_tokens),
                          checked(serving.concurrency, "concurrency", most_clients)};
  const Prediction prediction = predictor.predict(deployment, workload);
  const Interval interval = interval_around(
      prediction.output_tok_s, predictor.error_terms(deployment, workload, prediction));
  return {.output_tok_s = prediction.output_tok_s,
          .output_tok_s_low = interval.low,
          .output_tok_s_high = interval.high,
          .ttft_ms = in_ms(prediction.ttft),
          .tpot_ms = in_ms(prediction.tpot),
          .communication_share = prediction.communication_share,
          .bottleneck = to_text(prediction.bottleneck),
          .warnings = prediction.warnings.messages()};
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
