#include "scenarios/studies/engine_flags.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "scenarios/studies/launch.hpp"

namespace fabricast {
namespace {

/// On one line, which is also YAML.
std::string compact_json(const Value& table) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : table.entries()) {
    pairs.push_back(fmt::format(R"("{}":{})", key, trim(to_json(value))));
  }
  return fmt::format("{{{}}}", join(pairs, ","));
}

class Speller {
 public:
  explicit Speller(const EngineLaunch& launch)
      : launch_(launch),
        setup_(launch.setup),
        settings_(launch.setup.settings),
        ranks_(setup_.attention_ranks()),
        memory_(
            fmt::format("{:.3g}", memory_fraction_for(setup_, launch.fabric.gpu, launch.budgets))),
        nccl_only_(launch.fabric.collectives.library == Library::nccl) {}

  EngineCommand vllm() {
    start("vllm serve");
    flag("-tp", setup_.head_ranks());
    flag_above_one("-pp", setup_.pp);
    flag_above_one("-dp", ranks_ * launch_.replicas);
    words_if(setup_.ep > 1, "--enable-expert-parallel");
    words_if(settings_.all_to_all.value_or(false), "--all2all-backend deepep_low_latency");
    flag_above_one("--decode-context-parallel-size", settings_.dcp);
    quantise(/*can_quantise=*/true);
    kv_cache("fp8");
    flag("--gpu-memory-utilization", memory_);
    flag("--max-num-batched-tokens", launch_.budgets.tokens);
    flag("--max-num-seqs", launch_.budgets.sequences);
    flag_above_one("--max-model-len", launch_.context);
    words_if(!settings_.prefix_caching, "--no-enable-prefix-caching");
    words_if(!settings_.cuda_graphs, "--enforce-eager");
    if (settings_.draft_tokens > 0) {
      Value config = Value::table({{"method", by_speculation("mtp", "eagle3", "draft_model")},
                                   {"num_speculative_tokens", settings_.draft_tokens}});
      if (settings_.speculation != Speculation::mtp) {
        config.set("model", drafter());
      }
      flag("--speculative-config", compact_json(config));
    }
    if (launch_.role != WorkerRole::both) {
      flag("--kv-transfer-config", R"({"kv_connector":"NixlConnector","kv_role":"kv_both"})");
      // Each worker of a server needs a port of its own for the handshake.
      command_.environment.push_back(
          fmt::format("VLLM_NIXL_SIDE_CHANNEL_PORT={}", 5600 + launch_.port % 100 * 16));
    }
    if (nccl_only_) {
      words_if(true, "--disable-custom-all-reduce -cc.pass_config.fuse_allreduce_rms=false");
      command_.environment.emplace_back(
          "VLLM_ALLREDUCE_USE_SYMM_MEM=0 VLLM_ALLREDUCE_USE_FLASHINFER=0");
    }
    if (launch_.fabric.collectives.pcie_all_reduce) {
      command_.environment.emplace_back("VLLM_ALLREDUCE_USE_FLASHINFER_PCIE_IPC=1");
    }
    span_servers("--master-addr", "");
    words_if(launch_.server_rank > 0, "--headless");
    return finish();
  }

  EngineCommand sglang() {
    start("python -m sglang.launch_server --model-path");
    flag("--tp-size", setup_.tp);
    flag_above_one("--pp-size", setup_.pp);
    flag_above_one("--ep-size", setup_.ep);
    flag_above_one("--dp-size", ranks_ * launch_.replicas);
    words_if(ranks_ > 1, "--enable-dp-attention");
    words_if(settings_.all_to_all.value_or(false), "--moe-a2a-backend deepep");
    flag_above_one("--dcp-size", settings_.dcp);
    quantise(/*can_quantise=*/true);
    kv_cache("fp8_e4m3");
    flag("--mem-fraction-static", memory_);
    flag("--chunked-prefill-size", launch_.budgets.tokens * ranks_);
    flag("--max-running-requests", launch_.budgets.sequences * ranks_);
    flag_above_one("--context-length", launch_.context);
    words_if(!settings_.prefix_caching, "--disable-radix-cache");
    words_if(!settings_.cuda_graphs, "--disable-cuda-graph");
    if (settings_.draft_tokens > 0) {
      flag("--speculative-algorithm", by_speculation("EAGLE", "EAGLE3", "STANDALONE"));
      if (settings_.speculation != Speculation::mtp) {
        flag("--speculative-draft-model-path", drafter());
      }
      flag("--speculative-num-steps", settings_.draft_tokens);
      flag("--speculative-eagle-topk", 1);
      flag("--speculative-num-draft-tokens", settings_.draft_tokens + 1);
    }
    words_if(launch_.role == WorkerRole::decode, "--disaggregation-mode decode");
    if (launch_.role == WorkerRole::prefill) {
      flag("--disaggregation-mode", "prefill");
      flag("--disaggregation-bootstrap-port", launch_.port + 998);
    }
    words_if(nccl_only_,
             "--disable-custom-all-reduce --enforce-disable-flashinfer-allreduce-fusion");
    span_servers("--dist-init-addr", ":5000");
    return finish();
  }

