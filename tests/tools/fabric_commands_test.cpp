#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "tools/render/fabric_drawing.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast::testing {
namespace {

bool lists(const std::string& kind, const std::string& id) {
  const Value listed = run_json({"list", kind});
  return std::ranges::any_of(listed.at("results").items(),
                             [&](const Value& row) { return row.at("id").as_text() == id; });
}

std::string path_of(const Value& shown, int src, int dst) {
  for (const Value& pair : shown.at("pairs").items()) {
    if (pair.at("src").as_number() == src && pair.at("dst").as_number() == dst) {
      return pair.at("path").as_text();
    }
  }
  return "not listed";
}

void check_against_answers(const Value& shown, const Value& answers) {
  CHECK(shown.at("gpus").as_number() == answers.at("gpu_count").as_number());
  CHECK(to_json(shown.at("switch_groups")) == to_json(answers.at("gpus_sharing_switch")));
  const Value* usable = answers.find("usable_gpu_to_gpu_nvlinks");
  const Value& links = usable != nullptr ? *usable : answers.at("nvlinks_per_gpu");
  if (links.is(Value::Kind::list)) {
    CHECK(to_json(shown.at("nvlinks")) == to_json(links));
  } else if (links.is(Value::Kind::number)) {
    CHECK(shown.at("nvlinks").items().back().as_number() == links.as_number());
  }
}

}  // namespace

TEST_CASE("list names what is built in") {
  CHECK(lists("gpus", "rtx-pro-6000-server"));
  CHECK(lists("CPUs", "grace"));
  CHECK(lists("switches", "scorpio-x-320"));
  CHECK(lists("fabrics", "gb200-nvl72"));
  CHECK(lists("models", "qwen3-32b"));
  CHECK(lists("scenarios", "astera"));
  CHECK_FALSE(lists("cpus", "h100-sxm"));
  CHECK_CONTAINS(run_cli({"list"}).out, "Broadcom PEX89144");
  CHECK_CONTAINS(run_cli({"list", "fabric"}).err, "did you mean 'fabrics'");
}

TEST_CASE("show gives the wiring, every pair and the origin of each figure") {
  const Value shown = run_json({"show", "nvlink-pairs", "--set", "pcie.p2p=false"});
  CHECK(shown.at("gpus").as_number() == 8);
  CHECK(shown.at("sockets").as_number() == 2);
  CHECK(shown.at("switch_groups").items().at(1).as_gpu_list() == GpuList{4, 5, 6, 7});
  CHECK(shown.at("nvlinks").items().at(7).as_number() == 12);
  const std::vector<Value>& pairs = shown.at("pairs").items();
  CHECK(pairs.size() == 56);
  CHECK(pairs[0].at("transport").as_text() == "p2p");
  CHECK(pairs[1].at("transport").as_text() == "host");
  CHECK(pairs[0].at("bandwidth_gb_s").as_number() > shown.at("bisection_gb_s").as_number());
  CHECK(pairs[0].at("latency_us").as_number() < pairs[1].at("latency_us").as_number());

  const std::string text =
      run_cli({"show", "nvlink-pairs", "--set", "calibration.parameters.port_latency=0.25"}).out;
  for (const char* part :
       {"└─ sw0", "GPU0  X     NV12  PIX   PIX   SYS", "Bisection bandwidth", "pex89144, sourced",
        "epyc-turin, assumed: most_sockets", "calibrated: port_latency 0.25 us"}) {
    CHECK_CONTAINS(text, part);
  }
}

TEST_CASE("show warns that a high-radix switch extrapolates") {
  CHECK_CONTAINS(run_cli({"show", "single-hop-320"}).err, "extrapolate");
  CHECK(run_cli({"show", "dual-switch-144"}).err.empty());
}

TEST_CASE("show stays short for a large cluster, and lists the pairs asked for") {
  std::vector<std::string> command{"show", "hgx-h100", "--set", "cluster.nodes=64"};
  CHECK(std::ranges::count(run_cli(command).out, '\n') < 100);
  const Value sampled = run_json(command);
  CHECK(sampled.at("gpus").as_number() == 512);
  CHECK_FALSE(sampled.at("all_pairs").as_bool());
  CHECK(path_of(sampled, 0, 511) == "NET");
  command.insert(command.end(), {"--gpus", "300,301"});
  CHECK(path_of(run_json(command), 301, 300) == "NVL");
  command.back() = "512";
  CHECK(run_cli(command).status == 2);
}

