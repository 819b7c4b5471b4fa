#include <cmath>
#include <cstdlib>

#include <fmt/core.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "scenarios/studies/study_file.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "tools/render/chart.hpp"
#include "tools/report/wording.hpp"

namespace fabricast {
namespace {

using testing::CliResult;
using testing::run_cli;
using testing::run_json;
using testing::TempFolder;
using testing::within;

const std::string markup_name = "=1+1 <i>&</i>";

const std::string scenario_with_markup = R"(
name = "</title><i>scenario</i>"
assumptions = ["<i>assumed</i>"]
fabrics = ["dual-switch-144", "=1+1 <i>&</i>"]
models = ["llama-3.1-8b", "llama-3.1-405b"]
workloads = "64/8"
concurrency = [1, "max"]
layout = { tp = 2 }
serving = { requests = 20 }
fabric."=1+1 <i>&</i>" = { extends = "hgx-h100" }
claim = [{ name = "<i>claim</i>", models = "llama-3.1-8b", above = 0 }]
)";

const std::string plan_with_markup = R"(
name = "<i>plan</i>"
model = "llama-3.1-8b"
workload = { input = 200, output = 20 }
limits = { tpot = "20 ms" }
economics = { currency = "<i>EUR</i>" }
candidate = [
  { name = "=1+1 <i>&</i>", fabric = "hgx-h100", price = 2e5 },
  { fabric = "single-hop-320", price = 1e5 },
  { name = "<i>small</i>", fabric = "single-hop-320", set = "gpu=l4", price = 1e5 },
]
)";

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

/// Empty if there is none.
std::string chromium_on_path() {
  const char* path = std::getenv("PATH");
  for (const std::string_view folder : words(path != nullptr ? path : "", ":")) {
    for (const char* name : {"chromium", "chromium-browser", "google-chrome"}) {
      if (std::string program = fmt::format("{}/{}", folder, name); is_file(program)) {
        return program;
      }
    }
  }
  return "";
}

/// Loads the page, and checks what the browser made of it.
void check_in_browser(const TempFolder& folder, const std::string& page) {
  const std::string chromium = chromium_on_path();
  if (chromium.empty()) {
    MESSAGE("skipped loading the report: there is no chromium on PATH");
    return;
  }
  const std::string command = fmt::format(
      "timeout 120 '{}' --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
      "--disable-background-networking --disable-component-update {} --enable-logging=stderr "
      "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir='{}' --dump-dom 'file://{}' "
      "> '{}' 2> '{}'",
      chromium, geteuid() == 0 ? "--no-sandbox" : "", folder.path("profile"), page,
      folder.path("dom"), folder.path("log"));
  REQUIRE(std::system(command.c_str()) == 0);
  const std::string log = read_text_file(folder.path("log"));
  CHECK_MESSAGE(occurrences(log, ":CONSOLE") == 0, log);
  const std::string dom = read_text_file(folder.path("dom"));
  CHECK(occurrences(dom, "<svg") == occurrences(read_text_file(page), "<svg"));
  CHECK_CONTAINS(dom, "<h3>Method</h3>");
}

void check_report(const std::string& command, const std::string& text) {
  const TempFolder folder;
  const std::string page = folder.path("report.html");
  const CliResult result =
      run_cli({command, folder.write("in.toml", text), "--format", "csv", "--report", page});
  REQUIRE_MESSAGE(result.status == 0, result.err);
  CHECK_CONTAINS(result.out, "\n'" + markup_name + ",");

  const std::string html = read_text_file(page);
  CHECK_CONTAINS(html, "=1+1 &lt;i&gt;&amp;&lt;/i&gt;");
  CHECK(occurrences(html, "<svg") >= 5);
  for (const char* unwanted : {"<i>", "<script", "src=", "href=", "\"nan", "-nan", "inf\""}) {
    CHECK_MESSAGE(occurrences(html, unwanted) == 0, unwanted);
  }
  check_in_browser(folder, page);
}

TEST_CASE("a comparison's report and CSV keep users' text as text") {
  check_report("compare", scenario_with_markup);
}

TEST_CASE("a plan's report and CSV keep users' text as text") {
  check_report("plan", plan_with_markup);
}

TEST_CASE("compare astera has every cell, claim and what-if") {
  const Value output = run_json({"compare", "astera"});
  const std::vector<Value>& cells = output.at("results").items();
  REQUIRE(cells.size() == 240);
  for (std::size_t index = 0; index < 120; ++index) {
    const Value& first = cells[index];
    const Value& second = cells[index + 120];
    CHECK(second.at("tp").as_number() == 8);
    CHECK(
        1 + second.at("gain").as_number() ==
        within(1e-6, second.at("output_tok_s").as_number() / first.at("output_tok_s").as_number()));
    CHECK(second.at("gain_low").as_number() < second.at("gain_high").as_number());
  }
  CHECK(output.at("claims").items().size() == 5);
  CHECK(output.at("claims").items()[1].at("claimed").as_number() == 0.89);
  for (const Value& what_if : output.at("what_ifs").items()) {
    CHECK(what_if.at("cells").as_number() == 120);
  }
  CHECK(output.at("decision").items().at(0).as_text().starts_with("Buy "));
  CHECK(output.at("leaders").at("efforts").items().size() == 3);
  const Value& next = output.at("measure_next").items().at(0);
  CHECK_CONTAINS(next.at("command").as_text(), "all_reduce_perf");
  CHECK(next.at("narrows_by").as_number() < 1);
  CHECK(next.at("interval").as_text() == "as given");
}

