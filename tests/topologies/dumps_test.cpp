#include <fmt/core.h>

#include "base/files.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/topologies/imported.hpp"

namespace fabricast::testing {
namespace {

using Groups = std::vector<GpuList>;

/// A file of examples/dumps, with every `from` changed to `to`.
std::string example(const std::string& name, const std::string& from = "",
                    const std::string& to = "") {
  std::string text = read_text_file(source_path("examples/dumps/" + name));
  if (!from.empty()) {
    REQUIRE(contains(text, from));
    replace_all(text, from, to);
  }
  return text;
}

Imported from_dump(const std::string& text, const PartChoices& choices = {}) {
  return imported(read_dump(detect_dump(text).value(), text, "dump"), choices);
}

std::string refusal_of(const std::string& text, const PartChoices& choices = {}) {
  return error_of([&] { return from_dump(text, choices); });
}

}  // namespace

TEST_CASE("lspci's tree gives the GPUs by bus id, their switches and the sockets") {
  std::string text = example("lspci-tv.txt");
  SUBCASE("as printed") {}
  SUBCASE("as grep colours it") {
    replace_all(text, "NVIDIA", "\x1b[01;31m\x1b[KNVIDIA\x1b[m\x1b[K");
  }
  SUBCASE("with its indentation lost") {
    while (contains(text, "  ")) {
      replace_all(text, "  ", " ");
    }
  }
  CHECK(detect_dump(text) == DumpKind::lspci_tree);
  const Imported machine = from_dump(text);
  CHECK(machine.spec().gpu.id == "l40s");
  CHECK(machine.spec().gpu_count == 4);
  CHECK(machine.summary.switch_groups == Groups{{0, 1}, {2, 3}});
  CHECK(machine.path(1, 2) == PathClass::sys);
  CHECK_CONTAINS(machine.guesses, "epyc-genoa");
  CHECK(machine.warnings.empty());
}

TEST_CASE("many root buses are one socket if the host's own devices say so") {
  CHECK(from_dump(example("lspci-tv.txt", "-19.0", "-18.1")).spec().cpus.size() == 1);
}

TEST_CASE("an idle GPU's slow link is no fault, but a narrow one, a slow uplink and ACS are") {
  const Imported idle = from_dump(example("lspci-vv.txt"));
  CHECK(idle.summary.switch_groups == Groups{{0, 1}});
  CHECK(idle.summary.pairs.front().route.bandwidth > gb_per_s(20));
  CHECK(idle.warnings.empty());

  const Imported narrow = from_dump(
      example("lspci-vv.txt", " 5GT/s (downgraded), Width x16", " 16GT/s, Width x8 (downgraded)"));
  CHECK_CONTAINS(narrow.warnings, "link of GPU 1 is x8, where its siblings are x16");
  CHECK(narrow.summary.pairs.front().route.bandwidth <
        0.6 * idle.summary.pairs.front().route.bandwidth);
  CHECK_CONTAINS(
      from_dump(example("lspci-vv.txt", "LnkSta:\tSpeed 32GT/s", "LnkSta:\tSpeed 8GT/s")).warnings,
      "trained down to Gen3");
  CHECK_CONTAINS(
      from_dump(example("lspci-vv.txt", "#32, Speed 32GT/s", "#32, Speed 8GT/s")).warnings,
      "link of GPU 1 is Gen3, where its siblings are Gen4");
  CHECK(from_dump(example("lspci-vv.txt", "ReqRedir-", "ReqRedir+")).spec().pcie.acs);
}

TEST_CASE("what lspci did not show is said") {
  const std::string gpus =
      "00:05.0 3D controller: NVIDIA Corporation Device 26b9\n\tCapabilities: <access denied>\n"
      "00:06.0 3D controller: NVIDIA Corporation Device 26b9\n";
  const std::string warnings = from_dump(gpus).warnings;
  for (const char* sign : {"no bridge is shown", "with sudo", "virtual machine"}) {
    CHECK_CONTAINS(warnings, sign);
  }
  CHECK_CONTAINS(refusal_of(example("lspci-tv.txt", "NVIDIA", "Other")),
                 "no PCI device here is a GPU");
}

TEST_CASE("mixed GPUs are refused until one is chosen, and then named") {
  const std::string text =
      example("lspci-vv.txt", "04:00.0 3D controller: NVIDIA Corporation AD102GL [L40S]",
              "04:00.0 3D controller: NVIDIA Corporation GA102GL [A40]");
  CHECK_CONTAINS(refusal_of(text), "mixes a40 (GPU 1) and l40s (GPU 0)");
  CHECK_CONTAINS(from_dump(text, {"l40s"}).warnings, "The slower, smaller card sets the pace");
}

TEST_CASE("hwloc's XML gives the parts, the tree, the sockets and the NVLinks") {
  const Imported machine = from_dump(example("hwloc.xml"));
  CHECK(machine.spec().gpu.id == "rtx-a6000");
  CHECK_CONTAINS(machine.guesses, "xeon-icelake");
  CHECK(machine.summary.switch_groups == Groups{{0, 1}});
  CHECK(machine.path(0, 1) == PathClass::nvl);
  CHECK(machine.path(0, 2) == PathClass::sys);
  CHECK(machine.warnings.empty());

  CHECK_CONTAINS(from_dump(example("hwloc.xml", "100000 100000", "75000 75000")).warnings,
                 "3 of the card's 4 NVLinks");
  CHECK_CONTAINS(from_dump(example("hwloc.xml", R"(31.507692"/>)", R"(15.753846"/>)")).warnings,
                 "link of GPU 2 is x8");
  CHECK_CONTAINS(refusal_of(example("hwloc.xml", "</topology>", "")), "not valid XML");
  CHECK_CONTAINS(refusal_of(example("hwloc.xml", "100000 100000", "100000")), "3 values for 2");
}

TEST_CASE("AMD's tables give the direct xGMI links, and not the relayed ones") {
  const Imported machine = from_dump(example("rocm-smi.txt"), {"mi300x", "epyc-genoa"});
  CHECK(machine.spec().nvlink.edges.size() == 2);
  CHECK(machine.spec().cpus.size() == 2);
  CHECK_CONTAINS(refusal_of(example("rocm-smi.txt")), "--gpu");
  CHECK_CONTAINS(refusal_of(example("rocm-smi.txt", "GPU2   30           15           0", "")),
                 "dump:4: this table does not have 3 rows");
}

TEST_CASE("amd-smi names rows by bus id, and weights over PCIe tell the sockets") {
  const auto table = [](const char* title, const char* self, const char* link) {
    return fmt::format(
        "{0} TABLE:\n 0000:03:00.0 0000:83:00.0\n0000:03:00.0 {1} {2}\n0000:83:00.0 {2} {1}\n\n",
        title, self, link);
  };
  const auto sockets = [&](const char* weight) {
    const std::string text = table("WEIGHT", "0", weight) + table("LINK TYPE", "SELF", "PCIE");
    return from_dump(text, {"r9700", "epyc-genoa"}).spec().cpus.size();
  };
  CHECK(sockets("52") == 1);
  CHECK(sockets("72") == 2);
}

TEST_CASE("a flat table over several NUMA nodes looks like a virtual machine") {
  const auto machine = [](const char* affinity) {
    return from_dump(fmt::format("\tGPU0\tGPU1\tCPU Affinity\tNUMA Affinity\n"
                                 "GPU0\t X \tPHB\t0-47\t{0}\nGPU1\tPHB\t X \t0-47\t{0}\n",
                                 affinity),
                     {"l4", "epyc-milan"});
  };
  CHECK_CONTAINS(machine("0-1").warnings, "virtual machine");
  CHECK_FALSE(contains(machine("0-1").guesses, "All GPUs are on one NUMA node"));
  CHECK(machine("0").warnings.empty());
}

}  // namespace fabricast::testing
