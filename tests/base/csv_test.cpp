#include "base/csv.hpp"

#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

using Numbers = std::vector<double>;

Numbers times(std::string_view text) {
  CsvReader rows(text, "t.csv", {"name", "time_us"});
  const auto column = rows.column("time_us");
  Numbers found;
  while (rows.next_row()) {
    found.push_back(rows.number(column));
  }
  return found;
}

std::string refusal(std::string_view text) {
  return error_of([&] { return times(text); });
}

}  // namespace

TEST_CASE("a table reads the same however it was saved") {
  for (const char* text : {
           "name,time_us\na,1.5\nb,1234\n",
           "```csv\nname,time_us\na,1.5\nb,1234\n```\n",
           "Time us , NAME\n 1.5 , a\n\n,\n1234",
           "sep=;\nname;time_us\na;1,5\nb;1.234\n",
           "My \"results\n\nname\ttime_us\t\na\t1.5\t\nb\t1,234\t\n",
           "\"name\",\"time_us\"\n\"a,\"\"b\",\"1.5\"\nb,\"1,234\"\n",
           "name;time_us\na;1,5\n# note\nname;time_us\nb;1 234\n",
           "name;time_us\na;+1.50\nb;1'234\n",
       }) {
    CAPTURE(std::string(text));
    CHECK(times(text) == Numbers{1.5, 1234});
  }
}

TEST_CASE("other numbers of the table settle what a comma or a point means") {
  CHECK(times("name;time_us\na;1,234\nb;0,5") == Numbers{1.234, 0.5});
  CHECK(times("name;time_us\na;1.234\nb;2.000.000") == Numbers{1234, 2e6});
  CHECK(times("name;time_us;other\na;1,234;2.5") == Numbers{1234});
  CHECK(times("name,time_us,gpus\na,1.234,\"0,1\"") == Numbers{1.234});
  CHECK_CONTAINS(refusal("name;time_us\na;1,234"), "t.csv:2: time_us: '1,234' is ambiguous");
  CHECK_CONTAINS(refusal("name;time_us\na;1.234"), "could be 1.234 or 1234");
}

TEST_CASE("a list of GPUs or a version does not settle it") {
  CHECK(times("name\tgpus\ttime_us\na\t0,1\t12.345") == Numbers{12.345});
  CHECK(times("name;version;other_ms;time_us\na;2.27;0,5;12,345") == Numbers{12.345});
  CsvReader rows("gpus;time_us\n0,1;12.345", "t.csv", {"time_us"});
  REQUIRE(rows.next_row());
  CHECK(rows.number(1) == 12345);
  CHECK_CONTAINS(rows.warnings().messages().at(0), "t.csv: time_us: reading decimal commas");
}

TEST_CASE("quoted cells keep separators, quotes and line breaks") {
  CsvReader rows("a,b\n\"x,\"\"y\"\"\nz\",2\nlast", "t.csv", {"a"});
  REQUIRE(rows.next_row());
  CHECK(rows.text(0) == "x,\"y\"\nz");
  CHECK(rows.text(1) == "2");
  REQUIRE(rows.next_row());
  CHECK(rows.place(1) == "t.csv:4: b");
  CHECK(rows.text(1).empty());
  CHECK(rows.text(rows.column("c")).empty());
  CHECK_FALSE(rows.next_row());
}

TEST_CASE("a broken table is refused with its line and cause") {
  CHECK_CONTAINS(refusal("\n"), "the file is empty");
  CHECK_CONTAINS(refusal("a,1"), "no column named name or time_us");
  CHECK_CONTAINS(refusal("title\nname,time\n"), "t.csv:2: no column named time_us");
  CHECK_CONTAINS(refusal("name,time_us,TIME_US\n"), "two columns");
  CHECK_CONTAINS(refusal("name,time_us\na,1,5\n"), "t.csv:2: the row has 3 cells");
  CHECK_CONTAINS(refusal("name,time_us\n\"a,1\n"), "never closed");
  CHECK_CONTAINS(refusal("name,time_us\na,\n"), "empty");
  for (const char* cell : {"nan", "inf", "1e999", "1 5", "1.2.3", "+-1", "5 us"}) {
    CHECK_CONTAINS(refusal(std::string("name,time_us\na,") + cell), "expected a number");
  }
}

}  // namespace fabricast::testing
