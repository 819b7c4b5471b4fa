#include "api/commands/train.hpp"

#include "api/flags.hpp"

namespace fabricast {
namespace {

TrainRequest read_request(const Arguments& arguments) {
  return {.job = read_training_job(arguments.keys()),
          .fabric = Fabric(given_fabric(arguments)),
          .model = load_model(*arguments.text("--model"))};
}

}  // namespace

TrainResult::TrainResult(TrainRequest given)
    : request(std::move(given)),
      step(train_step(CollectiveCache(request.fabric), request.model, request.job)) {
  warnings = request.fabric.spec().warnings;
  warnings.add(step.warnings);
}

Value TrainResult::fields() const {
  return Value::table({{"step_ms", in_ms(step.time)},
                       {"tok_s", step.tok_s},
                       {"communication_share", step.communication_share},
                       {"bottleneck", to_text(step.bottleneck)},
                       {"data_parallel", step.data_parallel},
                       {"gpus", step.gpus},
                       {"micro_batches", step.micro_batches.count},
                       {"recompute", step.micro_batches.recompute},
                       {"memory_gb", in_gb(step.micro_batches.memory)}});
}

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
          .unused_tables = {"serving", "cost"},
          .run = answer<TrainResult, read_request>};
}

}  // namespace fabricast
