#include <atomic>
#include <cmath>

#include "base/embedded.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/parallel.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {

TEST_CASE("text is cut, joined and quoted") {
  CHECK(trim(" \ta b\n") == "a b");
  CHECK(split("a,,b,", ',').size() == 4);
  CHECK(words(" a  b\tc ").size() == 3);
  CHECK(join({"", "b"}, "-") == "-b");
  CHECK(in_quotes("a\x1B[0m") == "'a [0m'");
  CHECK(in_quotes(std::string(79, 'a') + "µs") == "'" + std::string(79, 'a') + "µ...'");
}

TEST_CASE("only a finite number that fills the text is a number") {
  CHECK(to_number(" +1e3 ") == 1000);
  CHECK(to_number("007") == 7);
  CHECK(to_number("12345678901234567890123") == 12345678901234567890123.0);
  for (const char* text : {"", "1x", "nan", "inf", "1e999", "+-1", "0x10"}) {
    CHECK_FALSE(to_number(text));
  }
}

TEST_CASE("names ignore case and dashes, and a wrong one gets a suggestion") {
  const std::vector<std::string> known{"all_reduce", "broadcast"};
  CHECK(index_of_name("op", " All-Reduce", known, "") == 0);
  CHECK(unknown_name("op", "brodcast", known) ==
        "unknown op 'brodcast'; did you mean 'broadcast'?");
  CHECK_CONTAINS(unknown_name("op", "zzz", known), "use one of: all_reduce, broadcast");
}

TEST_CASE("a warning is said once") {
  Warnings warnings;
  for (const char* message : {"b", "a", "b"}) {
    warnings.add(message);
  }
  CHECK(warnings.messages() == std::vector<std::string>{"b", "a"});
}

TEST_CASE("quantiles interpolate between ranks") {
  CHECK(median({4, 1, 3, 2}) == 2.5);
  CHECK(quantile({0, 10}, 0.9) == within(1e-12, 9));
  CHECK(mean({1, 2, 6}) == 3);
  CHECK(median({}) == 0);
}

TEST_CASE("parallel work is all done, and fails as it would on one thread") {
  std::atomic<std::size_t> sum = 0;
  std::size_t reported = 0;
  parallel_for(100, [&](std::size_t index) { sum += index; },
               {.threads = 4, .progress = [&](std::size_t done, std::size_t) { reported = done; }});
  CHECK(sum == 4950);
  CHECK(reported == 100);
  const auto fail_from_seven = [](std::size_t index) {
    if (index >= 7) {
      throw InputError(std::to_string(index));
    }
  };
  CHECK(error_of([&] { parallel_for(100, fail_from_seven, {.threads = 4}); }) == "7");
}

TEST_CASE("JSON values know their place") {
  const Value document = parse_json(R"({"a": {"b": [1, "x"]}, "n": 1, "n": 2} // note)", "f.json");
  const Value& text = document.at("A").at("b").items().at(1);
  CHECK(error_of([&] { return text.as_number(); }) == "f.json: a.b[1]: expected a number, not 'x'");
  CHECK(document.at("n").as_count(0, 2) == 2);
  CHECK_CONTAINS(error_of([&] { return document.at("z"); }), "'z' is missing");
  CHECK_CONTAINS(error_of([&] { document.allow_keys({"a"}); }), "f.json: n: unknown key");
}

TEST_CASE("broken or bottomless JSON is refused") {
  CHECK_CONTAINS(error_of([] { return parse_json("{\n\"a\" 1}", "f.json"); }), "line 2");
  CHECK_CONTAINS(error_of([] { return parse_json("1e999", "f.json"); }), "not valid JSON");
  CHECK_CONTAINS(error_of([] { return parse_json(std::string(99999, '['), "f.json"); }), "limit");
}

TEST_CASE("JSON is written with whole numbers plain and impossible ones null") {
  const Value document = Value::table({{"n", 3.0}, {"x", 0.1}, {"bad", std::nan("")}});
  CHECK(to_json(document) == "{\n  \"n\": 3,\n  \"x\": 0.1,\n  \"bad\": null\n}\n");
}

TEST_CASE("data files travel inside the program") {
  const auto presets = embedded_folder("topologies/presets");
  REQUIRE_FALSE(presets.empty());
  CHECK(embedded_text(presets.front().path) == presets.front().text);
  for (const EmbeddedFile& file : embedded_named("parameters.toml")) {
    CHECK(to_json(file.document()) == to_json(parse_toml(file.text, "f")));
  }
}

}  // namespace fabricast::testing
