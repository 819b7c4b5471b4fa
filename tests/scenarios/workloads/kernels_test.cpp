#include "scenarios/workloads/kernels/kernel_model.hpp"
#include "tests/support/checks.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

using testing::within;

KernelModel kernels_of(const std::string& gpu) {
  return {catalog_part<GpuPart>(gpu), Parameters::catalog()};
}

Gemm square(double tokens, DataType type = DataType::bf16) { return {tokens, 16384, 16384, type}; }

TEST_CASE("every catalog GPU multiplies below its datasheet, but not far below") {
  for (const std::string& id : catalog_ids<GpuPart>()) {
    CAPTURE(id);
    const auto gpu = catalog_part<GpuPart>(id);
    const KernelModel kernels = kernels_of(id);
    const double bandwidth =
        bytes(2.0 * 16384 * 16384) / kernels.gemm(square(1)) / gpu.memory_bandwidth;
    const double compute =
        flops(2.0 * 8192 * 16384 * 16384) / kernels.gemm(square(8192)) / gpu.bf16;
    CHECK(bandwidth > 0.6);
    CHECK(bandwidth < 1);
    CHECK(compute > 0.35);
    CHECK(compute < 1);
  }
}

TEST_CASE("kernel times grow with their tokens, for every type") {
  const KernelModel kernels = kernels_of("l40s");
  for (const std::string_view name : data_type_names.names) {
    CAPTURE(name);
    const DataType type = data_type_names.parse(name, "");
    const ExpertLayer layer{4096, 1536, 128, 8, 2, 4, type, 0.8};
    for (int tokens = 1; tokens < 20000; tokens *= 3) {
      CHECK(kernels.gemm(square(3 * tokens, type)) > kernels.gemm(square(tokens, type)));
      CHECK(kernels.experts(layer, 3 * tokens) > kernels.experts(layer, tokens));
    }
  }
}

TEST_CASE("weights that a GPU cannot multiply save memory traffic, and no arithmetic") {
  const auto a100 = catalog_part<GpuPart>("a100-sxm-80gb");
  CHECK(arithmetic_for(a100, DataType::fp8) == DataType::bf16);
  CHECK(arithmetic_for(a100, DataType::int8) == DataType::int8);
  CHECK(arithmetic_for(catalog_part<GpuPart>("h100-sxm"), DataType::nvfp4) == DataType::bf16);
  CHECK(arithmetic_for(catalog_part<GpuPart>("b200"), DataType::nvfp4) == DataType::nvfp4);
  CHECK(arithmetic_for(catalog_part<GpuPart>("b200"), DataType::int4) == DataType::bf16);

  const KernelModel kernels = kernels_of("a100-sxm-80gb");
  CHECK(kernels.gemm(square(1, DataType::fp8)) < kernels.gemm(square(1)) * 0.6);
  CHECK(kernels.gemm(square(1, DataType::int4)) < kernels.gemm(square(1)) * 0.4);
  CHECK(kernels.gemm(square(8192, DataType::fp8)) > kernels.gemm(square(8192)));
  CHECK(kernels.gemm(square(8192, DataType::int8)) < kernels.gemm(square(8192)) * 0.7);
  CHECK(kernels.quantise_input(square(8192, DataType::fp8)) == Duration());
  CHECK(kernels.quantise_input(square(8192, DataType::int8)) > Duration());
}

TEST_CASE("a lower power limit slows arithmetic, and not the reading of weights") {
  auto gpu = catalog_part<GpuPart>("h100-sxm");
  gpu.power = gpu.power / 2;
  const KernelModel limited(gpu, Parameters::catalog());
  const KernelModel stock = kernels_of("h100-sxm");
  CHECK(limited.gemm(square(8192)) > stock.gemm(square(8192)) * 1.2);
  CHECK(limited.gemm(square(1)) / stock.gemm(square(1)) == within(0.01, 1));
}

TEST_CASE("one token reads only its own experts, and uneven routing slows the busiest rank") {
  const KernelModel kernels = kernels_of("h100-sxm");
  ExpertLayer layer{.hidden = 7168, .intermediate = 2048, .experts = 256, .experts_per_token = 8};
  CHECK(kernels.experts(layer, 1) < kernels.experts(layer, 256) / 16);

  const Duration whole = kernels.experts(layer, 65536);
  layer.ep = 8;
  const Duration even = kernels.experts(layer, 65536);
  layer.skew = 1;
  CHECK(even < whole / 6);
  CHECK(kernels.experts(layer, 65536) > even * 1.1);
}

TEST_CASE("decode attention follows the cache's bytes, and prefill the square of the prompt") {
  const KernelModel kernels = kernels_of("rtx-pro-6000-server");
  const AttentionHeads heads{.heads = 64, .kv_heads = 8, .head_dim = 128};
  const AttentionHeads narrow{.heads = 64, .kv_heads = 8, .head_dim = 128, .kv = DataType::fp8};
  CHECK(kernels.decode_attention(heads, 64, 1e6) / kernels.decode_attention(narrow, 64, 1e6) ==
        within(0.1, 2));
  const auto prefill = [&](double n) {
    return kernels.prefill_attention(heads, n, n * (n + 1) / 2);
  };
  CHECK(prefill(65536) / prefill(32768) == within(0.05, 4));
}

}  // namespace
}  // namespace fabricast