TEST_CASE("drawings show every GPU, and escape names") {
  for (const std::string& name : preset_names()) {
    const std::string odd_name = "name=<b> & \"c\"";
    const std::string svg = run_cli({"show", name, "--format", "svg", "--set", odd_name}).out;
    CHECK_CONTAINS(svg, ">gpu3</text>");
    CHECK_CONTAINS(svg, "&lt;b&gt; &amp; &quot;c&quot;");
    CHECK(svg.find(" id=") == std::string::npos);
    CHECK_CONTAINS(run_cli({"show", name, "--format", "dot", "--set", odd_name}).out,
                   R"(label="<b> & \"c\")");
  }
  CHECK_CONTAINS(run_cli({"show", "dual-switch-144", "--format", "dot"}).out, R"("cpu1" -- "sw1")");
}

TEST_CASE("a drawing marks a resource that it knows, in any server") {
  const Fabric fabric(load_fabric_spec({"dual-switch-144", {"cluster.nodes=2"}}));
  const auto at = [&](const std::string& name) {
    const auto found = std::ranges::find(fabric.resources(), name, &Resource::name);
    return fabric.bottleneck_at(static_cast<ResourceId>(found - fabric.resources().begin()));
  };
  CHECK_CONTAINS(fabric_svg(fabric, at("node1/gpu8->sw0")),
                 R"(stroke="#d62728" stroke-width="5.0"><title>gpu0 - sw0)");
  CHECK_CONTAINS(fabric_svg(fabric, at("node0/cpu1 memory")),
                 R"(stroke="#d62728" stroke-width="4")");
  CHECK_CONTAINS(fabric_svg(fabric, {Bottleneck::Kind::channels, {"gpu9", NodeKind::gpu, 1}}),
                 "Bottleneck: gpu9 channels");
  CHECK(fabric_svg(fabric, {Bottleneck::Kind::latency}) == fabric_svg(fabric));
}

TEST_CASE("import writes a fabric with its guesses, and loses nothing when it cannot") {
  const TempFolder folder;
  const std::string table = source_path("examples/smi-topo.txt");
  const std::string target = folder.write("server.toml", "kept");
  const CliResult unnamed = run_cli({"import", table, "-o", target});
  CHECK(unnamed.status == 2);
  CHECK_CONTAINS(unnamed.err, "--gpu");
  CHECK_CONTAINS(run_cli({"import", folder.write("notes.txt", "hello"), "-o", target}).err,
                 "expected the output of 'nvidia-smi topo -m'");
  CHECK_CONTAINS(run_cli({"import", target, "-o", target}).err, "would overwrite the input");
  CHECK(read_text_file(target) == "kept");

  CHECK(run_cli({"import", table, "-o", target, "--gpu", "l40s"}).status == 0);
  CHECK_CONTAINS(read_text_file(target), "# Guess: Each NUMA node is taken for a socket");
  CHECK_CONTAINS(read_text_file(target), "# Warning: the CPU is unknown");
  CHECK(path_of(run_json({"show", target}), 3, 4) == "SYS");
}

TEST_CASE("real topology dumps import with the expected answers" *
          doctest::skip(!is_folder(source_path("../shared/samples")))) {
  const TempFolder folder;
  const std::string samples = source_path("../shared/samples/");
  const Value all = parse_json(read_text_file(samples + "expected.json"), "expected.json");
  for (const auto& [file, sample] : all.entries()) {
    if (file.find("-topo/") == std::string::npos) {
      continue;
    }
    const Value& answers = sample.at("expected");
    const CliResult result =
        run_cli({"import", samples + file, "-o", folder.path("f.toml"), "--gpu", "h100-sxm"});
    INFO(result.err);
    CHECK(result.status == (answers.find("should_refuse") != nullptr ? 2 : 0));
    if (result.status == 0) {
      check_against_answers(run_json({"show", folder.path("f.toml")}), answers);
    }
  }
}

}  // namespace fabricast::testing
