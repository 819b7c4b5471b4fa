#include "tools/render/collective_explanation.hpp"

#include <fmt/core.h>

#include "collectives/choice/ring_search.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

constexpr std::size_t shown_hops = 24;
constexpr std::size_t shown_resources = 4;

Value hops_of(const Group& group, const Ring& ring, std::string& text) {
  Value hops = Value::list();
  const std::size_t n = group.ranks() > 1 ? ring.order.size() : 0;
  for (std::size_t position = 0; position < n; ++position) {
    const int src = ring.order[position];
    const int dst = ring.order[(position + 1) % n];
    const std::string path = path_class_names(group.path(src, dst));
    const std::string transport = transport_names(group.transport(src, dst));
    hops.push(Value::table({{"src", group.gpus()[src]},
                            {"dst", group.gpus()[dst]},
                            {"path", path},
                            {"transport", transport}}));
    if (position < shown_hops) {
      text += fmt::format(" -{}/{}-> {}", path, transport, group.gpus()[dst]);
    }
  }
  text += n > shown_hops ? " ..." : "";
  return hops;
}

Value busiest_of(const Fabric& fabric, Bytes size, const CollectiveResult& result,
                 std::string& text) {
  Value busiest = Value::list();
  for (std::size_t rank = 0; rank < std::min(result.load.size(), shown_resources); ++rank) {
    const Resource& resource = fabric.resources()[result.load[rank].resource];
    const double share = size * result.load[rank].weight / resource.capacity / result.time;
    busiest.push(Value::table({{"resource", resource.name},
                               {"capacity_gb_s", in_gb_s(resource.capacity)},
                               {"utilisation", share}}));
    text += fmt::format("{} {} {}", rank == 0 ? "" : ",", resource.name, percent(share));
  }
  return busiest;
}

Value fields_of(const Alternative& other) {
  return Value::table({{"change", other.change},
                       {"set", other.setting},
                       {"time_us", in_us(other.result.time)},
                       {"collapse_risk", other.result.collapse_risk}});
}

}  // namespace

CollectiveExplanation explain_rings(const Communicator& communicator) {
  const RingSet& rings = communicator.rings();
  const Group& group = communicator.group();
  CollectiveExplanation explanation{Value::list(), ""};
  explanation.text =
      rings.found
          ? fmt::format("The library plans {} ring{} of {}, on {} channels.\n", rings.orders.size(),
                        rings.orders.size() == 1 ? "" : "s", to_text(rings.rate), rings.channels)
          : wrapped(fmt::format(
                "No ring fits NCCL's planning bandwidths. It falls back on rank order with {} "
                "channels, and rates that at 0.1 GB/s, which makes it drop LL from about 4 KiB.",
                rings.channels));
  for (const Ring& ring : rings.deal(rings.channels)) {
    std::string line = fmt::format("{} channels: {}", ring.channels, group.gpus()[ring.order[0]]);
    explanation.fields.push(
        Value::table({{"channels", ring.channels}, {"hops", hops_of(group, ring, line)}}));
    explanation.text += "  " + wrapped(line, "    ");
  }
  return explanation;
}

CollectiveExplanation explain_run(const Communicator& communicator, Operation operation, Bytes size,
                                  const CollectiveResult& result) {
  const std::string reason = communicator.reason_for_choice(operation, size);
  std::string busiest = "Busiest:";
  Value fields =
      Value::table({{"reason", reason},
                    {"busiest", busiest_of(communicator.group().fabric(), size, result, busiest)}});
  std::string text =
      fmt::format("{}: {} {} in {}\n  {}  {}", to_text(size), algorithm_names(result.algorithm),
                  protocol_names(result.protocol), to_text(result.time), wrapped(reason, "    "),
                  wrapped(result.load.empty() ? "No link is used." : busiest, "    "));
  Value algorithms = Value::list();
  std::string times = "Simulated:";
  for (const Alternative& other : other_algorithms(communicator, operation, size)) {
    times += fmt::format("{} {} {}{}", algorithms.items().empty() ? "" : ",", other.change,
                         to_text(other.result.time),
                         other.result.collapse_risk ? " (may collapse)" : "");
    algorithms.push(fields_of(other));
  }
  if (!algorithms.items().empty()) {
    text += "  " + wrapped(times, "    ");
  }
  Value settings = Value::list();
  for (const Alternative& faster :
       faster_free_settings(communicator, operation, size, result.time)) {
    settings.push(fields_of(faster));
    text += "  " + wrapped(advice_for(faster, size, result.time), "    ");
  }
  fields.set("algorithms", algorithms);
  fields.set("faster_settings", settings);
  return {fields, text};
}

std::string advice_for(const Alternative& faster, Bytes size, Duration time) {
  return fmt::format(
      "{} costs nothing and would make {} {:.1f} times as fast (simulate it with --set {}){}",
      faster.change, to_text(size), time / faster.result.time, faster.setting,
      faster.result.collapse_risk
          ? "; but GPUs behind one uplink would then write to several remote root ports, which "
            "has collapsed on real hardware, so measure it first"
          : "");
}

}  // namespace fabricast
