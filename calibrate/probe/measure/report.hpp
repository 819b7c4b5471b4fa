#pragma once

#include <string>
#include <vector>

#include "device.hpp"
#include "json_text.hpp"

// The probe's output, format 1. Fields may be added, but never renamed or given a new meaning.
namespace fabricast::probe {

struct Summary {
  Microseconds median{};
  /// The range of the middle half of the samples, as a share of the median.
  double spread = 0;
};
/// Throws without samples.
Summary summarise(std::vector<Microseconds> samples);

Json to_json(const Machine& machine);
Json to_json(const NcclView& view);

/// Runs the test, and gives its entry in `results`.
Json measure(Device& device, const Test& test, int rounds);
bool shows_wrong_bytes(const Json& result);
/// The entry for a test that gave no figures.
Json failure(const std::string& series, const std::string& cause);

struct Report {
  bool quick = false;
  /// False until every test has been tried.
  bool complete = false;
  Json machine = Json::object({});
  Json nccl = to_json(NcclView{});
  std::vector<Json> results;

  [[nodiscard]] std::string text() const;
};

}  // namespace fabricast::probe
