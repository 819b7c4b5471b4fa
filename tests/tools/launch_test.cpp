#include "scenarios/studies/launch.hpp"

#include <cstdlib>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

namespace fabricast::testing {
namespace {

std::string launch_of(const std::string& flags, const std::vector<std::string>& more = {}) {
  const std::string line = "predict --input 100 --output 20 --concurrency 8 " + flags;
  const auto pieces = words(line);
  std::vector<std::string> arguments(pieces.begin(), pieces.end());
  arguments.insert(arguments.end(), more.begin(), more.end());
  return run_json(arguments).at("launch").as_text();
}

/// Runs the lines in a shell whose engines only print their GPUs, arguments and file of options.
std::string started_by(const std::string& launch) {
  const TempFolder folder;
  const std::string engine = R"sh(#!/bin/sh
out="[$CUDA_VISIBLE_DEVICES] $NCCL_P2P_LEVEL $(basename "$0")"
for word in "$@"; do
  [ "$last" = --config ] && word=$(cat "$word")
  out="$out $word" last=$word
done
printf '%s \n' "$out"
)sh";
  for (const char* name : {"vllm", "python", "trtllm-serve", "sudo"}) {
    folder.write(fmt::format("bin/{}", name), engine);
  }
  folder.write("launch.sh", launch);
  const std::string command =
      fmt::format(R"(cd {} && chmod +x bin/* && TMPDIR=. PATH="$PWD/bin:$PATH" sh launch.sh > out)",
                  shell_word(folder.path()));
  REQUIRE(std::system(command.c_str()) == 0);
  return read_text_file(folder.path("out"));
}

void check_launch(const std::string& flags, const std::vector<std::string>& expected) {
  const std::string started = started_by(launch_of(flags));
  for (const std::string& part : expected) {
    CHECK_CONTAINS(started, part);
  }
}

const std::string dense =
    "--fabric dual-switch-144 --model qwen3-32b --tp 2 --pp 2 --replicas 2 --kv fp8 "
    "--set switch.sw0.gpus=0,2,4,6 --set switch.sw1.gpus=1,3,5,7 --set collectives.p2p_level=sys "
    "--set serving.max_batch_tokens=4096 --set serving.max_sequences=32 "
    "--set serving.memory_fraction=0.8 --set serving.prefix_caching=false "
    "--set collectives.library=nccl --engine ";
const std::string experts =
    "--fabric hgx-b200 --model deepseek-v3 --ep 8 --set serving.attention_dp=true "
    "--set serving.all_to_all=true --set serving.draft_tokens=2 "
    "--set serving.max_batch_tokens=1000 --set serving.max_sequences=10 --engine ";
const std::string split =
    "--fabric hgx-h200 --model qwen3-30b-a3b --tp 2 --set serving.prefill_tp=1 --engine ";
const std::string context = "--fabric hgx-h200 --model qwen3-30b-a3b --set serving.dcp=2 --engine ";

TEST_CASE("launch starts vLLM as it was simulated") {
  check_launch(dense + "vllm",
               {"[0,2,4,6,1,3,5,7] SYS vllm serve Qwen/Qwen3-32B -tp 2 -pp 2 -dp 2 ",
                "--kv-cache-dtype fp8 ", "--gpu-memory-utilization 0.8 ",
                "--max-num-batched-tokens 4096 ", "--max-num-seqs 32 ", "--max-model-len 120 ",
                "--no-enable-prefix-caching", "--disable-custom-all-reduce"});
  check_launch(experts + "vllm",
               {"-tp 1 -dp 8 --enable-expert-parallel --all2all-backend deepep_low_latency",
                R"(--speculative-config {"method":"mtp","num_speculative_tokens":2} )"});
  check_launch(split + "vllm", {"[2]  vllm", "[0,1]  vllm", "NixlConnector", "--port 8001"});
  check_launch(context + "vllm", {"--decode-context-parallel-size 2 "});
  // Its -dp would spread the experts over the replicas.
  check_launch("--fabric hgx-h200 --model qwen3-30b-a3b --replicas 2 --set gpu.power_limit=500W",
               {"[0,1,2,3]  vllm", "[4,5,6,7]  vllm", "nvidia-smi -pl 500"});
}

TEST_CASE("launch starts SGLang as it was simulated") {
  check_launch(dense + "sglang",
               {"SYS python -m sglang.launch_server --model-path Qwen/Qwen3-32B ",
                "--tp-size 2 --pp-size 2 --dp-size 2 ", "--kv-cache-dtype fp8_e4m3 ",
                "--mem-fraction-static 0.8 ", "--chunked-prefill-size 4096 ",
                "--max-running-requests 32 ", "--context-length 120 ", "--disable-radix-cache",
                "--enforce-disable-flashinfer-allreduce-fusion"});
  check_launch(experts + "sglang",
               {"--tp-size 8 --ep-size 8 --dp-size 8 --enable-dp-attention",
                "--moe-a2a-backend deepep", "--chunked-prefill-size 8000 ",
                "--max-running-requests 80 ", "--speculative-algorithm EAGLE ",
                "-num-steps 2 --speculative-eagle-topk 1 --speculative-num-draft-tokens 3 "});
  check_launch(split + "sglang", {"--disaggregation-mode prefill", "--disaggregation-mode decode"});
  check_launch(context + "sglang", {"--dcp-size 2 "});
}

TEST_CASE("launch starts TensorRT-LLM as it was simulated") {
  check_launch(dense + "trtllm",
               {"[0,2,4,6] SYS trtllm-serve Qwen/Qwen3-32B --tp_size 2 --pp_size 2 ",
                "[1,3,5,7] SYS", "--max_num_tokens 4096 --max_batch_size 32 --max_seq_len 120 ",
                "enable_chunked_prefill: true", "cuda_graph_config: {max_batch_size: 32}",
                "{free_gpu_memory_fraction: 0.8, dtype: fp8, enable_block_reuse: false}",
                "allreduce_strategy: NCCL"});
  check_launch(experts + "trtllm",
               {"--tp_size 8 --ep_size 8 ", "enable_attention_dp: true",
                "speculative_config: {decoding_type: MTP, num_nextn_predict_layers: 2}"});
  check_launch(split + "trtllm", {"cache_transceiver_config"});
  check_launch(context + "trtllm", {"context_parallel_size: 2", "cp_config"});
}

TEST_CASE("launch has lines for each server, and notes what no flag gives") {
  const std::string cluster = "--fabric hgx-h100 --set cluster.nodes=2 --model qwen3-32b --tp 8 ";
  CHECK_CONTAINS(launch_of(cluster + "--replicas 2"), "# On servers 0-1:\n");
  const std::string pipeline = launch_of(cluster + "--pp 2 --weights int4");
  CHECK_CONTAINS(pipeline, R"(--nnodes 2 --node-rank 1 --master-addr "$SERVER0")");
  CHECK_CONTAINS(pipeline, "name a checkpoint of it in int4");
  CHECK_CONTAINS(launch_of("--fabric mi300x-8 --model qwen3-32b"), "HIP_VISIBLE_DEVICES=0,1,");
}

TEST_CASE("a model's path stays one word of the launch command") {
  const TempFolder folder;
  const std::string name = "it's $(echo a) `b`; c\necho d";
  const std::string config = folder.write(
      name + "/config.json", read_text_file(source_path("examples/models/config.json")));
  const std::string started =
      started_by(launch_of("--fabric hgx-h200 --weights int4 --model", {config}));
  CHECK(started.starts_with("[0,1,2,3,4,5,6,7]"));
  CHECK_CONTAINS(started, folder.path(name) + " -tp 8");
}

}  // namespace
}  // namespace fabricast::testing
