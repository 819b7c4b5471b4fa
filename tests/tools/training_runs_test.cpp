#include <fmt/core.h>

#include "base/files.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "topologies/catalog/parameters.hpp"

namespace fabricast {
namespace {

using testing::run_cli;
using testing::run_json;
using testing::TempFolder;
using testing::within;

const std::string header = "fabric,model,strategy,batch_tokens,sequence,gpus,set,tok_s\n";

std::vector<std::string> train_on(const std::string& fabric, int batch) {
  return {"train", "--fabric", fabric, "--model",        "llama-3.1-8b",        "--strategy",
          "fsdp",  "--gpus",   "0-3",  "--batch-tokens", std::to_string(batch), "--sequence",
          "2048"};
}

/// A row on which the simulator is too fast by `factor`.
std::string row_off_by(double factor, const std::string& fabric, int batch,
                       const std::string& set = "") {
  std::vector<std::string> command = train_on(fabric, batch);
  if (!set.empty()) {
    command.insert(command.end(), {"--set", set});
  }
  return fmt::format("{},llama-3.1-8b,fsdp,{},2048,0-3,{},{}\n", fabric, batch, set,
                     run_json(command).at("tok_s").as_number() / factor);
}

double finding(const Value& result, const std::string& name, const std::string& field = "value") {
  for (const Value& item : result.at("findings").items()) {
    if (item.at("name").as_text() == name) {
      return item.at(field).as_number();
    }
  }
  throw std::runtime_error("no finding is called " + name);
}

TEST_CASE("train explains a step whose parts add up, and writes its trace") {
  const TempFolder folder;
  std::vector<std::string> command = train_on("hgx-h100", 32768);
  command.insert(command.end(), {"--pp", "2", "--explain", "--trace", folder.path("step.json")});
  const Value step = run_json(command);
  const auto sum_of = [&](std::initializer_list<const char*> fields) {
    double sum = 0;
    for (const char* field : fields) {
      sum += step.at(field).as_number();
    }
    return sum;
  };
  CHECK(sum_of({"forward_ms", "recompute_ms", "backward_ms", "optimiser_ms", "host_wait_ms",
                "bubble_ms", "exposed_communication_ms"}) == within(1e-6, sum_of({"step_ms"})));
  CHECK(sum_of({"weights_gb", "gradients_gb", "optimiser_gb", "activations_gb", "buffers_gb"}) ==
        within(1e-6, sum_of({"memory_gb"})));
  CHECK(step.at("tok_s_low").as_number() < step.at("tok_s").as_number());
  CHECK(step.at("tok_s_high").as_number() > step.at("tok_s").as_number());
  CHECK_CONTAINS(read_text_file(folder.path("step.json")), "stage 1 kernels");
}

TEST_CASE("validate scores training runs, and the ratios of one job on two fabrics") {
  const TempFolder folder;
  const std::string rows = header + row_off_by(1.1, "hgx-h100", 8192) +
                           row_off_by(1, "hgx-h100", 8192, "nvlink.kind=none") +
                           row_off_by(1.2, "hgx-h100", 16384);
  folder.write("training.csv", rows);
  const Value result = run_json({"validate", folder.path()});
  CHECK(finding(result, "score") == within(1e-4, 0.1));
  CHECK(finding(result, "median_bias") == within(1e-4, 0.1));
  CHECK(finding(result, "ratio_worst_error") == within(1e-4, 0.1));

  folder.write("training.csv", rows + "hgx-h100,llama-3.1-405b,ddp,8192,2048,,,100\n");
  CHECK(run_json({"validate", folder.path()}).at("results").items()[0].at("refused").as_number() ==
        1);
  folder.write("training.csv", rows + "hgx-h100,llama-3.1-8b,zero9,8192,2048,,,100\n");
  CHECK_CONTAINS(run_cli({"validate", folder.path()}).err, "training.csv:5");
}

TEST_CASE("a fit of training runs moves only the training parameters") {
  const TempFolder folder;
  std::string rows = header;
  for (const char* fabric : {"hgx-h100", "hgx-a100"}) {
    rows += row_off_by(1.25, fabric, 16384) + row_off_by(1.25, fabric, 32768);
  }
  folder.write("training.csv", rows);
  const Value fit =
      run_json({"fit", folder.path(), "--warm", "--rounds", "3", "--output", folder.path("out")});
  CHECK(finding(fit, "score") < 0.1);
  CHECK(finding(fit, "score") < finding(fit, "score", "left_out_value"));
  CHECK_CONTAINS(read_text_file(folder.path("out/training.toml")), "sustained_compute.hopper");
  for (const Value& parameter : fit.at("parameters").items()) {
    CHECK(definition_of(parameter.at("name").as_text()).group == "training");
  }
}

}  // namespace
}  // namespace fabricast
