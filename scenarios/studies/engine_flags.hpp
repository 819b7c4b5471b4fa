#pragma once

#include <string>
#include <vector>

#include "scenarios/workloads/serving/budgets.hpp"
#include "scenarios/workloads/serving/scheduler.hpp"

// How vLLM, SGLang and TensorRT-LLM spell a deployment.
namespace fabricast {

/// One engine process on one server.
struct EngineLaunch {
  const ServingSetup& setup;
  const FabricSpec& fabric;
  WorkerRole role = WorkerRole::both;
  /// Of one attention rank.
  Budgets budgets;
  /// The longest request; zero leaves the model's limit.
  int context = 0;
  /// Those that this process runs.
  int replicas = 1;
  int port = 0;
  /// The servers that it spans, which of them this is, and the number of the first.
  int servers = 1;
  int server_rank = 0;
  int first_server = 0;
};

/// All quoted for the shell, but the notes.
struct EngineCommand {
  /// Whole lines that must run first.
  std::string preamble;
  std::vector<std::string> environment;
  std::vector<std::string> words;
  /// What the user must still do.
  Warnings notes;
};

EngineCommand engine_command(const EngineLaunch& launch);
/// A Hugging Face repository, or the folder of a config.
std::string checkpoint_of(const Model& model);
/// Whether one process can run all the replicas.
bool runs_replicas_itself(const ServingSetup& setup);
/// The GPUs of one process, from the order of ServingSetup into the engine's.
GpuList in_rank_order(const ServingSetup& setup, const GpuList& gpus);

}  // namespace fabricast
