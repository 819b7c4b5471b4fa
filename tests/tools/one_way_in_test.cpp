#include <algorithm>
#include <filesystem>
#include <sstream>

#include <fmt/core.h>

#include "api/run.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "tools/cli/run.hpp"

namespace fabricast {
namespace {

using testing::CliResult;
using testing::error_of;
using testing::run_cli;
using testing::source_path;
using testing::TempFolder;

Arguments arguments_of(const std::string& name, const std::string& json) {
  return keyword_arguments(all_commands(), name, parse_json(json, "request"));
}

/// A command line in which @ stands for the folder.
CliResult run_in(const TempFolder& folder, std::string_view line) {
  std::vector<std::string> arguments;
  for (const std::string_view word : words(line)) {
    arguments.push_back(word.starts_with('@') ? folder.path(std::string(word.substr(1)))
                                              : std::string(word));
  }
  return run_cli(arguments);
}

TEST_CASE("a JSON object of keywords gives the command line's JSON") {
  const auto result = run_command(arguments_of("predict", R"({"fabric": "dual-switch-144",
      "model": "llama-3.1-8b", "input": 64, "output": 8, "concurrency": [1, 128], "explain": false,
      "tp": null, "set": {"pcie.p2p": false, "switch.sw0.gpus": [3, 2, 1, 0]}})"));
  const CliResult printed = run_in(
      {},
      "predict --fabric dual-switch-144 --model llama-3.1-8b --input 64 --output 8 --concurrency "
      "1,128 --format json --set pcie.p2p=false --set switch.sw0.gpus=3,2,1,0");
  CHECK(to_json(result->rows()) == to_json(parse_json(printed.out, "output").at("results")));
  CHECK_CONTAINS(error_of([] { return arguments_of("show", R"({"fabrik": "x"})"); }),
                 "unknown key 'fabrik'");
  CHECK_CONTAINS(error_of([] { return arguments_of("train", "{}"); }), "--fabric is required");
}

TEST_CASE("with only given files, nothing on the disk is found") {
  const TempFolder folder;
  const std::string file = folder.write("f.toml", "extends = 'hgx-h100'");
  only_files = {{file_key("a/mine.toml"), "extends = '../base.toml'"},
                {file_key("base.toml"), "extends = 'nvlink-mesh-4'"}};
  CHECK_FALSE(is_file(file));
  CHECK_FALSE(is_folder(folder.path()));
  CHECK(files_in(folder.path()).empty());
  CHECK_CONTAINS(error_of([&] { return read_text_file(file); }), "no such file was sent");
  CHECK_CONTAINS(error_of([] { return read_text_file("base.toml", bytes(9)); }), "larger than");
  CHECK(parse_json(run_cli({"show", "a/mine.toml", "--format", "json"}).out, "output")
            .at("gpus")
            .as_number() == 4);
  only_files.reset();
}

TEST_CASE("a command that is asked to stop does so, on any number of threads") {
  const std::stop_source source;
  const std::stop_token token = source.get_token();
  stop_token = &token;
  std::size_t finished = 0;
  const Value keywords = parse_json(
      R"({"fabric": "hgx-h100", "op": "all_reduce", "sizes": "8:1G", "threads": 2})", "request");
  const Arguments arguments =
      keyword_arguments(all_commands(), "collective", keywords, [&](auto done, auto) {
        finished = done;
        std::stop_source(source).request_stop();
      });
  CHECK_THROWS_AS(run_command(arguments), Stopped);
  CHECK(finished <= 2);
  stop_token = nullptr;
}

TEST_CASE("no command writes over an input, by any path to it") {
  const TempFolder folder;
  std::filesystem::copy(source_path("examples"), folder.path(),
                        std::filesystem::copy_options::recursive);
  folder.write("base", "extends = 'dual-switch-144'\n[calibration]");
  folder.write("f.toml", "extends = './base'");
  folder.write("plan",
               "model = 'models/config.json'\nworkload = {input = 9, output = 2}\ncandidate = "
               "{fabric = 'f.toml', price = 9}");
  const std::string serve = " --model @models --input 9 --output 2 --concurrency 1";
  const std::string log = "calibration/all_reduce.log";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"calibrate @" + log + " --fabric dual-switch-144 -o", log},
      {"calibrate @" + log + " --fabric @f.toml -o", "base"},
      {"calibrate @" + log + " --fabric dual-switch-144 --calibration @base -o", "base"},
      {"import @nccl-topo.xml -o", "nccl-topo.xml"},
      {"replay @schedule.csv --fabric hgx-h100 --trace", "schedule.csv"},
      {"collective --fabric @f.toml --op send --sizes 1K --trace", "f.toml"},
      {"predict --fabric hgx-h100" + serve + " --trace", "models/config.json"},
      {"compare --fabric hgx-h100 --fabric @f.toml" + serve + " --report", "base"},
      {"plan @plan --report", "plan"},
      {"plan @plan --report", "base"}};
  for (const auto& [command, input] : cases) {
    const std::string before = read_text_file(folder.path(input));
    std::filesystem::create_symlink(folder.path(input), folder.path("soft"));
    std::filesystem::create_hard_link(folder.path(input), folder.path("hard"));
    for (const std::string& path :
         {input, "logs/../" + input, std::string("soft"), std::string("hard")}) {
      CHECK_CONTAINS(run_in(folder, fmt::format("{} @{}", command, path)).err,
                     "would overwrite the input");
      CHECK(read_text_file(folder.path(input)) == before);
    }
    std::filesystem::remove(folder.path("soft"));
    std::filesystem::remove(folder.path("hard"));
  }
  std::filesystem::create_symlink("measurements/serving.csv", folder.path("serving.svg"));
  CHECK_CONTAINS(run_in(folder, "validate @measurements --plots @.").err,
                 "would overwrite the input");
  std::filesystem::create_symlink("new", folder.path("dangling"));
  CHECK_CONTAINS(run_in(folder, "compare --fabric hgx-h100 --fabric @f.toml" + serve +
                                    " --report @new --trace @dangling")
                     .err,
                 "--report also writes");
  CHECK_FALSE(is_file(folder.path("new")));
}