  EngineCommand trtllm() {
    start(launch_.servers > 1 ? "trtllm-llmapi-launch trtllm-serve" : "trtllm-serve");
    flag("--tp_size", setup_.tp);
    flag_above_one("--pp_size", setup_.pp);
    flag_above_one("--ep_size", setup_.ep);
    quantise(/*can_quantise=*/false);
    flag("--max_num_tokens", launch_.budgets.tokens);
    flag("--max_batch_size", launch_.budgets.sequences);
    flag_above_one("--max_seq_len", launch_.context);
    words_if(true, R"(--config "$config")");
    command_.preamble =
        fmt::format("config=$(mktemp) && printf '%s\\n' {} > \"$config\"\n", trtllm_config());
    if (launch_.servers > 1) {
      command_.notes.add("Start these lines as one MPI job, with one rank for each GPU.");
    }
    if (settings_.all_to_all || settings_.attention_tp > 1) {
      command_.notes.add(
          "TensorRT-LLM has no flag for serving.attention_tp, and takes serving.all_to_all from "
          "TRTLLM_FORCE_COMM_METHOD.");
    }
    return finish();
  }

 private:
  /// The lines of the file of options, as words of the shell.
  std::string trtllm_config() {
    std::vector<std::string> lines;
    const auto key = [&](bool wanted, const std::string& line) {
      if (wanted) {
        lines.push_back(shell_word(line));
      }
    };
    key(true, "enable_chunked_prefill: true");
    key(ranks_ > 1, "enable_attention_dp: true");
    key(settings_.dcp > 1, fmt::format("context_parallel_size: {}", settings_.dcp));
    key(settings_.dcp > 1, "cp_config: {cp_type: HELIX}");
    if (settings_.dcp > 1) {
      command_.notes.add("TensorRT-LLM counts context-parallel GPUs beside --tp_size; divide it.");
    }
    key(true,
        fmt::format("kv_cache_config: {{free_gpu_memory_fraction: {}{}{}}}", memory_,
                    setup_.kv != DataType::bf16 ? ", dtype: " + data_type_names(setup_.kv) : "",
                    settings_.prefix_caching ? "" : ", enable_block_reuse: false"));
    const int graphed =
        std::min(launch_.budgets.sequences, ranks_ > 1 ? setup_.profile->graphed_parallel_sequences
                                                       : launch_.budgets.sequences);
    key(true, settings_.cuda_graphs
                  ? fmt::format("cuda_graph_config: {{max_batch_size: {}}}", graphed)
                  : "cuda_graph_config: null");
    if (settings_.draft_tokens > 0) {
      key(true,
          settings_.speculation == Speculation::mtp
              ? fmt::format(
                    "speculative_config: {{decoding_type: MTP, num_nextn_predict_layers: {}}}",
                    settings_.draft_tokens)
              : fmt::format("speculative_config: {{decoding_type: {}, max_draft_len: {}, "
                            "speculative_model_dir: {}}}",
                            by_speculation("MTP", "Eagle", "DraftTarget"), settings_.draft_tokens,
                            trim(to_json(drafter()))));
    }
    key(launch_.role != WorkerRole::both, "cache_transceiver_config: {backend: DEFAULT}");
    key(nccl_only_, "allreduce_strategy: NCCL");
    return join(lines, " ");
  }

  void start(const std::string& program) {
    command_.words = {program, shell_word(checkpoint_of(setup_.model))};
  }

