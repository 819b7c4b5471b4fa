#include <fmt/core.h>

#include "base/files.hpp"
#include "scenarios/workloads/models/model_config.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

struct Shape {
  int layers = 4;
  int hidden = 512;
  int heads = 8;
  int intermediate = 1024;
  int vocab = 1000;
};

std::string config_text(const std::string& type, const Shape& shape, const std::string& more) {
  return fmt::format(R"({{"model_type": "{}", "num_hidden_layers": {}, "hidden_size": {},
      "num_attention_heads": {}, "intermediate_size": {}, "vocab_size": {}{}{}}})",
                     type, shape.layers, shape.hidden, shape.heads, shape.intermediate, shape.vocab,
                     more.empty() ? "" : ", ", more);
}

Model config(const std::string& type, const std::string& more = "", const Shape& shape = {}) {
  return read_model_config(config_text(type, shape, more), "test.json");
}

/// A field of `inspect`, with null as zero.
double fact(const Model& model, const char* key) {
  const Value value = describe(model).at(key);
  return value.is(Value::Kind::null) ? 0 : value.as_number();
}

double billions(const Model& model) { return count_parameters(model).total / 1e9; }

TEST_CASE("catalog models have their published sizes and types") {
  CHECK(count_parameters(load_model("llama-3.1-8b")).total == 8029995008);
  CHECK(count_parameters(load_model("DeepSeek_V3")).total == 671025397760);
  CHECK(count_parameters(load_model("gpt-oss-120b")).total == 116788838400);
  CHECK(count_parameters(load_model("glm-4.5-air")).total == 106851205120);
  CHECK(count_parameters(load_model("deepseek-v3")).active == within(0.02, 37e9));
  CHECK(count_parameters(load_model("gpt-oss-120b")).active == within(0.02, 5.1e9));
  CHECK(load_model("kimi-k2.5").weights == DataType::int4);
  CHECK(load_model("kimi-k2.5").stored.attention == DataType::bf16);
  CHECK(load_model("Qwen/Qwen3-32B").id == "qwen3-32b");
}

TEST_CASE("configs of the usual families come to the sizes in their names") {
  CHECK(billions(config("mistral", R"("num_key_value_heads": 8)", {32, 4096, 32, 14336, 32000})) ==
        within(0.01, 7.24));
  CHECK(billions(config("gemma2", R"("num_key_value_heads": 8)", {42, 3584, 16, 14336, 256000})) ==
        within(0.01, 9.24));
  CHECK(billions(config("phi3", R"("num_key_value_heads": 10)", {40, 5120, 40, 17920, 100352})) ==
        within(0.01, 14.7));
  CHECK(billions(config("phi", "", {32, 2560, 32, 10240, 51200})) == within(0.01, 2.78));
  CHECK(billions(config("qwen2_moe", R"("num_experts": 60, "num_experts_per_tok": 4,
      "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632)",
                        {24, 2048, 16, 5632, 151936})) == within(0.01, 14.3));
  CHECK(billions(config("deepseek_v2", R"("n_routed_experts": 64, "n_shared_experts": 2,
      "num_experts_per_tok": 6, "moe_intermediate_size": 1408, "first_k_dense_replace": 1,
      "q_lora_rank": null, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
      "v_head_dim": 128)",
                        {27, 2048, 16, 10944, 102400})) == within(0.01, 15.7));
  CHECK(billions(config("llama4_text", R"("num_key_value_heads": 8, "num_local_experts": 128,
      "num_experts_per_tok": 1, "interleave_moe_layer_step": 2, "intermediate_size_mlp": 16384)",
                        {48, 5120, 40, 8192, 202048})) == within(0.01, 400));
}

TEST_CASE("a multimodal config gives its language model, with the family's defaults") {
  const Model model = read_model_config(R"({"model_type": "gemma3", "text_config": {
      "model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240,
      "num_hidden_layers": 34, "sliding_window": 1024}, "vision_config": {"hidden_size": 1152}})",
                                        "gemma.json");
  CHECK(billions(model) == within(0.01, 3.88));
  CHECK(model.tied_embeddings);
  CHECK(fact(model, "sliding_layers") == 29);
}

