#include "sim/trace.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <unordered_map>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

/// Of spans, and again of counter samples: about 100 MB in all, which viewers still open.
constexpr std::size_t most_events = 500'000;

struct Span {
  std::string name;
  Duration start;
  Duration end;
};

struct Sample {
  Duration time;
  double share;
};

/// Events under a name, with the names in the order of their first use.
template <class Event>
struct Series {
  std::unordered_map<std::string, std::size_t> positions;
  std::vector<std::pair<std::string, std::vector<Event>>> rows;
  std::size_t offered = 0;

  void add(const std::string& name, Event event) {
    if (++offered > most_events) {
      return;
    }
    const auto [entry, is_new] = positions.try_emplace(name, rows.size());
    if (is_new) {
      rows.emplace_back(name, std::vector<Event>());
    }
    rows[entry->second].second.push_back(std::move(event));
  }
};

std::string json_string(const std::string& text) { return std::string(trim(to_json(text))); }

void write_process(std::string& out, std::size_t process, const std::string& name) {
  out += fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}},)"
                     "\n",
                     process, json_string(name));
}

/// Viewers drop spans that overlap on one thread, so each goes to the first lane that is free.
void write_spans(std::string& out, std::size_t process, std::vector<Span> spans) {
  std::stable_sort(spans.begin(), spans.end(),
                   [](const Span& a, const Span& b) { return a.start < b.start; });
  using Lane = std::pair<Duration, std::size_t>;
  std::priority_queue<Lane, std::vector<Lane>, std::greater<>> busy_until;
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> free;
  for (const Span& span : spans) {
    for (; !busy_until.empty() && busy_until.top().first <= span.start; busy_until.pop()) {
      free.push(busy_until.top().second);
    }
    if (free.empty()) {
      free.push(busy_until.size() + 1);
    }
    const std::size_t lane = free.top();
    free.pop();
    busy_until.emplace(span.end, lane);
    // Viewers count in nanoseconds. Rounding both ends keeps neighbours from overlapping.
    const double start = std::round(in_us(span.start) * 1e3);
    const double end = std::round(in_us(span.end) * 1e3);
    out += fmt::format(R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}},)"
                       "\n",
                       json_string(span.name), process, lane, start / 1e3, (end - start) / 1e3);
  }
}

}  // namespace

struct Trace::State {
  Series<Span> tracks;
  Series<Sample> counters;
};

Trace::Trace() : state_(std::make_unique<State>()) {}

Trace::~Trace() = default;

void Trace::add_span(const std::string& track, const std::string& name, Duration start,
                     Duration end) {
  state_->tracks.add(track, {name, start, end});
}

void Trace::add_utilisation(const std::string& resource, Duration time, double share) {
  state_->counters.add(resource, {time, share});
}

bool Trace::truncated() const {
  return std::max(state_->tracks.offered, state_->counters.offered) > most_events;
}

std::string Trace::to_json() const {
  std::string out = "{\"format\":1,\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";
  auto tracks = state_->tracks.rows;
  // Shorter names first, so that gpu2 comes before gpu10.
  std::sort(tracks.begin(), tracks.end(), [](const auto& a, const auto& b) {
    return a.first.size() != b.first.size() ? a.first.size() < b.first.size() : a.first < b.first;
  });
  std::size_t process = 1;
  for (auto& [track, spans] : tracks) {
    write_process(out, process, track);
    write_spans(out, process++, std::move(spans));
  }
  if (!state_->counters.rows.empty()) {
    write_process(out, process, "link utilisation");
  }
  for (const auto& [resource, samples] : state_->counters.rows) {
    const std::string name = json_string(resource);
    for (const auto& [time, share] : samples) {
      out += fmt::format(R"({{"ph":"C","name":{},"pid":{},"ts":{:.3f},"args":{{"share":{:.6g}}}}},)"
                         "\n",
                         name, process, in_us(time), share);
    }
  }
  if (out.ends_with(",\n")) {
    out.erase(out.size() - 2, 1);
  }
  return out + "]}\n";
}

}  // namespace fabricast
