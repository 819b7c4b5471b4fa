#include "api/commands/import.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "base/files.hpp"
#include "calibrate/logs/probe_machine.hpp"
#include "topologies/graph/fabric.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

ImportRequest read_request(const Arguments& arguments) {
  return {.file = *arguments.text("FILE"),
          .parts = {arguments.text("--gpu").value_or(""), arguments.text("--cpu").value_or("")},
          .output = *arguments.text("--output")};
}

DetectedMachine read_machine(const std::string& file) {
  const std::string text = read_text_file(file, mib(64));
  if (auto probed = machine_of_probe(text, file)) {
    return *probed;
  }
  if (const auto kind = detect_dump(text)) {
    return read_dump(*kind, text, file);
  }
  throw InputError(file,
                   "expected the output of 'nvidia-smi topo -m', 'rocm-smi --showtopo', 'amd-smi "
                   "topology', 'lspci -tv' or 'lspci -vv', hwloc's XML, NCCL's topology XML (from "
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

}  // namespace

ImportResult::ImportResult(ImportRequest given)
    : request(std::move(given)),
      fabric(fabric_of_machine(read_machine(request.file), request.parts, request.file)) {
  const std::string text = write_fabric_spec(fabric.spec, comments_on(fabric, request.file));
  // Reading it back ensures that every other command will take the file.
  gpus = Fabric(parse_fabric_spec(text, "the fabric imported from " + request.file)).gpu_count();
  files.push_back({"--output", request.output, text});
  warnings = fabric.warnings;
}

Value ImportResult::fields() const {
  return Value::table({{"output", request.output},
                       {"gpu", fabric.spec.gpu.id},
                       {"gpus", gpus},
                       {"sockets", fabric.spec.cpus.size()},
                       {"guesses", fabric.guesses}});
}

Command import_command() {
  return {
      .name = "import",
      .summary = "Write a fabric file from a machine's topology dump",
      .examples = {"fabricast import examples/nccl-topo.xml -o server.toml",
                   "fabricast import examples/smi-topo.txt --gpu rtx-pro-6000-server "
                   "--cpu epyc-turin -o server.toml"},
      .flags =
          {{"FILE", "FILE",
            "nvidia-smi topo -m, lspci, hwloc or NCCL XML, AMD's topology tables or probe output",
            true},
           {.name = "-o,--output",
            .value = "FABRIC.toml",
            .help = "The fabric file to write",
            .required = true,
            .writes = Writes::file},
           {"--gpu", "ID", "The GPU, from 'fabricast list gpus', if the file does not say"},
           {"--cpu", "ID", "The CPU, from 'fabricast list cpus', if the file does not say"}},
      .run = answer<ImportResult, read_request>};
}

}  // namespace fabricast
