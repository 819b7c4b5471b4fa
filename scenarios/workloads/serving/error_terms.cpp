#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "scenarios/workloads/serving/engines.hpp"
#include "scenarios/workloads/serving/predict.hpp"

// Two errors measured on left-out machines, for computing and for communicating, plus the
// uncertainty of each part. Each moves a throughput by the share of time that hangs on it.
namespace fabricast {
namespace {

/// Of a standard deviation, when its variance is split evenly between two terms.
constexpr double half = 1 / std::numbers::sqrt2;

void add(ErrorTerms& terms, const std::string& name, double term) {
  if (term > 0) {
    terms[name] += term;
  }
}

void scale(ErrorTerms& terms, double factor) {
  for (auto& [name, term] : terms) {
    term *= factor;
  }
}

/// A GPU architecture, CPU family or switch, and the parameters that matter for some of the time.
struct PartInUse {
  std::string member;
  std::vector<std::string_view> parameters;
  double share = 0;
};

/// Adds the uncertainty of a part's parameters to `parts`. A part that no measurement has touched
/// may also behave in ways that the model lacks, so it adds to `left_out` as well.
void add_part(const PartInUse& part, const Parameters& parameters, ErrorTerms& parts,
              ErrorTerms& left_out) {
  const double share = part.share / static_cast<double>(part.parameters.size());
  bool measured = false;
  for (const std::string_view name : part.parameters) {
    const std::string key = fmt::format("{}.{}", name, part.member);
    const Estimate estimate = parameters.estimate(key);
    if (estimate.basis == Basis::calibrated) {
      // Two calibrations of one part err independently. A calibrated parameter may stand in for
      // others, and so be less certain by itself than the catalog's without the time being so.
      add(parts, fmt::format("{} = {}", key, estimate.value),
          share * std::min(estimate.uncertainty, Parameters::catalog().estimate(key).uncertainty));
    } else {
      add(parts, key, share * estimate.uncertainty);
    }
    measured = measured || estimate.basis == Basis::calibrated || estimate.basis == Basis::fitted;
  }
  add(left_out, fmt::format("unmeasured {} of {}", part.parameters.front(), part.member),
      measured ? 0 : part.share);
}

/// Whether a calibration set a parameter of the collectives that is pooled or belongs to a part.
bool collectives_calibrated(const Parameters& parameters, const std::vector<PartInUse>& parts) {
  return std::ranges::any_of(parameters.estimates(), [&](const auto& entry) {
    const std::string& key = entry.first;
    const auto owns = [&](const PartInUse& part) { return key.ends_with("." + part.member); };
    return entry.second.basis == Basis::calibrated && definition_of(key).group == "collectives" &&
           (key.find('.') == std::string::npos || std::ranges::any_of(parts, owns));
  });
}

void add_compute(const GpuPart& gpu, const Parameters& parameters, const Deployment& deployment,
                 const Workload& workload, const Prediction& prediction, ErrorSources& sources) {
  const Exposure& exposure = prediction.exposure;
  add_part({gpu.architecture, {"gemm_bandwidth"}, exposure.gpu_memory}, parameters, sources.parts,
           sources.compute);
  add_part({gpu.architecture, {"gemm_compute", "tensor_power"}, exposure.gpu_arithmetic},
           parameters, sources.parts, sources.compute);

  const std::string run =
      fmt::format("{} on {}, {} in {}, {}/{}", profile_of(deployment.engine).parameters, gpu.id,
                  deployment.model.id, data_type_names(deployment.weight_type()),
                  workload.input_tokens, workload.output_tokens);
  const Layout& layout = prediction.layout;
  const double term = half * (1 - prediction.communication_share);
  add(sources.compute, run, term);
  add(sources.compute,
      fmt::format("{}, tp {} pp {} ep {}, {} clients", run, layout.tp.value_or(1), layout.pp,
                  layout.ep, workload.clients.value_or(0)),
      term);
}

/// An error of the collectives that is the fabric's own, except that another fabric with the same
/// kind of bottleneck shares it as far as its collectives take about as long. It is spread over the
/// two nearest levels of a scale of their time, which keeps its size and fades the overlap.
void add_own_error(const std::string& path, const Prediction& prediction, double term,
                   ErrorTerms& terms) {
  constexpr double between_levels = 1.4;
  const auto& [limit, from, to] = prediction.bottleneck;
  const std::string kind = fmt::format("{}.{}.{}", static_cast<int>(limit),
                                       static_cast<int>(from.kind), static_cast<int>(to.kind));
  const double share = prediction.communication_share;
  const double level = std::log(share / (1 - share)) / std::log(between_levels);
  const double angle = (level - std::floor(level)) * std::numbers::pi / 2;
  const auto name = [&](double at) {
    return fmt::format("{}, bound by {}, level {}", path, kind, at);
  };
  add(terms, name(std::floor(level)), term * std::cos(angle));
  add(terms, name(std::floor(level) + 1), term * std::sin(angle));
}

void add_communication(const FabricSpec& fabric, const Parameters& parameters,
                       const Prediction& prediction, ErrorSources& sources) {
  const Exposure& exposure = prediction.exposure;
  double bound_by_channels = 0;
  for (const auto& [bottleneck, share] : exposure.bottlenecks) {
    const bool channels = bottleneck.kind == Bottleneck::Kind::channels ||
                          bottleneck.kind == Bottleneck::Kind::staging_channels;
    bound_by_channels += channels ? share : 0;
  }
  const std::string& gpu = fabric.gpu.architecture;
  std::vector<PartInUse> parts{
      {gpu, {"nvlink_efficiency"}, exposure.through_nvlink},
      {gpu, {"channel_rate"}, bound_by_channels},
      {gpu, {"kernel_base", "flag_latency"}, prediction.shares.collective_latency}};
  for (const CpuSpec& cpu : fabric.cpus) {
    parts.push_back({cpu.part.family,
                     {"staged_efficiency", "root_peer_efficiency", "socket_efficiency"},
                     exposure.through_cpu / static_cast<double>(fabric.cpus.size())});
  }
  for (const SwitchSpec& chip : fabric.switches) {
    parts.push_back({chip.part ? chip.part->id : "ideal-switch",
                     {"pcie_efficiency"},
                     exposure.through_switch / static_cast<double>(fabric.switches.size())});
  }
  for (const PartInUse& part : parts) {
    add_part(part, parameters, sources.parts, sources.communication);
  }
  add(sources.parts, "network_efficiency",
      exposure.through_network * parameters.estimate("network_efficiency").uncertainty);
  add(sources.communication, "collapse on " + fabric.id, 2 * exposure.collapse_risk);

  const double share = prediction.communication_share;
  const auto mostly = [&](double part, const char* name) { return part > share / 2 ? name : ""; };
  const std::string path = fmt::format(
      "collectives over{}{}{}{}", mostly(exposure.through_nvlink, " NVLink"),
      mostly(exposure.through_switch, " switches"), mostly(exposure.through_cpu, " CPUs"),
      mostly(exposure.through_network, " a network"));
  add(sources.communication, path, half * share);
  add_own_error(path, prediction, half * share, sources.communication);
  if (collectives_calibrated(parameters, parts)) {
    scale(sources.communication, parameters.estimate("calibrated_error").value);
  }
}

}  // namespace

double deviation_of(const ErrorTerms& terms) {
  double variance = 0;
  for (const auto& [name, term] : terms) {
    variance += term * term;
  }
  return std::sqrt(variance);
}

Interval interval_around(double value, const ErrorTerms& terms) {
  const double factor = std::exp(eighty_percent * deviation_of(terms));
  return {.low = value / factor, .high = value * factor};
}

Interval interval_of(const Prediction& prediction, const ErrorTerms& terms) {
  Interval interval = interval_around(prediction.output_tok_s, terms);
  if (prediction.arrivals) {
    interval.high =
        std::min(interval.high, std::max(prediction.arrivals->offered, prediction.output_tok_s));
  }
  return interval;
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

ErrorSources Predictor::error_sources(const Deployment& deployment, const Workload& workload,
                                      const Prediction& prediction) const {
  ErrorSources sources;
  add_compute(fabric().spec().gpu, *parameters_, deployment, workload, prediction, sources);
  if (prediction.communication_share > 0) {
    add_communication(fabric().spec(), *parameters_, prediction, sources);
  }
  if (const std::optional<ArrivalLoad>& arrivals = prediction.arrivals) {
    // Speed only shortens the end of the run, unless an error uses up the spare capacity.
    const double spare = std::log(arrivals->capacity / prediction.output_tok_s);
    const double exposed = 1 - spare / (eighty_percent * deviation_of(error_terms(sources)));
    for (ErrorTerms* terms : {&sources.parts, &sources.compute, &sources.communication}) {
      scale(*terms, std::min(1.0, std::max(exposed, arrivals->drain)));
    }
  }
  return sources;
}

ErrorTerms Predictor::error_terms(const ErrorSources& sources) const {
  ErrorTerms terms = sources.parts;
  for (const auto& [key, unit_terms] : {std::pair{"compute_error", &sources.compute},
                                        std::pair{"communication_error", &sources.communication}}) {
    const double size = parameters_->estimate(key).value;
    for (const auto& [name, term] : *unit_terms) {
      terms[name] += size * term;
    }
  }
  return terms;
}

ErrorTerms Predictor::error_terms(const Deployment& deployment, const Workload& workload,
                                  const Prediction& prediction) const {
  return error_terms(error_sources(deployment, workload, prediction));
}

}  // namespace fabricast