  void words_if(bool wanted, const std::string& words) {
    if (wanted) {
      command_.words.push_back(words);
    }
  }

  void flag(std::string_view name, const Value& value) {
    command_.words.push_back(fmt::format("{} {}", name, shell_word(value.as_text())));
  }

  void flag_above_one(std::string_view name, int value) {
    words_if(value > 1, fmt::format("{} {}", name, value));
  }

  /// Engines quantise to fp8 as they load, if at all; other types take another checkpoint.
  void quantise(bool can_quantise) {
    if (setup_.weights == setup_.model.weights) {
      return;
    }
    if (can_quantise && setup_.weights == DataType::fp8 && setup_.model.weights == DataType::bf16) {
      flag("--quantization", "fp8");
    } else {
      command_.notes.add(fmt::format("In place of {}, name a checkpoint of it in {}.",
                                     checkpoint_of(setup_.model), data_type_names(setup_.weights)));
    }
  }

  void kv_cache(const char* fp8) {
    if (setup_.kv != DataType::bf16 || setup_.model.kv != DataType::bf16) {
      flag("--kv-cache-dtype", setup_.kv == DataType::fp8    ? fp8
                               : setup_.kv == DataType::bf16 ? "bfloat16"
                                                             : data_type_names(setup_.kv));
    }
  }

  [[nodiscard]] const char* by_speculation(const char* mtp, const char* eagle,
                                           const char* draft) const {
    return settings_.speculation == Speculation::mtp     ? mtp
           : settings_.speculation == Speculation::eagle ? eagle
                                                         : draft;
  }

  std::string drafter() {
    if (!settings_.draft_model.empty()) {
      return checkpoint_of(load_model(settings_.draft_model, "serving.draft_model"));
    }
    command_.notes.add("In place of EAGLE3_CHECKPOINT, name an EAGLE-3 drafter for this model.");
    return "EAGLE3_CHECKPOINT";
  }

  void span_servers(std::string_view address_flag, std::string_view port) {
    if (launch_.servers > 1) {
      flag("--nnodes", launch_.servers);
      flag("--node-rank", launch_.server_rank);
      words_if(true, fmt::format(R"({} "$SERVER{}"{})", address_flag, launch_.first_server, port));
      command_.notes.add("Set SERVER<n> to the address of server n.");
    }
  }

  EngineCommand finish() {
    flag("--port", launch_.port);
    return command_;
  }

  const EngineLaunch& launch_;
  const ServingSetup& setup_;
  const ServingSettings& settings_;
  int ranks_;
  std::string memory_;
  bool nccl_only_;
  EngineCommand command_;
};

}  // namespace

std::string checkpoint_of(const Model& model) {
  if (!lower_case(model.source).ends_with(".json") && !is_file(model.source)) {
    return model.source;
  }
  return (std::filesystem::path(".") / model.source).parent_path().string();
}

EngineCommand engine_command(const EngineLaunch& launch) {
  switch (launch.setup.profile->library) {
    case Library::sglang:
      return Speller(launch).sglang();
    case Library::trtllm:
      return Speller(launch).trtllm();
    default:
      return Speller(launch).vllm();
  }
}

bool runs_replicas_itself(const ServingSetup& setup) {
  const Library engine = setup.profile->library;
  // vLLM would spread the experts over its replicas, and neither engine's own balancer knows
  // caches.
  return setup.attention_ranks() == 1 && setup.settings.router != Router::cache_aware &&
         (engine == Library::sglang || (engine == Library::vllm && setup.model.experts() == 0));
}

GpuList in_rank_order(const ServingSetup& setup, const GpuList& gpus) {
  if (setup.profile->library != Library::vllm || setup.attention_ranks() == 1) {
    return gpus;
  }
  // vLLM gives each data-parallel rank a whole pipeline of consecutive GPUs.
  GpuList ordered;
  for (int first = 0; first < setup.tp; first += setup.head_ranks()) {
    for (int stage = 0; stage < setup.pp; ++stage) {
      const auto from = gpus.begin() + first + std::ptrdiff_t{stage} * setup.tp;
      ordered.insert(ordered.end(), from, from + setup.head_ranks());
    }
  }
  return ordered;
}

}  // namespace fabricast
