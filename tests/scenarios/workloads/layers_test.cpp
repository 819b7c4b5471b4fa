#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "scenarios/workloads/models/model_config.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

/// Four layers, 512 wide, with eight heads of 64, under a name that no family has.
Model novel(const std::string& keys) {
  return read_model_config(
      fmt::format(R"({{"model_type": "novel", "num_hidden_layers": 4, "hidden_size": 512,
      "num_attention_heads": 8, "intermediate_size": 1024, "vocab_size": 1000, {}}})",
                  keys),
      "novel.json");
}

std::string kinds_of(const Model& model) { return describe(model).at("layer_kinds").as_text(); }
double fact(const Model& model, const std::string& key) {
  return describe(model).at(key).as_number();
}

const std::string deltanet =
    R"("full_attention_interval": 4, "linear_num_key_heads": 2, "linear_num_value_heads": 4,
    "linear_key_head_dim": 32, "linear_value_head_dim": 16)";
const std::string latent =
    R"("kv_lora_rank": 96, "q_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 32, "v_head_dim": 32)";
const std::string indexer = R"("index_n_heads": 4, "index_head_dim": 128, "index_topk": 256)";

TEST_CASE("recurrent layers are recognised by their keys, and keep a state in place of a cache") {
  const Model gated = novel(deltanet);
  CHECK(kinds_of(gated) == "3 x gated deltanet; 1 x attention; 4 x mlp");
  CHECK(fact(gated, "kv_bytes_per_token") == 2 * 8 * 64 * 2);
  CHECK(fact(gated, "state_bytes_per_sequence") == 3 * 2 * (4 * 32 * 16 + 3 * (128 + 64)));

  const Model kda =
      novel(latent +
            R"(, "linear_attn_config": {"kda_layers": [1, 2, 4], "num_heads": 4, "head_dim": 16})");
  CHECK(kda.kinds[kda.layers[2].mixer]->name == "latent attention");
  CHECK(fact(kda, "state_bytes_per_sequence") == 3 * (4 * 4 * 16 * 16 + 2 * 9 * 4 * 16));

  const std::string mamba =
      R"("mamba_num_heads": 8, "mamba_head_dim": 16, "ssm_state_size": 32, "n_groups": 2)";
  const Model single = novel(mamba + R"(, "hybrid_override_pattern": "M-*M")");
  CHECK(kinds_of(single) == "2 x mamba-2; 1 x attention; 1 x mlp");
  CHECK(single.shards({.tp = 2}).front().norm_reduction == Bytes());
  CHECK(single.shards({.tp = 4}).front().norm_reduction > Bytes());
  CHECK(kinds_of(novel(mamba + R"(, "attn_layer_indices": [3])")) ==
        "3 x mamba-2; 1 x attention; 4 x mlp");
  CHECK_CONTAINS(error_of([&] { return novel(mamba + R"(, "hybrid_override_pattern": "M-XM")"); }),
                 "layer 3");
}

TEST_CASE("windows may have heads of their own, and layers may share a cache") {
  const Model mixed =
      novel(R"("sliding_window": 10, "hybrid_layer_pattern": [0, 1, 1, 1], "num_key_value_heads": 2,
      "swa_num_key_value_heads": 4, "head_dim": 48, "v_head_dim": 32)");
  CHECK(fact(mixed, "kv_bytes_per_token") == 2 * 80 * 2);
  CHECK(fact(mixed, "state_bytes_per_sequence") == 3 * 10 * 4 * 80 * 2);
  CHECK(fact(novel(R"("num_kv_shared_layers": 3)"), "kv_bytes_per_token") == 2 * 8 * 64 * 2);
}

TEST_CASE("an indexer has a cache of its own, and no GPU has less of it under tensor parallelism") {
  const Model sparse =
      novel(latent + ", " + indexer + R"(, "indexer_types": ["full", "shared", "shared", "full"])");
  CHECK(fact(sparse, "kv_bytes_per_token") == 4 * 128 * 2);
  CHECK(fact(sparse, "indexer_bytes_per_token") == 2 * 132);
  CHECK(sparse.shards({.tp = 8})[1].cache.per_token == sparse.shards()[1].cache.per_token);

  const Model compressed =
      novel(indexer + R"(, "compress_ratios": [0, 4, 128, 4, 0], "head_dim": 512, "q_lora_rank": 64,
      "o_groups": 2, "o_lora_rank": 32, "sliding_window": 128)");
  CHECK(fact(compressed, "kv_bytes_per_token") == 1024 / 2 + 1024 / 128);
  CHECK(fact(compressed, "indexer_bytes_per_token") == 66);
}

