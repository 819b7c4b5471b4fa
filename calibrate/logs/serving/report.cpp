#include "calibrate/logs/serving/report.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "scenarios/workloads/serving/deployment.hpp"

namespace fabricast {
namespace {

class RunReader {
 public:
  explicit RunReader(const ServingReport& report) : report_(report) {}

  /// In lower case. Empty for the ways in which tools say that a setting has no value.
  [[nodiscard]] std::string text(Fact fact) const {
    constexpr std::array<std::string_view, 8> nothing{"none", "null",     "n/a",  "nan",
                                                      "inf",  "infinity", "auto", "not"};
    const auto found = report_.facts.find(fact);
    const std::string stated = found == report_.facts.end() ? "" : lower_case(found->second.text);
    return std::ranges::count(nothing, stated) > 0 ? "" : stated;
  }

  /// Empty unless it is above zero; tools write 0 or -1 for no limit.
  [[nodiscard]] std::optional<double> figure(Fact fact, double highest = 1e12) const {
    if (text(fact).empty()) {
      return std::nullopt;
    }
    const auto& [written, place] = report_.facts.at(fact);
    const auto number = to_grouped_number(written, '.');
    if (!number || *number > highest) {
      throw InputError(place, fmt::format("cannot read {} as a figure of at most {:g}; write it as "
                                          "the tool did, like 5126.22",
                                          in_quotes(written), highest));
    }
    return *number > 1e-9 ? number : std::nullopt;
  }

  [[nodiscard]] std::optional<int> count(Fact fact, int highest) const {
    const auto number = figure(fact, highest);
    return number >= 1 ? std::optional(static_cast<int>(std::lround(*number))) : std::nullopt;
  }

  [[nodiscard]] std::optional<Duration> time(Fact fact) const {
    const auto ms = figure(fact);
    return ms ? std::optional(milliseconds(*ms)) : std::nullopt;
  }

  [[nodiscard]] double mean_tokens(Fact mean, Fact total, int requests, const char* which) const {
    const double tokens = figure(mean).value_or(figure(total).value_or(0) / requests);
    if (tokens <= 0 || tokens > most_tokens) {
      throw InputError(report_.place,
                       fmt::format("this run has no usable count of {} tokens; paste "
                                   "the tool's whole result",
                                   which));
    }
    return tokens;
  }

  /// Empty for a client that only speaks OpenAI's protocol.
  [[nodiscard]] std::string engine() const {
    const std::string backend = text(Fact::backend);
    const LogKind kind = report_.kind;
    if (kind == LogKind::trtllm_bench || backend.starts_with("trt") ||
        backend.starts_with("tensorrt")) {
      return "trtllm";
    }
    if (backend.starts_with("sglang") || backend.starts_with("vllm")) {
      return backend.starts_with("vllm") ? "vllm" : "sglang";
    }
    return is_sglang() ? "sglang" : "";
  }

  [[nodiscard]] std::map<std::string, std::string> flags() const {
    std::map<std::string, std::string> flags{{"engine", engine()},
                                             {"weights", data_type_in(text(Fact::weights))},
                                             {"kv", data_type_in(text(Fact::kv))}};
    if (!text(Fact::model).empty()) {
      flags["model"] = report_.facts.at(Fact::model).text;
    }
    if (const std::string version = text(Fact::version);
        !engine().empty() && to_number(version.substr(0, 1))) {
      flags["engine"] += ":" + version;
    }
    for (const auto& [flag, fact] :
         {std::pair{"tp", Fact::tp}, {"pp", Fact::pp}, {"ep", Fact::ep}}) {
      if (const auto ways = count(fact, most_gpus)) {
        flags[flag] = std::to_string(*ways);
      }
    }
    // Under attention data parallelism, SGLang's dp_size divides the tp group instead.
    if (const auto replicas = count(Fact::replicas, most_gpus); replicas && !splits_attention()) {
      flags["replicas"] = std::to_string(*replicas);
    }
    std::erase_if(flags, [](const auto& flag) { return flag.second.empty(); });
    return flags;
  }

  [[nodiscard]] std::map<std::string, std::string> settings() const {
    std::map<std::string, std::string> settings;
    const auto add = [&](const char* key, std::optional<double> value) {
      if (value > 0) {
        settings[key] = fmt::format("{:.10g}", *value);
      }
    };
    add("max_batch_tokens", count(Fact::max_batch_tokens, most_tokens));
    add("max_sequences", count(Fact::max_sequences, most_clients));
    add("cached_prefix", count(Fact::prefix_tokens, most_tokens));
    add("length_spread", length_spread());
    const double memory = figure(Fact::memory_fraction, 100).value_or(0);
    add("memory_fraction", memory > 1 ? memory / 100 : memory);
    const auto rounds = figure(Fact::drafts);
    add("draft_tokens", rounds ? std::round(figure(Fact::drafted_tokens).value_or(0) / *rounds)
                               : figure(Fact::draft_tokens));
    if (splits_attention()) {
      settings["attention_dp"] = "true";
      add("attention_tp", count(Fact::tp, most_gpus).value_or(0) /
                              count(Fact::replicas, most_gpus).value_or(most_gpus + 1));
    }
    return settings;
  }

