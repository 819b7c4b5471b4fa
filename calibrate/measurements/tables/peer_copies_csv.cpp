#include <fmt/core.h>

#include "base/error.hpp"
#include "calibrate/measurements/tables/cells.hpp"
#include "calibrate/measurements/tables/readers.hpp"

namespace fabricast {
namespace {

/// A few copy-engine rates say less about a machine's collectives than its sweeps do.
constexpr double peer_copy_weight = 0.4;

Simulator simulator_of(const Fabric& fabric, int src, int dst) {
  fabric.check_gpus({src, dst}, "src and dst");
  return [route = fabric.route(src, dst)](const Row&) -> RowOutcome {
    return {.predicted = {in_gb_s(route.bandwidth)},
            .details = Value::table({{"path", path_class_names(route.path)},
                                     {"transport", transport_names(route.transport)}})};
  };
}

}  // namespace

// The latency column averages queued copies, which is not the delay of a route; it is not scored.
Table peer_copies_table(std::string_view text, const std::string& file, Machines& machines) {
  Table table;
  for (Cells cells(text, file, {"fabric", "src", "dst", "p2p", "one_way_gb_s"}, &machines.warnings);
       cells.next_row();) {
    const Machine& machine = machines.find(cells.text("fabric"), cells.place("fabric"));
    const int src = cells.count("src", 0);
    const int dst = cells.count("dst", 0);
    if (src == dst) {
      throw InputError(cells.place("dst"), "a peer copy needs two different GPUs");
    }
    const bool p2p = index_of_name("p2p setting", cells.text("p2p"), {"off", "on", "false", "true"},
                                   cells.place("p2p")) %
                         2 ==
                     1;
    const std::optional<double> rate = cells.reported("one_way_gb_s");
    if (!rate) {
      continue;
    }
    std::vector<std::string> overrides{p2p ? "pcie.p2p=true" : "pcie.p2p=false"};
    if (!p2p) {
      overrides.emplace_back("nvlink.kind=none");
    }
    const char* state = p2p ? "on" : "off";
    // Without P2P the driver stages a copy in its own way, which is not how NCCL stages.
    const Row row{
        .index = cells.index(),
        .place = cells.place(),
        .columns = Value::table(
            {{"src", src}, {"dst", dst}, {"p2p", state}, {"source", cells.text("source")}}),
        .label = fmt::format("copy from GPU {} to {}, P2P {}", src, dst, state),
        .quantity = "one_way_gb_s",
        .figures = {{p2p ? "peer copy" : "staged copy", *rate, p2p ? peer_copy_weight : 0}}};
    table.setups.push_back(
        {machine,
         {row},
         [fabric = machines.fabric(machine, overrides), src, dst](const Parameters& parameters) {
           return simulator_of(fabric.build(parameters), src, dst);
         }});
  }
  return table;
}

}  // namespace fabricast
