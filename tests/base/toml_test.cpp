#include "base/toml.hpp"

#include "base/json.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

std::string as_json(std::string_view toml) { return to_json(parse_toml(toml, "f.toml")); }
std::string refusal(std::string_view toml) {
  return error_of([&] { return parse_toml(toml, "f.toml"); });
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) {
    all += text;
  }
  return all;
}

}  // namespace

TEST_CASE("TOML keeps its structure and the order written") {
  CHECK(as_json(R"(z = 1_000  # a comment
a.b = 'C:\logs'
a."c.d" = "tab\t# kept"
[[row]]
cell = { y = -1.5e3, x = [true, [], { k = 0x10 }] }
[[row]]
[other]
text = """
two
lines"""
[row.inner]
n = 2
)") == to_json(parse_json(R"({"z": 1000, "a": {"b": "C:\\logs", "c.d": "tab\t# kept"},
  "row": [{"cell": {"y": -1500, "x": [true, [], {"k": 16}]}}, {"inner": {"n": 2}}],
  "other": {"text": "two\nlines"}})",
                          "expected")));
}

TEST_CASE("a TOML value knows its line") {
  const Value document =
      parse_toml("a = '''\n\n'''\n\n[[t]]\nlist = [\n  { k = 1 },\n  { k = 2 },\n]\nb = 1", "f");
  const Value& table = document.at("t").items().at(0);
  CHECK(table.place() == "f:5: t");
  CHECK(table.at("list").items().at(1).at("k").place() == "f:8: k");
  CHECK(table.at("b").place() == "f:10: b");
}

TEST_CASE("TOML as people type it reads like the clean file") {
  const std::string clean = as_json("a = \"x\"\nb = true\nc = { d = 1, e = 'y' }\n");
  for (const char* typed :
       {"a = “x”\nb = True\nc = { d = 1, e = ‘y’ }",
        "\xEF\xBB\xBF  a=\"x\"\r\n\tb = TRUE\r\nc = { d = 1, e = 'y', }\r\n",
        "```toml\na = 'x'\nb = true\nc = {\n  d = 1, # one\n  e = 'y'\n}\n```"}) {
    CHECK(as_json(typed) == clean);
  }
}

TEST_CASE("a TOML table may be continued in any spelling") {
  CHECK(as_json("a.x = 1\n[A]\ny = 2\n[[Row]]\n[[row]]") ==
        as_json("a = { x = 1, y = 2 }\nRow = [{}, {}]"));
}

TEST_CASE("a TOML slip is named with its line and its fix") {
  CHECK_CONTAINS(refusal("\nrate = 64 GB/s"),
                 "f.toml:2: 'rate = 64 GB/s' is not valid TOML; put text in quotes");
  CHECK_CONTAINS(refusal("a = \"open\nb = 1"), "f.toml:1: this text lacks its closing quote");
  CHECK_CONTAINS(refusal("[[switch]\n"), "f.toml:1: a bracket is not closed; add a ']'");
  CHECK_CONTAINS(refusal("a = [1,\n2\nb = 3"), "f.toml:1: a bracket is not closed");
  CHECK_CONTAINS(refusal("\na = [1,\n2\n3]"), "f.toml:4: '3]' is not valid TOML; put commas");
  CHECK_CONTAINS(refusal("a = 2026-01-01"), "put text in quotes");
  CHECK_CONTAINS(refusal("a: 1"), "'a: 1' is not valid TOML; write 'key = value'");
  CHECK_CONTAINS(refusal("a ="), "a value is missing");
  CHECK_CONTAINS(refusal("price = 1,500"), "write numbers like 1500");
  CHECK_CONTAINS(refusal(R"(path = "C:\logs")"), "needs 'single quotes'");
  CHECK_CONTAINS(refusal("a = { b = [], b.c = 1 }"), "dotted key");
}

TEST_CASE("a TOML key or table given twice is refused, in any spelling") {
  CHECK_CONTAINS(refusal("p2p_level = 1\nP2P-Level = 2"),
                 "f.toml:2: P2P-Level: this key is given twice, first at f.toml:1");
  for (const char* twice : {"[a]\n[A]", "[a]\n[[a]]", "[[a]]\n[a]", "a = 1\n[a]", "a = []\n[a.b]",
                            "a = []\na.b = 1", "a = 1\na.b = 1", "a = { b = 1, b = 2 }"}) {
    CHECK_CONTAINS(refusal(twice), "twice");
  }
}

TEST_CASE("TOML nesting is limited, and long lists are not") {
  for (const std::string& deep :
       {"a = " + repeated("[", 100000), "a = " + repeated("{b=", 100000),
        repeated("a.", 100000) + "a = 1", "[" + repeated("a.", 100000) + "a]"}) {
    CHECK_CONTAINS(refusal(deep), "nest deeper than the limit of 32");
  }
  CHECK(parse_toml("a = [" + repeated("1, ", 3000) + "]", "f").at("a").items().size() == 3000);
}

}  // namespace fabricast::testing
