#include "calibrate/calibration/served_runs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "scenarios/studies/study_file.hpp"
#include "scenarios/workloads/serving/settings.hpp"

namespace fabricast {
namespace {

/// A checkpoint's name without its folder, and without the words that leave its shape alone.
std::string shape_name(std::string_view checkpoint) {
  constexpr std::array<std::string_view, 11> tunings{"meta", "nvidia",  "instruct", "it",
                                                     "chat", "hf",      "thinking", "base",
                                                     "2507", "dynamic", "quantized"};
  const std::string lower = lower_case(checkpoint);
  const std::vector<std::string_view> folders = words(lower, "/");
  std::vector<std::string> kept;
  for (const std::string_view word : words(folders.empty() ? "" : folders.back(), "-_")) {
    if (std::ranges::count(tunings, word) == 0 && data_type_in(word).empty()) {
      kept.emplace_back(word);
    }
  }
  return join(kept, "-");
}

/// Only from the catalog: a path in a result is one on the machine that ran it.
std::optional<Model> model_called(const std::string& checkpoint) {
  const std::string name = shape_name(checkpoint);
  for (const Model& model : catalog_models()) {
    if (name == shape_name(model.source) || name == model.id) {
      return model;
    }
  }
  return std::nullopt;
}

class RunSetUp {
 public:
  RunSetUp(const ServingRun& run, const FabricSpec& spec, const Value& flags, Warnings& warnings)
      : run_(run), spec_(spec), flags_(flags), warnings_(warnings) {}

  ServingTest test() {
    const Value keys = merged_flags();
    Deployment deployment = read_deployment(model(), read_layout(keys), keys);
    // An engine that is told nothing takes the first GPUs.
    deployment.layout.in_index_order = true;
    deployment.serving = settings();
    if (keys.find("tp") == nullptr && keys.find("gpus") == nullptr && spec_.gpu_count > 1) {
      warn("the result does not say how many GPUs served it, so all are assumed (--tp)");
    }
    if (keys.find("engine") == nullptr) {
      warn("the result does not name its engine, so the newest vLLM is assumed (--engine)");
    }
    Workload workload = lengths(deployment);
    set_load(deployment.engine, workload);
    return {run_.place, deployment, workload, run_.output_tok_s, run_.ttft, run_.tpot};
  }

 private:
  /// What holds for all runs of a file is said once.
  void warn(const std::string& message) {
    warnings_.add(run_.place.substr(0, run_.place.find(':')) + ": " + message);
  }

  [[nodiscard]] std::string checkpoint() const {
    const auto named = run_.flags.find("model");
    return named == run_.flags.end() ? "" : named->second;
  }

  Model model() {
    const std::optional<Model> named = model_called(checkpoint());
    if (const Value* flag = flags_.find("model")) {
      Model given = load_model(flag->as_text());
      if (named && (named->hidden != given.hidden || named->depth() != given.depth())) {
        warn(fmt::format("the result is of {}, but --model says {}", in_quotes(checkpoint()),
                         given.id));
      }
      return given;
    }
    if (!named) {
      throw InputError(
          run_.place,
          (checkpoint().empty() ? "the result does not name its model"
                                : "the catalog lacks the model " + in_quotes(checkpoint())) +
              "; add --model with its config.json, or an id from 'fabricast list models'");
    }
    return *named;
  }

  /// A client knows its server only by hearsay, so the user's word on the engine wins.
  Value merged_flags() {
    Value keys = flags_;
    for (const auto& [key, stated] : run_.flags) {
      const Value* given = keys.find(key);
      if (given != nullptr && (key == "model" || key == "engine")) {
        continue;
      }
      if (given != nullptr && !same_name(given->as_text(), stated)) {
        warn(fmt::format("the result says {0} {1}, so --{0} does not apply there", key, stated));
      }
      keys.set(key, stated).written_at(run_.place);
    }
    const std::string name = lower_case(checkpoint());
    if (const std::string type = data_type_in(name.substr(name.rfind('/') + 1));
        !type.empty() && keys.find("weights") == nullptr) {
      keys.set("weights", type);
    }
    return keys;
  }

