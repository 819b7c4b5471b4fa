#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/workloads/serving/engines.hpp"
#include "scenarios/workloads/serving/predict.hpp"

// The errors of a serving prediction. Each moves the throughput by the share of time that hangs on
// it, and its name holds just what it depends on, so that runs which have that in common share it.
namespace fabricast {
namespace {

/// Two runs of one benchmark differ by about this much.
constexpr double benchmark_noise = 0.02;

void add_gpu_parameter(const std::string& key, double share, const Parameters& parameters,
                       ErrorSources& sources) {
  // A calibrated parameter may stand in for others, and so be less certain by itself than the
  // catalog's without the time being so.
  const Estimate own = parameters.estimate(key);
  const double most = own.basis == Basis::calibrated
                          ? Parameters::catalog().estimate(key).uncertainty
                          : own.uncertainty;
  sources.add(key, share * std::min(own.uncertainty, most));
}

void add_compute(const GpuPart& gpu, const Parameters& parameters, const Deployment& deployment,
                 const Workload& workload, const Prediction& prediction, ErrorSources& sources) {
  add_gpu_parameter("gemm_bandwidth." + gpu.architecture, prediction.exposure.gpu_memory,
                    parameters, sources);
  add_gpu_parameter("gemm_compute." + gpu.architecture, prediction.exposure.gpu_arithmetic,
                    parameters, sources);

  const std::string engine = profile_of(deployment.engine).parameters;
  const std::string weights = data_type_names(deployment.weight_type());
  const std::string run = fmt::format("{} serving {} in {}, {}/{}", engine, deployment.model.id,
                                      weights, workload.input_tokens, workload.output_tokens);
  const TimeShares& shares = prediction.shares;
  const Layout& layout = prediction.layout;
  // A stage that waits does so for the others' work.
  const double working = 1 - shares.bubbles;
  const auto add = [&](const char* kind, double share, const std::string& of) {
    sources.add(fmt::format("{} of {}", kind, of), share, fmt::format("compute_error.{}", kind),
                parameters);
  };
  add(deployment.model.experts() > 0 ? "experts" : "dense", shares.gemm / working,
      fmt::format("{} on {} in {}", engine, gpu.id, weights));
  add("attention", shares.attention / working,
      fmt::format("{} on {} for {}", engine, gpu.id, deployment.model.id));
  add("overhead", shares.overhead / working, run);
  // Loads between two powers of two share the errors of both, so 37 clients err much as 38 do.
  double octave = 0;
  const double beyond = std::modf(std::log2(workload.clients.value_or(1)), &octave);
  for (const auto& [power, variance] : {std::pair(octave, 1 - beyond), {octave + 1, beyond}}) {
    if (variance > 0) {
      add("layout", std::sqrt(variance) * (1 - prediction.communication_share),
          fmt::format("{} on {}, tp {} pp {} ep {}, {:.0f} clients", run, gpu.id,
                      layout.tp.value_or(1), layout.pp, layout.ep,
                      workload.clients ? std::exp2(power) : 0));
    }
  }
  add("run", 1, run);
}

void add_communication(const Fabric& fabric, const Parameters& parameters,
                       const Deployment& deployment, const Prediction& prediction,
                       ErrorSources& sources) {
  // The collectives' own tables size these, and a fit of serving leaves them alone.
  ErrorSources alone;
  add_collective_errors(prediction.exposure.mechanisms, fabric.spec().id, parameters, alone);
  sources.fixed.merge(alone.terms());
  // An engine's waits and choice of kernel weigh more on a short collective than on a long one.
  for (const auto& [mechanism, share] : prediction.exposure.mechanisms) {
    const char* kind = mechanism.kind.starts_with("latency") ? "latency"
                       : mechanism.kind == "nvlink"          ? "nvlink"
                                                             : "pcie";
    sources.add(
        fmt::format("{} collectives inside {}", kind, profile_of(deployment.engine).parameters),
        share, fmt::format("communication_error.{}", kind), parameters);
  }
}

}  // namespace

Interval interval_of(const Prediction& prediction, const ErrorTerms& terms) {
  Interval interval = interval_around(prediction.output_tok_s, terms);
  if (prediction.arrivals) {
    interval.high =
        std::min(interval.high, std::max(prediction.arrivals->offered, prediction.output_tok_s));
  }
  return interval;
}

std::string calibrated_error_key(const Deployment& deployment) {
  std::string member =
      lower_case(fmt::format("{}-{}-{}", profile_of(deployment.engine).parameters,
                             deployment.model.id, data_type_names(deployment.weight_type())));
  std::ranges::replace(member, '_', '-');
  return "calibrated_error." + member;
}

ErrorSources Predictor::error_sources(const Deployment& deployment, const Workload& workload,
                                      const Prediction& prediction) const {
  ErrorSources sources;
  add_compute(fabric().spec().gpu, *parameters_, deployment, workload, prediction, sources);
  add_communication(fabric(), *parameters_, deployment, prediction, sources);
  if (const Estimate left = parameters_->estimate(calibrated_error_key(deployment));
      left.basis == Basis::calibrated) {
    sources.scale(left.value);
    sources.add("noise in the benchmark of " + fabric().spec().id, benchmark_noise);
  }
  if (const std::optional<ArrivalLoad>& arrivals = prediction.arrivals) {
    // Speed only shortens the end of the run, unless an error uses up the spare capacity.
    const double spare = std::log(arrivals->capacity / prediction.output_tok_s);
    const double exposed = 1 - spare / (eighty_percent * deviation_of(sources.terms()));
    sources.scale(std::min(1.0, std::max(exposed, arrivals->drain)));
  }
  return sources;
}

ErrorTerms Predictor::error_terms(const Deployment& deployment, const Workload& workload,
                                  const Prediction& prediction) const {
  return error_sources(deployment, workload, prediction).terms();
}

}  // namespace fabricast