TEST_CASE("an output that cannot be written is refused before anything is read or run") {
  const TempFolder folder;
  folder.write("file", "");
  CHECK_CONTAINS(run_in(folder, "plan @absent --report @no/r.html").err, "create its folder first");
  CHECK_CONTAINS(run_in(folder, "fit @absent -o @file/fitted").err, "cannot make the folder");
}

TEST_CASE("help that cannot be printed is a failure") {
  std::ostream full(nullptr);
  std::ostringstream err;
  CHECK(run_command_line({"plan", "--help"}, full, err) == 1);
  CHECK(run_command_line({"--version"}, full, err) == 1);
}

TEST_CASE("control characters in a name reach neither the terminal nor a picture") {
  const TempFolder folder;
  folder.write("f.toml", "extends = 'hgx-h100'\nname = \"a\\u001b[2Jb\\u009bc\\uFFFFd\\u00e9\"");
  for (const std::string format : {"table", "svg", "dot"}) {
    CHECK_CONTAINS(run_in(folder, "show @f.toml --format " + format).out, "a [2Jb c d\u00e9");
  }
  CHECK_CONTAINS(run_in(folder, "inspect no\033[2J\xff").err, "no [2J :");
}

TEST_CASE("a long replay is printed in pieces that make up the whole result") {
  const TempFolder folder;
  std::string schedule = "src,dst,bytes\n";
  for (int row = 0; row < 2001; ++row) {
    schedule += fmt::format("{},7,{}\n", row % 7, 1000 + row);
  }
  const std::string file = folder.write("s.csv", schedule);
  const auto whole = run_command(
      arguments_of("replay", fmt::format(R"({{"schedule": "{}", "fabric": "hgx-h100"}})", file)));
  const std::string command = "replay @s.csv --fabric hgx-h100 --format ";
  CHECK(run_in(folder, command + "json").out ==
        to_json(document_of(whole->fields(), whole->warnings)));
  CHECK(std::ranges::count(run_in(folder, command + "csv").out, '\n') == 2002);
}

}  // namespace
}  // namespace fabricast