TEST_CASE("sliding windows follow each family's rule") {
  CHECK(fact(config("mistral", R"("sliding_window": 64)"), "sliding_layers") == 4);
  CHECK(fact(config("gemma2", R"("sliding_window": 64)"), "sliding_layers") == 2);
  CHECK(fact(config("qwen2", R"("sliding_window": 64, "max_window_layers": 1)"),
             "sliding_window") == 0);
  CHECK(fact(config("qwen2", R"("sliding_window": 64, "max_window_layers": 1,
      "use_sliding_window": true)"),
             "sliding_layers") == 3);
  CHECK(fact(config("phi3", R"("sliding_window": 64, "max_position_embeddings": 32)"),
             "sliding_layers") == 0);
  CHECK(fact(config("olmo3", R"("sliding_window": 64, "layer_types": ["sliding_attention",
      "full_attention", "full_attention", "full_attention"])"),
             "sliding_layers") == 1);
}

TEST_CASE("dense layers among expert layers") {
  const auto dense = [](const std::string& rule) {
    return fact(config("qwen3_moe", R"("num_experts": 8, "num_experts_per_tok": 2, )" + rule),
                "dense_layers");
  };
  CHECK(dense(R"("mlp_only_layers": [])") == 0);
  CHECK(dense(R"("decoder_sparse_step": 2, "mlp_only_layers": [0, 1])") == 3);
  CHECK(dense(R"("first_k_dense_replace": 1, "moe_layer_freq": 2)") == 3);
  CHECK(dense(R"("moe_layers": [1, 2, 3])") == 1);
  CHECK(dense(R"("mlp_layer_types": ["dense", "sparse", "sparse", "sparse"])") == 1);
}

Model quantised(const std::string& table) {
  return config("mixtral", fmt::format(R"("num_local_experts": 8, "num_experts_per_tok": 2,
      "quantization_config": {{{}}})",
                                       table));
}

TEST_CASE("each quantiser's dialect gives the weight type") {
  const auto group = [](const std::string& weights) {
    return quantised(R"("config_groups": {"group_0": {"weights": {)" + weights + "}}}").weights;
  };
  CHECK(quantised(R"("quant_method": "fp8")").weights == DataType::fp8);
  CHECK(quantised(R"("quant_method": "awq", "bits": 4)").weights == DataType::int4);
  CHECK(quantised(R"("quant_method": "gptq", "bits": 8)").weights == DataType::int8);
  CHECK(quantised(R"("quant_method": "bitsandbytes", "load_in_4bit": true)").weights ==
        DataType::int4);
  CHECK(quantised(R"("quant_method": "modelopt", "quant_algo": "NVFP4")").weights ==
        DataType::nvfp4);
  CHECK(quantised(R"("global_quant_config": {"weight": {"dtype": "fp4"}})").weights ==
        DataType::mxfp4);
  CHECK(group(R"("num_bits": 8, "type": "float")") == DataType::fp8);
  CHECK(group(R"("num_bits": 4, "type": "int")") == DataType::int4);
  CHECK(group(R"("num_bits": 4, "type": "float", "group_size": 16)") == DataType::nvfp4);
  CHECK_CONTAINS(error_of([] { return quantised(R"("quant_method": "gptq", "bits": 3)"); }),
                 "cannot model the quantisation 'gptq'");
}

TEST_CASE("a checkpoint that skips attention quantises only its experts") {
  const auto only_experts = [](const std::string& modules) {
    return quantised(R"("quant_method": "fp8", "ignore": [)" + modules + "]").stored.attention ==
           DataType::bf16;
  };
  CHECK(only_experts(R"("re:.*self_attn.*")"));
  CHECK(only_experts(R"("l.0.self_attn.o_proj", "l.1.self_attn.o_proj", "l.2.self_attn.o_proj")"));
  CHECK_FALSE(only_experts(R"("lm_head", "layers.0.self_attn*")"));
  CHECK_FALSE(only_experts(R"("vision_model.*.self_attn", "layers.*.self_attn.q_norm")"));
}

TEST_CASE("a dense checkpoint that skips attention quantises only its MLPs") {
  CHECK(config("llama",
               R"("quantization_config": {"quant_method": "fp8", "ignore": ["re:.*self_attn.*"]})")
            .stored.attention == DataType::bf16);
}

TEST_CASE("experts of a size but no number are refused, not taken for a dense model") {
  CHECK_CONTAINS(error_of([] { return config("llama", R"("moe_intermediate_size": 256)"); }),
                 "add num_experts");
}

