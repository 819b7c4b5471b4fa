#include "scenarios/workloads/serving/settings.hpp"

#include <functional>

#include <fmt/core.h>

#include "scenarios/workloads/serving/deployment.hpp"

namespace fabricast {
namespace {

constexpr int most_draft_tokens = 32;

auto count(int lowest, int highest) {
  return [=](const Value& value) { return value.as_count(lowest, highest); };
}

auto number(double lowest, double highest) {
  return [=](const Value& value) { return value.as_number(lowest, highest); };
}

auto share(double lowest) {
  return [=](const Value& value) {
    if (const double given = value.as_number();
        given > 1 && given / 100 >= lowest && given <= 100) {
      value.fail(fmt::format("this is a share of 1, so write {:g} for {:g}%", given / 100, given));
    }
    return value.as_number(lowest, 1);
  };
}

auto word(const auto& names) {
  return [&](const Value& value) { return names.parse(value.as_text(), value.place()); };
}

}  // namespace

void read_settings(const Value& table, ServingSettings& settings) {
  if (table.entries().empty()) {
    return;
  }
  std::vector<std::string> known;
  const auto key = [&](const char* name, auto& setting, const auto& read) {
    known.emplace_back(name);
    if (const Value* value = table.find(name)) {
      setting = std::invoke(read, *value);
    }
  };
  const auto flag = &Value::as_bool;
  key("max_batch_tokens", settings.max_batch_tokens, count(1, most_tokens));
  key("max_sequences", settings.max_sequences, count(1, most_clients));
  key("memory_fraction", settings.memory_fraction, share(0.01));
  key("attention_dp", settings.attention_dp, flag);
  key("attention_tp", settings.attention_tp, count(1, most_gpus));
  key("all_to_all", settings.all_to_all, flag);
  key("sequence_parallel", settings.sequence_parallel, flag);
  key("dcp", settings.dcp, count(1, most_gpus));
  key("cuda_graphs", settings.cuda_graphs, flag);
  key("requests", settings.requests, count(1, most_requests));
  key("length_spread", settings.length_spread, share(0));
  key("length_variation", settings.length_variation, number(0, 3));
  key("seed", settings.seed, count(0, 1'000'000'000));
  key("ttft_limit", settings.ttft_limit, &Value::as_duration);
  key("tpot_limit", settings.tpot_limit, &Value::as_duration);
  key("cached_prefix", settings.cached_prefix, count(0, most_tokens));
  key("prefix_caching", settings.prefix_caching, flag);
  key("router", settings.router, word(router_names));
  key("draft_tokens", settings.draft_tokens, count(0, most_draft_tokens));
  key("acceptance_length", settings.acceptance_length, number(1, most_draft_tokens + 1));
  key("speculation", settings.speculation, word(speculation_names));
  key("draft_model", settings.draft_model, &Value::as_text);
  key("prefill_tp", settings.prefill_tp, count(1, most_gpus));
  key("prefill_ep", settings.prefill_ep, count(1, most_gpus));
  key("prefill_replicas", settings.prefill_replicas, count(1, most_gpus));
  key("prefill_attention_dp", settings.prefill_attention_dp, flag);
  table.allow_keys(known);
}

}  // namespace fabricast
