#pragma once

#include <memory>
#include <string>

#include "base/quantity.hpp"

namespace fabricast {

/// A timeline in Chrome's trace format, which Perfetto opens. It keeps a bounded number of events.
class Trace {
 public:
  Trace();
  ~Trace();

  /// `track` is a row of the timeline, such as "gpu0". Spans on a track may overlap.
  void add_span(const std::string& track, const std::string& name, Duration start, Duration end);
  /// The share of a resource in use from `time` on.
  void add_utilisation(const std::string& resource, Duration time, double share);

  /// Whether events were dropped to stay within the bound.
  [[nodiscard]] bool truncated() const;
  [[nodiscard]] std::string to_json() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast
