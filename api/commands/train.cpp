#include "api/commands/train.hpp"

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

TrainRequest read_request(const Arguments& arguments) {
  return {.job = read_training_job(arguments.keys()),
          .fabric = Fabric(given_fabric(arguments)),
          .model = load_model(*arguments.text("--model")),
          .explain = arguments.has("--explain"),
          .trace_file = arguments.text("--trace")};
}

Value explanation_fields(const TrainingStep& step) {
  return Value::table({{"weights_gb", in_gb(step.memory.weights)},
                       {"gradients_gb", in_gb(step.memory.gradients)},
                       {"optimiser_gb", in_gb(step.memory.optimiser)},
                       {"activations_gb", in_gb(step.memory.activations)},
                       {"buffers_gb", in_gb(step.memory.buffers)},
                       {"forward_ms", in_ms(step.busy[StepActivity::forward])},
                       {"recompute_ms", in_ms(step.busy[StepActivity::recompute])},
                       {"backward_ms", in_ms(step.busy[StepActivity::backward])},
                       {"optimiser_ms", in_ms(step.busy[StepActivity::optimiser])},
                       {"host_wait_ms", in_ms(step.host_wait)},
                       {"bubble_ms", in_ms(step.bubble)},
                       {"exposed_communication_ms", in_ms(step.time * step.communication_share)},
                       {"tensor_collectives_ms", in_ms(step.busy[StepActivity::tensor])},
                       {"gradient_collectives_ms", in_ms(step.busy[StepActivity::gradients])},
                       {"weight_collectives_ms", in_ms(step.busy[StepActivity::weights])},
                       {"pipeline_sends_ms", in_ms(step.busy[StepActivity::pipeline])}});
}

}  // namespace

TrainResult::TrainResult(TrainRequest given) : request(std::move(given)) {
  const TraceFile trace(request.trace_file);
  step = simulate_training(CollectiveCache(request.fabric), request.model, request.job,
                           {.trace = trace.trace()});
  warnings = request.fabric.spec().warnings;
  warnings.add(step.warnings);
  trace.add_to(*this);
}

Value TrainResult::fields() const {
  const Interval interval = interval_around(step.tok_s, step.terms);
  const MicroBatches& batches = step.micro_batches;
  Value all = Value::table({{"step_ms", in_ms(step.time)},
                            {"tok_s", step.tok_s},
                            {"tok_s_low", interval.low},
                            {"tok_s_high", interval.high},
                            {"communication_share", step.communication_share},
                            {"bottleneck", to_text(step.bottleneck)},
                            {"trainer", request.job.trainer},
                            {"data_parallel", step.data_parallel},
                            {"gpus", step.gpus},
                            {"micro_batches", batches.count},
                            {"recompute", batches.recompute != Recompute::none},
                            {"recompute_mode", recompute_names(batches.recompute)},
                            {"memory_gb", in_gb(step.memory.total())}});
  add_fields(all, request.explain ? explanation_fields(step) : Value::table());
  return all;
}

Command train_command() {
  return {.name = "train",
          .summary = "Time one step of training or fine-tuning",
          .examples =
              {"fabricast train --fabric hgx-h100 --model llama-3.1-8b --strategy fsdp "
               "--batch-tokens 65536 --sequence 4096",
               "fabricast train --fabric dual-switch-144 --model llama-3.1-8b --trainer "
               "megatron --strategy zero1 --tp 2 --pp 2 --batch-tokens 262144 --sequence 4096 "
               "--explain",
               "fabricast train --fabric dual-switch-144 --model qwen3-32b --trainer "
               "huggingface --strategy ddp --lora-rank 16 --batch-tokens 65536 --sequence 2048"},
          .flags = with_fabric_overrides(
              {fabric_flag(),
               {"--model", "MODEL", "A catalog id, a config.json or its folder", true},
               {"--strategy", "NAME", "ddp, zero1, zero2 or fsdp", true},
               {"--batch-tokens", "N", "Tokens in one optimiser step, over all GPUs", true},
               {"--sequence", "N", "Tokens in one sequence", true},
               {"--trainer", "NAME",
                join(trainer_names(), ", ") + " (default: " + TrainingJob().trainer + ")"},
               {"--tp", "N", "GPUs in each tensor-parallel group (default: 1)"},
               {"--pp", "N", "Pipeline stages (default: 1)"},
               {"--gpus", "LIST",
                "The GPUs to use, such as 0-3, tp varying fastest and pp slowest (default: all, "
                "grouped by the wiring)"},
               {"--micro-batches", "N",
                "For each data-parallel rank and step (default: the fastest that fits)"},
               {"--recompute", "MODE", "none, selective or full (default: the fastest that fits)"},
               {"--precision", "TYPE", "bf16 (default), fp16 or fp8"},
               {"--lora-rank", "N", "Freeze the weights, and train LoRA adapters of this rank"},
               {"--explain", "", "Also show memory per GPU and where the step's time goes"},
               trace_flag()}),
          .unused_tables = {"serving", "cost"},
          .run = answer<TrainResult, read_request>};
}

}  // namespace fabricast
