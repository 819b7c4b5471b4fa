#include "scenarios/workloads/training/job.hpp"

#include <algorithm>

#include "base/embedded.hpp"

namespace fabricast {
namespace {

constexpr int most_stages = 64;
constexpr int most_lora_rank = 4096;
constexpr EnumNames<AttentionKernel, 3> attention_kernel_names{"attention kernel",
                                                               {"unfused", "flash2", "native"}};

template <class Enum, std::size_t Count>
std::optional<Enum> choice_at(const Value& keys, std::string_view key,
                              const EnumNames<Enum, Count>& names) {
  const Value* value = keys.find(key);
  return value != nullptr ? std::optional(names.parse(value->as_text(), value->place()))
                          : std::nullopt;
}

Trainer read_trainer(const std::string& name, const Value& keys) {
  return {.name = name,
          .parameters = keys.at("parameters").as_text(),
          .gradient_size = keys.at("gradient_size").as_bytes(),
          .optimiser_size = keys.at("optimiser_size").as_bytes(),
          .reduced_size = keys.at("reduced_size").as_bytes(),
          .fused = keys.at("fused").as_bool(),
          .graphs = keys.at("graphs").as_bool(),
          .attention = attention_kernel_names.parse(keys.at("attention").as_text(), name),
          .chunked_loss = keys.at("chunked_loss").as_bool(),
          .kept = keys.at("kept").as_number(0, 1),
          .selective_kept = keys.at("selective_kept").as_number(0, 1),
          .selective_gemms = keys.at("selective_gemms").as_number(0, 1),
          .selective_attention = keys.at("selective_attention").as_number(0, 1),
          .bucket = keys.at("bucket").as_bytes(),
          .overlaps_gradients = keys.at("overlaps_gradients").as_bool(),
          .overlaps_weights = keys.at("overlaps_weights").as_bool(),
          .holds_gradients = keys.at("holds_gradients").as_bool(),
          .gathers_fp8 = keys.at("gathers_fp8").as_bool(),
          .sequence_parallel = keys.at("sequence_parallel").as_bool(),
          .overlaps_input_gradient = keys.at("overlaps_input_gradient").as_bool(),
          .balances_stages = keys.at("balances_stages").as_bool()};
}

const std::vector<Trainer>& trainers() {
  static const std::vector<Trainer> all = [] {
    const Value document = embedded_document("scenarios/workloads/training/trainers.toml");
    std::vector<Trainer> read;
    for (const auto& [name, own] : document.at("trainer").entries()) {
      Value keys = document.at("common");
      keys.set("parameters", name);
      for (const auto& [key, value] : own.entries()) {
        // `at` refuses a key that the common table lacks.
        keys.set(key, Value(value).written_at(keys.at(key).place()));
      }
      read.push_back(read_trainer(name, keys));
    }
    return read;
  }();
  return all;
}

}  // namespace

std::vector<std::string> trainer_names() {
  std::vector<std::string> names(trainers().size());
  std::ranges::transform(trainers(), names.begin(), &Trainer::name);
  return names;
}

const Trainer& find_trainer(std::string_view name, const std::string& place) {
  return trainers()[index_of_name("trainer", name, trainer_names(), place)];
}

std::vector<std::string> training_job_keys() {
  return {"trainer",  "strategy",      "tp",        "pp",        "gpus",     "batch_tokens",
          "sequence", "micro_batches", "recompute", "precision", "lora_rank"};
}

TrainingJob read_training_job(const Value& keys) {
  const auto count = [&](std::string_view key, int lowest, int highest) {
    const Value* value = keys.find(key);
    return value != nullptr ? std::optional(value->as_count(lowest, highest)) : std::nullopt;
  };
  const Value& strategy = keys.at("strategy");
  TrainingJob job{
      .strategy = strategy_names.parse(strategy.as_text(), strategy.place()),
      .tp = count("tp", 1, most_gpus).value_or(1),
      .batch_tokens = keys.at("batch_tokens").as_count(1, most_batch_tokens),
      .sequence = keys.at("sequence").as_count(1, most_sequence_tokens),
      .pp = count("pp", 1, most_stages).value_or(1),
      .micro_batches = count("micro_batches", 1, most_batch_tokens),
      .recompute = choice_at(keys, "recompute", recompute_names),
      .precision = choice_at(keys, "precision", precision_names).value_or(Precision::bf16),
      .lora_rank = count("lora_rank", 0, most_lora_rank).value_or(0)};
  if (const Value* gpus = keys.find("gpus")) {
    job.gpus = gpus->as_gpu_list();
  }
  if (const Value* trainer = keys.find("trainer")) {
    job.trainer = find_trainer(trainer->as_text(), trainer->place()).name;
  }
  return job;
}

}  // namespace fabricast
