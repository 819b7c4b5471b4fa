#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/random_fabric.hpp"

namespace fabricast::testing {

TEST_CASE("one GPU's result does not depend on the fabric") {
  const auto tokens_per_second = [](const FabricSpec& spec, int gpu) {
    const Deployment alone{.model = load_model("llama-3.1-8b"),
                           .layout = {.tp = 1, .gpus = {gpu}},
                           .weights = DataType::int4};
    return Predictor(Fabric(spec)).predict(alone, {200, 20, 4}).output_tok_s;
  };
  RandomFabrics fabrics(6);
  for (int round = 0; round < 20; ++round) {
    FabricSpec spec = fabrics.next(8);
    spec.gpu = catalog_part<GpuPart>(spec.gpu.id);
    FabricSpec bare{.gpu = spec.gpu,
                    .gpu_count = 1,
                    .cpus = {{.name = "cpu0", .part = spec.cpus.front().part, .gpus = {0}}}};
    bare.gpu.pcie_p2p = !spec.gpu.pcie_p2p;
    bare.gpu.pcie_generation = 3;
    bare.gpu.nvlinks = 0;
    INFO(spec.gpu.id);
    CHECK(tokens_per_second(spec, spec.gpu_count - 1) == within(1e-9, tokens_per_second(bare, 0)));
  }
}

}  // namespace fabricast::testing