 private:
  [[nodiscard]] bool is_sglang() const {
    return report_.kind == LogKind::sglang_console || report_.kind == LogKind::sglang_jsonl;
  }
  [[nodiscard]] bool splits_attention() const { return text(Fact::attention_dp) == "true"; }

  /// SGLang and early vLLM draw lengths from `ratio` times the nominal one up to it. Later vLLM
  /// draws them within `ratio` of it, on either side.
  [[nodiscard]] double length_spread() const {
    if (!text(Fact::dataset).starts_with("random") || text(Fact::range_ratio).empty()) {
      return 0;
    }
    const double ratio = std::min(1.0, figure(Fact::range_ratio).value_or(0));
    const double mean = figure(Fact::total_input).value_or(0) / figure(Fact::requests).value_or(1);
    const bool from_below = ratio > 0 && mean < 0.97 * figure(Fact::nominal_input).value_or(0);
    return is_sglang() || from_below || ratio == 1 ? 1 - ratio : 2 * ratio / (1 + ratio);
  }

  const ServingReport& report_;
};

}  // namespace

std::string data_type_in(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> types{{{"mxfp4", "mxfp4"},
                                                                                 {"fp4", "nvfp4"},
                                                                                 {"awq", "int4"},
                                                                                 {"int4", "int4"},
                                                                                 {"w4a16", "int4"},
                                                                                 {"fp8", "fp8"},
                                                                                 {"int8", "int8"},
                                                                                 {"w8a8", "int8"},
                                                                                 {"gptq", "int4"},
                                                                                 {"bf16", "bf16"}}};
  const auto* found =
      std::ranges::find_if(types, [&](const auto& type) { return contains(name, type.first); });
  return std::string(found == types.end() ? "" : found->second);
}

void add_report(const ServingReport& report, Log& log) {
  constexpr std::size_t most_runs = 20'000;
  const auto warn = [&](const std::string& message) {
    if (log.warnings.messages().size() < most_log_warnings) {
      log.warnings.add(report.place + ": " + message);
    }
  };
  if (log.served.size() >= most_runs) {
    throw InputError(report.place,
                     fmt::format("more than the limit of {} runs; split the file", most_runs));
  }
  const RunReader read(report);
  const auto requests = read.count(Fact::requests, most_requests);
  const auto output_tok_s = read.figure(Fact::output_tok_s);
  if (!requests || !output_tok_s) {
    warn("this run shows no requests or no output throughput, and is left out");
    return;
  }
  const ServingRun& run = log.served.emplace_back(ServingRun{
      .place = report.place,
      .output_tok_s = *output_tok_s,
      .ttft = read.time(Fact::ttft_ms),
      .tpot = read.time(Fact::tpot_ms),
      .requests = *requests,
      .mean_input = read.mean_tokens(Fact::mean_input, Fact::total_input, *requests, "input"),
      .mean_output = read.mean_tokens(Fact::mean_output, Fact::total_output, *requests, "output"),
      .concurrency = read.count(Fact::concurrency, most_requests),
      .requests_per_s = read.figure(Fact::rate),
      .acceptance_length = read.figure(Fact::acceptance_length),
      .flags = read.flags(),
      .settings = read.settings()});
  if (log.served.size() == 1 && log.runs.empty() && log.matrices.empty()) {
    log.kind = report.kind;
  }
  if (const auto failed = read.count(Fact::failed, most_requests)) {
    warn(fmt::format("{} requests failed, and the figures are those of the other {}", *failed,
                     run.requests));
  }
  // Durations are printed to a hundredth of a second.
  const double expected_s = run.requests * run.mean_output / run.output_tok_s;
  if (const auto duration = read.figure(Fact::duration_s);
      duration && std::abs(*duration - expected_s) > 0.1 * expected_s + 0.01) {
    warn(
        fmt::format("its tokens and throughput give {:.4g} s, but its duration is {:.4g} s; check "
                    "that the figures are as the tool wrote them",
                    expected_s, *duration));
  }
  if (!read.text(Fact::gpu_name).empty() && log.gpu_names.empty()) {
    log.gpu_names.push_back(report.facts.at(Fact::gpu_name).text);
  }
}

}  // namespace fabricast