TEST_CASE("a copy of a shipped scenario runs from its path, with a figure for each claim") {
  const TempFolder folder;
  const std::string copy = run_cli({"compare", "NVLINK_vs_pcie", "--format", "toml"}).out;
  const Value output = run_json({"compare", folder.write("mine.toml", copy)});
  REQUIRE(output.at("claims").items().size() == 7);
  for (const Value& claim : output.at("claims").items()) {
    for (const Value& check : claim.at("checks").items()) {
      CHECK_MESSAGE(check.at("simulated").is(Value::Kind::number), check.at("reason").as_text());
    }
  }
}

TEST_CASE("compare takes predict's flags, or a scenario, but not both") {
  const std::vector<std::string> flags{"--fabric", "hgx-h100", "--model",       "llama-3.1-8b",
                                       "--input",  "64",       "--output",      "8",
                                       "--tp",     "2",        "--concurrency", "4,1"};
  const Value alone = run_json(concatenated({{"predict"}, flags}));
  const Value both = run_json(concatenated({{"compare", "--fabric", "dual-switch-144"}, flags}));
  REQUIRE(both.at("results").items().size() == 4);
  for (const auto& [key, value] : alone.at("results").items()[1].entries()) {
    if (const Value* same = both.at("results").items()[3].find(key);
        same != nullptr && value.is(Value::Kind::number)) {
      CHECK_MESSAGE(same->as_number() == value.as_number(), key);
    }
  }
  CHECK(run_cli(concatenated({{"compare"}, flags})).status == 2);
  CHECK_CONTAINS(run_cli({"compare", "astera", "--report", "mine.toml"}).err, "report.html");
  CHECK_CONTAINS(run_cli({"compare", "astera", "--tp", "4"}).err, "--format toml");
}

TEST_CASE("compare refuses a layout that no fabric can take") {
  const CliResult refused = run_cli({"compare", "--fabric", "hgx-h100", "--fabric",
                                     "dual-switch-144", "--model", "llama-3.1-70b", "--input",
                                     "100", "--output", "10", "--concurrency", "1", "--tp", "3"});
  CHECK(refused.status == 2);
  CHECK_CONTAINS(refused.err, "heads");
}

TEST_CASE("a plan gives the same result on any number of threads") {
  const auto on = [](const std::string& threads) {
    return run_cli({"plan", "llama-70b-chat", "--format", "json", "--threads", threads});
  };
  const CliResult one = on("1");
  CHECK_CONTAINS(one.out, "chance_to_stay_ahead");
  CHECK(one.out == on("5").out);
}

TEST_CASE("train prints a step, or exits with 3") {
  const auto train = [](const std::string& strategy) {
    return std::vector<std::string>{"train",        "--fabric",   "hgx-h100", "--model",
                                    "llama-3.1-8b", "--strategy", strategy,   "--batch-tokens",
                                    "65536",        "--sequence", "4096"};
  };
  const Value step = run_json(train("FSDP"));
  CHECK(step.at("tok_s").as_number() * step.at("step_ms").as_number() == within(1e-6, 65536e3));
  CHECK(run_cli(train("ddp")).status == 3);
  CHECK(run_cli(train("zero")).status == 2);
}

TEST_CASE("figures and ticks are round") {
  CHECK(figure_text(0.41234) == "0.412");
  CHECK(figure_text(1234567.8) == "1,234,568");
  CHECK(gain_text(-0.001) == "0%");
  CHECK(short_number(1500) == "1.5k");
  CHECK(round_ticks(0, 87, false) == std::vector<double>{0, 20, 40, 60, 80, 100});
  CHECK(round_ticks(3, 70, true) == std::vector<double>{2, 5, 10, 20, 50, 100});
  CHECK(round_ticks(5, 5, false).size() > 1);
}

TEST_CASE("a chart leaves out what its axes cannot show") {
  const Axis logarithmic{.logarithmic = true};
  const std::string svg = draw_charts(
      {{"t", logarithmic, logarithmic, {{"s", {{1, 1}, {0, 5}, {2, NAN}, {9, 8}}}}, true}, {}});
  CHECK(occurrences(svg, "<circle") == 2);
  CHECK(occurrences(svg, "nan") == 0);
}

}  // namespace
}  // namespace fabricast
