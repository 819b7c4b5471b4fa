#include <fmt/core.h>

#include "scenarios/workloads/training/training.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

Output train(const Arguments& arguments) {
  const TrainingJob job{
      .strategy = strategy_names.parse(arguments.text("--strategy"), "--strategy"),
      .tp = arguments.count("--tp", 1, most_gpus).value_or(1),
      .batch_tokens = *arguments.count("--batch-tokens", 1, most_batch_tokens),
      .sequence = *arguments.count("--sequence", 1, most_sequence_tokens)};
  const Fabric fabric(load_given_fabric(arguments));
  const Model model = load_model(arguments.text("--model"));
  const TrainingStep step = train_step(CollectiveCache(fabric), model, job);
  const MicroBatches& batches = step.micro_batches;

  TextTable table({"step ms", "tokens/s", "exposed communication", "GB per GPU", "bottleneck"});
  table.add_row({fmt::format("{:.1f}", in_ms(step.time)), fmt::format("{:.0f}", step.tok_s),
                 percent(step.communication_share), fmt::format("{:.1f}", in_gb(batches.memory)),
                 to_text(step.bottleneck)});
  const std::string heading = fmt::format(
      "{} on {}: {} over {} ranks of tp {}, each in {} micro-batch{} of {:.0f} tokens{}", model.id,
      fabric.spec().id, strategy_names(job.strategy), step.data_parallel, job.tp, batches.count,
      batches.count == 1 ? "" : "es", batches.tokens,
      batches.recompute ? ", recomputing activations" : "");
  return {.fields = Value::table({{"step_ms", in_ms(step.time)},
                                  {"tok_s", step.tok_s},
                                  {"communication_share", step.communication_share},
                                  {"bottleneck", to_text(step.bottleneck)},
                                  {"data_parallel", step.data_parallel},
                                  {"micro_batches", batches.count},
                                  {"recompute", batches.recompute},
                                  {"memory_gb", in_gb(batches.memory)}}),
          .text = wrapped(heading) + "\n" + table.render(),
          .warnings = step.warnings};
}

}  // namespace

Command train_command() {
  return {.name = "train",
          .summary = "Time one DDP or FSDP training step (not validated against measured runs)",
          .examples = {"fabricast train --fabric hgx-h100 --model llama-3.1-8b --strategy fsdp "
                       "--batch-tokens 65536 --sequence 4096",
                       "fabricast train --fabric dual-switch-144 --model llama-3.1-8b --strategy "
                       "ddp --tp 4 --batch-tokens 65536 --sequence 4096"},
          .flags = with_fabric_overrides(
              {fabric_flag(),
               {"--model", "MODEL", "A catalog id, a config.json or its folder", true},
               {"--strategy", "NAME", "ddp or fsdp", true},
               {"--tp", "N", "GPUs in each tensor-parallel group (default: 1)"},
               {"--batch-tokens", "N", "Tokens in one optimiser step, over all GPUs", true},
               {"--sequence", "N", "Tokens in one sequence", true}}),
          .run = train};
}

}  // namespace fabricast
