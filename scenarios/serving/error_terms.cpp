#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include <fmt/core.h>

#include "scenarios/serving/engines.hpp"
#include "scenarios/serving/predict.hpp"

// Two errors measured on left-out machines, for computing and for communicating, plus the
// uncertainty of each part. Each moves a throughput by the share of time that hangs on it.
namespace fabricast {
namespace {

/// Standard deviations on either side of a normal distribution's central 80%.
constexpr double eighty_percent = 1.2815515655446004;
/// Of a standard deviation, when its variance is split evenly between two terms.
constexpr double half = 1 / std::numbers::sqrt2;

double deviation_of(const ErrorTerms& terms) {
  double variance = 0;
  for (const auto& [name, term] : terms) {
    variance += term * term;
  }
  return std::sqrt(variance);
}

class TermBuilder {
 public:
  TermBuilder(const Parameters& parameters, double saturation)
      : parameters_(parameters), saturation_(saturation) {}

  void add(const std::string& name, double term) {
    if (term > 0) {
      terms_[name] += term * saturation_;
    }
  }

  void add_parameter(const std::string& key, double share) {
    const Estimate estimate = parameters_.estimate(key);
    // Two calibrations of one part err independently.
    add(estimate.basis == Basis::calibrated ? fmt::format("{} = {}", key, estimate.value) : key,
        share * estimate.uncertainty);
  }

  /// A part adds the uncertainty of its parameters. One that no measurement has touched may also
  /// behave in ways that the model lacks, so it adds the left-out `error` once more.
  void add_part(const std::string& member, std::initializer_list<std::string_view> names,
                double share, double error) {
    bool measured = false;
    for (const std::string_view name : names) {
      const std::string key = fmt::format("{}.{}", name, member);
      add_parameter(key, share / std::sqrt(static_cast<double>(names.size())));
      const Estimate estimate = parameters_.estimate(key);
      measured = measured || estimate.basis >= Basis::fitted;
      if (estimate.basis == Basis::calibrated) {
        const double before = Parameters::catalog().estimate(key).uncertainty;
        narrowing_ = std::min(narrowing_, share > 0 ? estimate.uncertainty / before : 1);
      }
    }
    add(fmt::format("unmeasured {} of {}", *names.begin(), member), measured ? 0 : share * error);
  }

  /// How far calibration has narrowed the parts added since the last call.
  double take_narrowing() { return std::exchange(narrowing_, 1); }
  ErrorTerms take_terms() { return std::move(terms_); }

 private:
  const Parameters& parameters_;
  double saturation_;
  double narrowing_ = 1;
  ErrorTerms terms_;
};

void add_compute(TermBuilder& terms, const GpuPart& gpu, const Deployment& deployment,
                 const Workload& workload, const Prediction& prediction, double error) {
  const Exposure& exposure = prediction.exposure;
  terms.add_part(gpu.architecture, {"gemm_bandwidth", "attention_bandwidth"}, exposure.gpu_memory,
                 error);
  terms.add_part(gpu.architecture, {"gemm_compute", "tensor_power"}, exposure.gpu_arithmetic,
                 error);
  static_cast<void>(terms.take_narrowing());

  const std::string run = fmt::format(
      "{} on {}, {} in {}, {}/{}", profile_of(deployment.engine).generation, gpu.id,
      deployment.model.id, data_type_names(deployment.weights.value_or(deployment.model.weights)),
      workload.input_tokens, workload.output_tokens);
  const Layout& layout = prediction.layout;
  const double term = half * error * (1 - prediction.communication_share);
  terms.add(run, term);
  terms.add(fmt::format("{}, tp {} pp {} ep {}, {} clients", run, layout.tp.value_or(1), layout.pp,
                        layout.ep, workload.clients.value_or(0)),
            term);
}

void add_communication(TermBuilder& terms, const FabricSpec& fabric, const Prediction& prediction,
                       double error) {
  const Exposure& exposure = prediction.exposure;
  for (const CpuSpec& cpu : fabric.cpus) {
    terms.add_part(cpu.part.family, {"staged_efficiency", "root_peer_efficiency", "root_latency"},
                   exposure.through_cpu / static_cast<double>(fabric.cpus.size()), error);
  }
  for (const SwitchSpec& chip : fabric.switches) {
    terms.add_part(chip.part ? chip.part->id : "ideal-switch", {"pcie_efficiency"},
                   exposure.through_switch / static_cast<double>(fabric.switches.size()), error);
  }
  terms.add_part(fabric.gpu.architecture, {"nvlink_efficiency"}, exposure.through_nvlink, error);
  terms.add_parameter("network_efficiency", exposure.through_network);
  terms.add("collapse on " + fabric.id, 2 * error * exposure.collapse_risk);

  // Half belongs to the kind of path, and calibration narrows that half. The rest belongs to this
  // fabric, and only one whose collectives take the very same share of time has it too.
  const double share = prediction.communication_share;
  const auto mostly = [&](double part, const char* name) { return part > share / 2 ? name : ""; };
  terms.add(fmt::format("collectives over{}{}{}{}", mostly(exposure.through_nvlink, " NVLink"),
                        mostly(exposure.through_switch, " switches"),
                        mostly(exposure.through_cpu, " CPUs"),
                        mostly(exposure.through_network, " a network")),
            half * error * share * terms.take_narrowing());
  terms.add(fmt::format("collectives that take {:.6f} of the time", share), half * error * share);
}

}  // namespace

Interval interval_around(double value, const ErrorTerms& terms) {
  const double factor = std::exp(eighty_percent * deviation_of(terms));
  return {.low = value / factor, .high = value * factor};
}

ErrorTerms terms_of_ratio(const ErrorTerms& a, const ErrorTerms& b) {
  ErrorTerms ratio = a;
  for (const auto& [name, term] : b) {
    ratio[name] -= term;
  }
  return ratio;
}

double chance_above_one(double ratio, const ErrorTerms& terms) {
  const double deviation = std::max(deviation_of(terms), 1e-12);
  return std::erfc(-std::log(ratio) / deviation * half) / 2;
}

ErrorTerms Predictor::error_terms(const Deployment& deployment, const Workload& workload,
                                  const Prediction& prediction) const {
  TermBuilder terms(*parameters_, prediction.exposure.saturation);
  add_compute(terms, fabric().spec().gpu, deployment, workload, prediction,
              parameters_->estimate("compute_error").value);
  add_communication(terms, fabric().spec(), prediction,
                    parameters_->estimate("communication_error").value);
  return terms.take_terms();
}

}  // namespace fabricast
