#include <filesystem>

#include <fmt/core.h>

#include "base/files.hpp"
#include "calibrate/logs/probe_machine.hpp"
#include "tools/cli/command.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

DetectedMachine read_machine(const std::string& file) {
  const std::string text = read_text_file(file, mib(64));
  if (auto probed = machine_of_probe(text, file)) {
    return *probed;
  }
  if (const auto kind = detect_dump(text)) {
    return kind == DumpKind::nccl_topology ? read_nccl_topology(text, file)
                                           : read_smi_topology(text, file);
  }
  throw InputError(file,
                   "expected the output of 'nvidia-smi topo -m', NCCL's topology XML (from "
                   "NCCL_TOPO_DUMP_FILE) or fabricast-probe's JSON; benchmark logs go to "
                   "'fabricast calibrate'");
}

std::vector<std::string> comments_on(const ImportedFabric& fabric,
                                     const std::filesystem::path& file) {
  std::vector<std::string> comments{fmt::format("Imported from {}.", file.filename().string())};
  for (const std::string& guess : fabric.guesses) {
    comments.push_back("Guess: " + guess);
  }
  for (const std::string& warning : fabric.warnings.messages()) {
    comments.push_back(fmt::format("Warning: {}.", warning));
  }
  return comments;
}

Output import_fabric(const Arguments& arguments) {
  const std::string file = arguments.text("FILE");
  const std::string target = arguments.text("--output");
  if (std::error_code absent; std::filesystem::equivalent(file, target, absent)) {
    throw InputError("--output", "this would overwrite the input; choose another name");
  }
  const ImportedFabric fabric = fabric_of_machine(
      read_machine(file), {.gpu = arguments.text("--gpu"), .cpu = arguments.text("--cpu")}, file);
  const std::string written = write_fabric_spec(fabric.spec, comments_on(fabric, file));
  // Only a file that every other command will take replaces the old one.
  const Fabric checked(parse_fabric_spec(written, "the fabric imported from " + file));
  write_file_atomically(target, written);

  std::string text = fmt::format("Wrote {}: {}.\nCheck these guesses, which head the file:\n",
                                 target, fabric_headline(fabric.spec));
  for (const std::string& guess : fabric.guesses) {
    text += wrapped("- " + guess, "  ");
  }
  return {.fields = Value::table({{"output", target},
                                  {"gpu", fabric.spec.gpu.id},
                                  {"gpus", checked.gpu_count()},
                                  {"sockets", fabric.spec.cpus.size()},
                                  {"guesses", fabric.guesses}}),
          .text = text,
          .warnings = fabric.warnings};
}

}  // namespace

Command import_command() {
  return {
      .name = "import",
      .summary = "Write a fabric file from a machine's topology dump",
      .examples = {"fabricast import examples/nccl-topo.xml -o server.toml",
                   "fabricast import examples/smi-topo.txt --gpu rtx-pro-6000-server "
                   "--cpu epyc-turin -o server.toml"},
      .flags = {{"FILE", "FILE", "nvidia-smi topo -m, NCCL topology XML or probe output", true},
                {"-o,--output", "FABRIC.toml", "The fabric file to write", true},
                {"--gpu", "ID", "The GPU, from 'fabricast list gpus', if the file does not say"},
                {"--cpu", "ID", "The CPU, from 'fabricast list cpus', if the file does not say"}},
      .run = import_fabric};
}

}  // namespace fabricast
