#include "sim/engine.hpp"

#include <cmath>
#include <stdexcept>

#include "base/json.hpp"
#include "sim/replay/task_graph.hpp"
#include "sim/trace.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

using Usages = std::vector<Usage>;

std::vector<Resource> two_links() { return {{"wide", gb_per_s(100)}, {"thin", gb_per_s(10)}}; }

std::vector<Tag> tags_in_order(Engine& engine) {
  std::vector<Tag> tags;
  while (const auto completion = engine.next()) {
    tags.push_back(completion->tag);
  }
  return tags;
}

}  // namespace

TEST_CASE("a flow takes what a slower one leaves, and finishes a latency after its last byte") {
  const auto links = two_links();
  Engine engine(links);
  engine.start_transfer(engine.add_path(Usages{{0}, {1}}, {}), gigabytes(20), 1);
  engine.start_transfer(engine.add_path(Usages{{0}}, milliseconds(5)), gigabytes(90), 2);
  const auto first = engine.next();
  CHECK(first->tag == 2);
  CHECK(in_seconds(first->time) == within(1e-12, 1.005));
  CHECK(in_seconds(engine.next()->time) == within(1e-12, 2));
  CHECK_FALSE(engine.next());
  CHECK(engine.bottleneck() == 1);
  CHECK(in_gb(engine.use(0).carried) == within(1e-12, 110));
  CHECK(in_seconds(engine.use(0).bounding) == within(1e-12, 1));
}

TEST_CASE("a resource listed twice counts twice, and a run may add its own") {
  Engine engine({});
  const ResourceId own = engine.add_resource({"channel", gb_per_s(6)});
  engine.start_transfer(engine.add_path(Usages{{own, 1}, {own, 2}}, {}), gigabytes(2), 0);
  CHECK(in_seconds(engine.next()->time) == within(1e-12, 1));
  CHECK(engine.resource(*engine.bottleneck()).name == "channel");
}

TEST_CASE("moving no bytes takes the latency and has no bottleneck") {
  const auto links = two_links();
  Engine engine(links);
  engine.start_transfer(engine.add_path(Usages{{0}}, microseconds(3)), {}, 0);
  engine.start_transfer(engine.add_path({}, microseconds(4)), mib(1), 1);
  CHECK(in_us(engine.next()->time) == within(1e-12, 3));
  CHECK(in_us(engine.next()->time) == within(1e-12, 4));
  CHECK_FALSE(engine.bottleneck());
}

TEST_CASE("ties come out in the order of their starts, even where rounding parts them") {
  const auto links = two_links();
  Engine engine(links);
  engine.start_delay(seconds(0.1 + 0.2), 7);
  engine.start_transfer(engine.add_path(Usages{{1}}, {}), gigabytes(3), 3);
  engine.start_delay(seconds(0.3), 5);
  engine.start_delay(seconds(0.2), 9);
  CHECK(tags_in_order(engine) == std::vector<Tag>{9, 7, 3, 5});
}

TEST_CASE("impossible quantities are refused") {
  const auto links = two_links();
  Engine engine(links);
  const PathId path = engine.add_path(Usages{{0}}, {});
  const ResourceId dead = engine.add_resource({"dead", Rate()});
  CHECK_THROWS_AS(engine.add_path(Usages{{dead}}, {}), std::invalid_argument);
  for (const double bad : {-1.0, std::nan(""), HUGE_VAL}) {
    CHECK_THROWS_AS(engine.start_transfer(path, bytes(bad), 0), std::invalid_argument);
    CHECK_THROWS_AS(engine.start_delay(seconds(bad), 0), std::invalid_argument);
    CHECK_THROWS_AS(engine.add_path(Usages{{0, bad}}, {}), std::invalid_argument);
  }
}

TEST_CASE("a cycle is found without the tasks that merely wait for it") {
  TaskGraph graph;
  for (int i = 0; i < 5; ++i) {
    graph.add_task({});
  }
  graph.add_dependency(0, 2);
  graph.add_dependency(2, 3);
  graph.add_dependency(3, 4);
  graph.add_dependency(3, 1);
  CHECK(graph.find_cycle().empty());
  graph.add_dependency(4, 2);
  CHECK(graph.find_cycle() == std::vector{2, 3, 4});
}

TEST_CASE("a trace is JSON in which overlapping spans get lanes of their own") {
  Trace trace;
  CHECK(parse_json(trace.to_json(), "trace").at("traceEvents").items().empty());
  trace.add_span("gpu0", "a \"quoted\" name", microseconds(0), microseconds(5));
  trace.add_span("gpu0", "overlapping", microseconds(2), microseconds(9));
  trace.add_span("gpu0", "following", microseconds(5), microseconds(6));
  const Value document = parse_json(trace.to_json(), "trace");
  const auto& events = document.at("traceEvents").items();
  REQUIRE(events.size() == 4);
  CHECK(events[0].at("args").at("name").as_text() == "gpu0");
  CHECK(events[1].at("name").as_text() == "a \"quoted\" name");
  CHECK(events[2].at("dur").as_number() == 7);
  CHECK(events[2].at("tid").as_number() != events[1].at("tid").as_number());
  CHECK(events[3].at("tid").as_number() == events[1].at("tid").as_number());
  CHECK_FALSE(trace.truncated());
}

TEST_CASE("a trace stops growing at its bound") {
  Trace trace;
  const std::string name = "link";
  for (int i = 0; i <= 500'000; ++i) {
    trace.add_utilisation(name, seconds(i), 1);
  }
  CHECK(trace.truncated());
}

}  // namespace fabricast::testing