  [[nodiscard]] Value settings() const {
    Value table = Value::table({{"requests", run_.requests}});
    for (const auto& [key, stated] : run_.settings) {
      table.set(key, stated).written_at(run_.place + ": " + key);
    }
    if (run_.acceptance_length) {
      table.set("acceptance_length", *run_.acceptance_length).written_at(run_.place);
      if (table.find("draft_tokens") == nullptr && spec_.serving.find("draft_tokens") == nullptr) {
        throw InputError(run_.place,
                         "this run used speculative decoding, and does not say how many tokens it "
                         "drafted; add --set serving.draft_tokens=N");
      }
    }
    for (const std::string& key : spec_.overridden_serving_keys) {
      table.erase(key);
    }
    return table;
  }

  /// Lengths that vary are spread evenly over their range, since a few random draws would miss the
  /// measured means.
  [[nodiscard]] Workload lengths(const Deployment& deployment) const {
    const auto whole = [](double tokens) {
      return static_cast<int>(std::clamp(std::round(tokens), 1.0, 1.0 * most_tokens));
    };
    ServingSettings settings;
    read_settings(spec_.serving, settings);
    read_settings(deployment.serving, settings);
    Workload workload{whole(run_.mean_input), whole(run_.mean_output)};
    if (settings.length_spread == 0) {
      return workload;
    }
    const auto spread = [&](double tokens, double stride) {
      std::vector<double> shares(run_.requests);
      for (int index = 0; index < run_.requests; ++index) {
        shares[index] = 1 - settings.length_spread * std::fmod((index + 0.5) * stride, 1);
      }
      const double scale = tokens / mean(shares);
      std::vector<int> drawn(shares.size());
      std::ranges::transform(shares, drawn.begin(), [&](double one) { return whole(one * scale); });
      return drawn;
    };
    const std::vector<int> inputs = spread(run_.mean_input, std::numbers::phi);
    const std::vector<int> outputs = spread(run_.mean_output, std::numbers::sqrt2);
    RequestLog log{
        .file = run_.place, .mean_input = run_.mean_input, .mean_output = run_.mean_output};
    for (int index = 0; index < run_.requests; ++index) {
      log.requests.push_back({.input = inputs[index], .output = outputs[index]});
      log.longest = std::max(log.longest, inputs[index] + outputs[index]);
    }
    workload.log = std::make_shared<const RequestLog>(std::move(log));
    return workload;
  }

  /// The mean number of requests in flight, by Little's law. Empty without latencies.
  [[nodiscard]] std::optional<double> in_flight() const {
    if (!run_.ttft || !run_.tpot) {
      return std::nullopt;
    }
    const Duration latency = *run_.ttft + *run_.tpot * (run_.mean_output - 1);
    return run_.output_tok_s / run_.mean_output * in_seconds(latency);
  }

  void set_load(const ServingEngine& engine, Workload& workload) {
    std::optional<int> clients = run_.concurrency;
    std::optional<double> rate = run_.requests_per_s;
    const Value* clients_flag = flags_.find("concurrency");
    const Value* rate_flag = flags_.find("rate");
    if (!clients && !rate && clients_flag != nullptr) {
      clients = same_name(clients_flag->as_text(), "max") ? run_.requests
                                                          : clients_flag->as_count(1, most_clients);
    } else if (!clients && !rate && rate_flag != nullptr) {
      rate = rate_flag->as_number(lowest_rate, highest_rate);
    } else if (clients_flag != nullptr || rate_flag != nullptr) {
      warn("the result states its load, so --concurrency and --rate do not apply there");
    }
    // Of requests that are all sent at once, about half or more are in flight on average.
    if (!clients && !rate && in_flight().value_or(HUGE_VAL) < 0.35 * run_.requests) {
      clients = static_cast<int>(std::max(1.0, std::round(*in_flight())));
      warnings_.add(fmt::format(
          "{}: the result states no load, but its latencies show {} requests in flight, so that "
          "many clients are assumed (--concurrency, --rate)",
          run_.place, *clients));
    }
    // Under both limits, the one that held the run back counts.
    if (rate && (!clients || in_flight().value_or(0) < 0.8 * *clients)) {
      workload.requests_per_s = rate;
    } else if (clients || engine.name != "trtllm") {
      workload.clients = std::min({clients.value_or(run_.requests), run_.requests, most_clients});
    }
  }

  const ServingRun& run_;
  const FabricSpec& spec_;
  const Value& flags_;
  Warnings& warnings_;
};

}  // namespace

void add_served_run(const ServingRun& run, const FabricSpec& spec, const LogHints& hints,
                    Evidence& evidence) {
  evidence.served.push_back(RunSetUp(run, spec, hints.serving, evidence.warnings).test());
}

}  // namespace fabricast