TEST_CASE("architectures that cannot be modelled are refused by name") {
  CHECK_CONTAINS(error_of([] { return config("jamba"); }), "'jamba': its state-space");
  CHECK_CONTAINS(error_of([] { return config("minimax"); }), "lightning attention");
  CHECK_CONTAINS(error_of([] { return config("zamba", R"("time_step_limit": [0, Infinity])"); }),
                 "'zamba'");
  CHECK_CONTAINS(
      error_of([] { return config("new", R"("architectures": ["NewForCausalLM"], "odd": 1)"); }),
      "unknown architecture 'new, NewForCausalLM'");
  CHECK_CONTAINS(error_of([] { return config("new", R"("is_encoder_decoder": true)"); }),
                 "encoder-decoder");
  CHECK_CONTAINS(error_of([] { return config("llama", R"("layer_types": ["conv"])"); }), "'conv'");
}

TEST_CASE("the architecture's name counts too") {
  CHECK(config("minimax", R"("architectures": ["MiniMaxM2ForCausalLM"])").depth() == 4);
  CHECK_CONTAINS(
      error_of([] { return config("llama", R"("architectures": ["MambaForCausalLM"])"); }),
      "MambaForCausalLM");
}

TEST_CASE("a config may be pasted with a fence and a trailing comma") {
  const std::string text = config_text("llama", {}, R"("note": "a \", ] NaN", "limits": [NaN,],)");
  CHECK(read_model_config("Mine {1}:\n```json\n" + text + "\n```\n", "a.json").hidden == 512);
}

TEST_CASE("a broken config is refused with the key") {
  CHECK_CONTAINS(error_of([] { return config("llama", "", {.layers = 0}); }), "num_hidden_layers");
  CHECK_CONTAINS(error_of([] { return config("llama", "", {.heads = 7}); }), "add head_dim");
  CHECK_CONTAINS(error_of([] { return config("llama", R"("num_key_value_heads": 3)"); }),
                 "must divide");
  CHECK_CONTAINS(error_of([] {
                   return config("mixtral", R"("num_local_experts": 2, "num_experts_per_tok": 3)");
                 }),
                 "num_experts_per_tok");
  CHECK_CONTAINS(error_of([] { return read_model_config(R"({"model_type": "llama"})", "a.json"); }),
                 "'num_hidden_layers' is missing");
}

TEST_CASE("a model is found by id, file or folder") {
  const testing::TempFolder folder;
  const std::string file = folder.write("Tiny-1.5B/config.json", config_text("llama", {}, ""));
  CHECK(load_model(file).id == "Tiny-1.5B");
  folder.write("Tiny-1.5B/hf_quant_config.json", R"({"quantization": {"quant_algo": "FP8"}})");
  CHECK(load_model("Tiny-1.5B/", "model", folder.path("plan.toml")).weights == DataType::fp8);
  CHECK_CONTAINS(error_of([&] { return load_model(folder.path()); }), "holds no config.json");
  CHECK_CONTAINS(error_of([] { return load_model("gone/config.json"); }), "no file or folder");
  CHECK_CONTAINS(error_of([] { return load_model("qwen3-32"); }), "did you mean 'qwen3-32b'");
}

TEST_CASE("published configs agree with the catalog" *
          doctest::skip(!is_folder(testing::source_path("../shared/samples")))) {
  const std::string folder = testing::source_path("../shared/samples/model-configs/");
  int compared = 0;
  for (const Model& listed : catalog_models()) {
    std::string name = listed.source;
    const std::string path = folder + name.replace(name.find('/'), 1, "--") + ".json";
    if (is_file(path)) {
      INFO(path);
      const Model read = load_model(path);
      CHECK(count_parameters(read).total == count_parameters(listed).total);
      CHECK(fact(read, "kv_bytes_per_token") == fact(listed, "kv_bytes_per_token"));
      CHECK(fact(read, "state_bytes_per_sequence") == fact(listed, "state_bytes_per_sequence"));
      // This config leaves its type to a file beside it.
      CHECK((read.weights == listed.weights || listed.id == "nemotron-3-super"));
      CHECK((read.stored.attention == read.weights) == (listed.stored.attention == listed.weights));
      CHECK(fact(read, "sliding_layers") == fact(listed, "sliding_layers"));
      ++compared;
    }
  }
  CHECK(compared > 0);
}

}  // namespace
}  // namespace fabricast
