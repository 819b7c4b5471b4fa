#include "api/commands/collective.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "collectives/choice/ring_search.hpp"
#include "tools/render/fabric_drawing.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

constexpr std::size_t shown_hops = 24;

std::string rings_text(const Communicator& communicator, const Value& fields) {
  const RingSet& rings = communicator.rings();
  std::string text =
      rings.found
          ? fmt::format("The library plans {} ring{} of {}, on {} channels.\n", rings.orders.size(),
                        rings.orders.size() == 1 ? "" : "s", to_text(rings.rate), rings.channels)
          : wrapped(fmt::format(
                "No ring fits NCCL's planning bandwidths. It falls back on PCIe order with {} "
                "channels, and rates that at 0.1 GB/s, which makes it drop LL from about 4 KiB.",
                rings.channels));
  for (const Value& ring : fields.items()) {
    const std::vector<Value>& hops = ring.at("hops").items();
    const Value first = hops.empty() ? communicator.group().gpus().front() : hops.front().at("src");
    std::string line = ring.at("channels").as_text() + " channels: " + first.as_text();
    for (std::size_t hop = 0; hop < std::min(hops.size(), shown_hops); ++hop) {
      line += fmt::format(" -{}/{}-> {}", hops[hop].at("path").as_text(),
                          hops[hop].at("transport").as_text(), hops[hop].at("dst").as_text());
    }
    text += "  " + wrapped(line + (hops.size() > shown_hops ? " ..." : ""), "    ");
  }
  return text;
}

std::string explanation_text(const SweptSize& run, const Value& fields) {
  std::string text =
      fmt::format("{}: {} {} in {}\n", to_text(run.size), algorithm_names(run.result.algorithm),
                  protocol_names(run.result.protocol), to_text(run.result.time));
  const auto add = [&](const std::string& sentence) { text += "  " + wrapped(sentence, "    "); };
  add(run.reason);
  std::vector<std::string> busiest;
  for (const Value& usage : fields.at("busiest").items()) {
    busiest.push_back(usage.at("resource").as_text() + " " +
                      percent(usage.at("utilisation").as_number()));
  }
  add(busiest.empty() ? "No link is used." : "Busiest: " + join(busiest, ", "));
  std::vector<std::string> times;
  times.reserve(run.algorithms.size());
  for (const Alternative& other : run.algorithms) {
    times.push_back(other.change + " " + to_text(other.result.time) +
                    (other.result.collapse_risk ? " (may collapse)" : ""));
  }
  if (!times.empty()) {
    add("Simulated: " + join(times, ", "));
  }
  for (const Alternative& faster : run.faster_settings) {
    add(advice_for(faster, run));
  }
  return text;
}

}  // namespace

std::string text_of(const CollectiveSweep& result) {
  const Group& group = result.request.communicator.group();
  const Value fields = result.fields();
  const Value& rows = fields.at("results");
  std::string text =
      fmt::format("Simulated {} on GPUs {} of {}\n\n", operation_names(result.request.operation),
                  to_text(group.gpus()), title_of(group.fabric().spec()));
  text += table_of(
      rows, {column("size (B)", "bytes", "{:.0f}"), column("time (us)", "time_us", "{:.2f}"),
             column("algbw (GB/s)", "algbw_gb_s", "{:.2f}"),
             column("busbw (GB/s)", "busbw_gb_s", "{:.2f}"), column("algorithm", "algorithm"),
             column("protocol", "protocol"), column("channels", "channels"),
             column("bottleneck", "bottleneck")});
  if (result.request.explain) {
    text += "\n" + rings_text(result.request.communicator, fields.at("rings"));
    for (std::size_t row = 0; row < result.runs.size(); ++row) {
      text += "\n" + explanation_text(result.runs[row], rows.items()[row].at("explanation"));
    }
  }
  return text;
}

std::string busiest_link_svg(const CollectiveSweep& result) {
  const Fabric& fabric = result.request.communicator.group().fabric();
  const SweptSize& run = *std::ranges::max_element(result.runs, {}, &SweptSize::size);
  for (const Usage& usage : run.result.load) {
    if (fabric.link_of(usage.resource) != nullptr) {
      const Rate capacity = fabric.resources()[usage.resource].capacity;
      return fabric_svg(fabric, fabric.bottleneck_at(usage.resource),
                        fmt::format("Busiest link in {} of {}, {:.0f}% used",
                                    operation_names(result.request.operation), to_text(run.size),
                                    100 * (run.size * usage.weight / capacity / run.result.time)));
    }
  }
  return fabric_svg(fabric);
}

}  // namespace fabricast