TEST_CASE("latent experts work at their own width") {
  const std::string experts =
      R"("num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 100)";
  const double saved = fact(novel(experts), "parameters") -
                       fact(novel(experts + R"(, "moe_latent_size": 128)"), "parameters");
  CHECK(saved == 4 * (16 * 3 * 100 * (512 - 128) - 2 * 512 * 128));
}

TEST_CASE(
    "keys that nothing accounts for refuse an unknown model, and only warn beside a known kind") {
  const std::string refusal = error_of([] { return novel(R"("wave_heads": 4, "wave_width": 9)"); });
  CHECK_CONTAINS(refusal, "unknown architecture 'novel'");
  CHECK_CONTAINS(refusal, "the keys 'wave_heads', 'wave_width'");
  CHECK_CONTAINS(error_of([] {
                   return novel(R"("num_experts": 2, "num_experts_per_tok": 1, "ssm_width": 4)");
                 }),
                 "'ssm_width'");
  CHECK_CONTAINS(novel(deltanet + R"(, "wave_heads": 4)").warnings.messages().front(),
                 "'wave_heads'");
  CHECK_CONTAINS(novel(R"("rope_theta": 10000)").warnings.messages().front(),
                 "read by its keys as 4 x attention; 4 x mlp");
}

TEST_CASE("a checkpoint says which matrices are quantised, its KV cache's type and its blocks") {
  const Model model = novel(
      R"("num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 384, "n_shared_experts": 1,
      "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128], "ignore": ["re:.*shared_experts.*"],
      "kv_cache_scheme": {"num_bits": 8, "type": "float"}})");
  const WeightTypes types = model.weight_types(model.weights);
  CHECK(types.attention == DataType::fp8);
  CHECK(types.shared_experts == DataType::bf16);
  CHECK(Deployment{.model = model}.kv_type() == DataType::fp8);
  CHECK(keeps_blocks_whole(model, {.tp = 2, .ep = 2, .weights = types}));
  CHECK_FALSE(keeps_blocks_whole(model, {.tp = 2, .expert_tp = 2, .weights = types}));
  CHECK(model.weight_types(DataType::nvfp4).attention == DataType::bf16);
  CHECK(load_model("deepseek-v4-pro").weight_types(DataType::mxfp4).attention == DataType::fp8);
}

TEST_CASE("a long context slows decoding less where layers are recurrent, sparse or compressed") {
  const Predictor predictor(Fabric(load_fabric_spec({"hgx-b200"})));
  const auto growth = [&](const std::string& id) {
    const Deployment deployment{.model = load_model(id), .weights = DataType::nvfp4};
    const auto tpot = [&](int input) {
      const Prediction run = predictor.predict(deployment, {input, 2000, 8});
      return run.tpot;
    };
    return tpot(30'000) / tpot(1000);
  };
  CHECK(growth("qwen3.5-27b") < growth("qwen3-32b"));
  CHECK(growth("deepseek-v4-pro") < growth("deepseek-v3"));

  const Prediction run = predictor.predict({.model = load_model("qwen3.5-27b")}, {1000, 100, 8});
  REQUIRE(run.layer_kinds.size() == 3);
  double kernels = 0;
  for (const LayerKindUse& kind : run.layer_kinds) {
    kernels += kind.time_share;
  }
  CHECK(kernels > 0.9 * (run.shares.gemm + run.shares.attention));
  CHECK(kernels < 1 - run.communication_share);
}

TEST_CASE("published configs match their worked figures, and leave no key over" *
          doctest::skip(!is_folder(testing::source_path("../shared/samples")))) {
  const std::string folder = testing::source_path("../shared/samples/model-configs/");
  const Value expected = parse_json(read_text_file(folder + "expected.json"), "expected.json");
  for (const std::string& path : files_in(folder)) {
    if (file_stem(path) == "expected") {
      continue;
    }
    INFO(path);
    const Model model = load_model(path);
    CHECK(model.warnings.messages().empty());
    if (const Value* worked = expected.at("models").find(file_stem(path) + ".json")) {
      CHECK(fact(model, "parameters") == within(0.003, worked->at("derived_total").as_number()));
      CHECK(fact(model, "active_parameters") ==
            within(0.005, worked->at("derived_active").as_number()));
      CHECK(fact(model, "kv_bytes_per_token") == worked->at("kv_bytes_per_token_bf16").as_number());
      CHECK(fact(model, "indexer_bytes_per_token") ==
            worked->at("indexer_bytes_per_token").as_number());
    }
  }
}

}  // namespace
}  // namespace fabricast
