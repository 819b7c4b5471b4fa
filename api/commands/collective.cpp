#include "api/commands/collective.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "base/text.hpp"
#include "collectives/choice/choice.hpp"
#include "collectives/choice/ring_search.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_sizes = 4096;
constexpr std::size_t busiest_listed = 4;

std::vector<Bytes> parse_sizes(const std::string& text) {
  const std::string flag = "--sizes";
  std::vector<Bytes> sizes;
  for (const std::string_view item : words(text, ",")) {
    const std::vector<std::string_view> ends = split(item, ':');
    const Bytes first = parse_bytes(ends.front(), flag);
    const Bytes last = parse_bytes(ends.back(), flag);
    if (ends.size() > 2 || first < bytes(1) || last < first) {
      throw InputError(flag, in_quotes(item) +
                                 " is no size of a byte or more, nor a rising range; "
                                 "write it like '4K,1M' or '8:1G'");
    }
    for (Bytes size = first; size <= last; size *= 2) {
      sizes.push_back(bytes(std::round(in_bytes(size))));
    }
  }
  if (sizes.empty() || sizes.size() > most_sizes) {
    throw InputError(flag, fmt::format("give 1 to {} sizes, like '4K,1M' or '8:1G'", most_sizes));
  }
  return sizes;
}

CollectiveRequest read_request(const Arguments& arguments) {
  const Operation operation = *arguments.choice("--op", operation_names);
  const std::vector<Bytes> sizes = parse_sizes(*arguments.text("--sizes"));
  const Fabric fabric(given_fabric(arguments));
  const GpuList gpus = arguments.has("--gpus") ? arguments.gpus() : first_gpus(fabric.gpu_count());
  fabric.check_gpus(gpus, "--gpus");
  CollectiveSettings settings = fabric.spec().collectives;
  settings.algorithm =
      arguments.choice("--algorithm", algorithm_names).value_or(settings.algorithm);
  if (arguments.has("--algorithm") && !implements(settings.algorithm, operation)) {
    throw InputError("--algorithm",
                     fmt::format("{} has no {}; leave the flag out",
                                 algorithm_names(settings.algorithm), operation_names(operation)));
  }
  settings.protocol = arguments.choice("--protocol", protocol_names).value_or(settings.protocol);
  return {.operation = operation,
          .sizes = sizes,
          .communicator = Communicator(fabric, {gpus}, settings),
          .explain = arguments.has("--explain"),
          .advise = !arguments.has("--explain"),
          .trace_file = arguments.text("--trace"),
          .workers = arguments.workers()};
}

Value ring_fields(const Group& group, const Ring& ring) {
  Value hops = Value::list();
  const std::size_t count = group.ranks() > 1 ? ring.order.size() : 0;
  for (std::size_t position = 0; position < count; ++position) {
    const int src = ring.order[position];
    const int dst = ring.order[(position + 1) % count];
    hops.push(Value::table({{"src", group.gpus()[src]},
                            {"dst", group.gpus()[dst]},
                            {"path", path_class_names(group.path(src, dst))},
                            {"transport", transport_names(group.transport(src, dst))}}));
  }
  return Value::table({{"channels", ring.channels}, {"hops", hops}});
}

Value alternative_fields(const Alternative& other) {
  return Value::table({{"change", other.change},
                       {"set", other.setting},
                       {"time_us", in_us(other.result.time)},
                       {"collapse_risk", other.result.collapse_risk}});
}

Value explanation_fields(const Fabric& fabric, const SweptSize& run) {
  std::vector<Usage> busiest = run.result.load;
  busiest.resize(std::min(busiest.size(), busiest_listed));
  const auto usage_fields = [&](const Usage& usage) {
    const Resource& resource = fabric.resources()[usage.resource];
    return Value::table(
        {{"resource", resource.name},
         {"capacity_gb_s", in_gb_s(resource.capacity)},
         {"utilisation", run.size * usage.weight / resource.capacity / run.result.time}});
  };
  return Value::table({{"reason", run.reason},
                       {"busiest", list_of(busiest, usage_fields)},
                       {"algorithms", list_of(run.algorithms, alternative_fields)},
                       {"faster_settings", list_of(run.faster_settings, alternative_fields)}});
}

Value run_fields(const CollectiveRequest& request, const SweptSize& run) {
  const Group& group = request.communicator.group();
  const CollectiveResult& result = run.result;
  const double algbw = result.time > Duration() ? in_gb_s(run.size / result.time) : 0;
  Value row = Value::table({{"bytes", in_bytes(run.size)},
                            {"time_us", in_us(result.time)},
                            {"algbw_gb_s", algbw},
                            {"busbw_gb_s", algbw * bus_factor(request.operation, group.ranks())},
                            {"algorithm", algorithm_names(result.algorithm)},
                            {"protocol", protocol_names(result.protocol)},
                            {"channels", result.channels},
                            {"bottleneck", to_text(result.bottleneck)}});
  if (request.explain) {
    row.set("explanation", explanation_fields(group.fabric(), run));
  }
  return row;
}

}  // namespace

std::string advice_for(const Alternative& faster, const SweptSize& run) {
  return fmt::format(
      "{} costs nothing and would make {} {:.1f} times as fast (simulate it with --set {}){}",
      faster.change, to_text(run.size), run.result.time / faster.result.time, faster.setting,
      faster.result.collapse_risk
          ? "; but GPUs behind one uplink would then write to several remote root ports, which "
            "has collapsed on real hardware, so measure it first"
          : "");
}

CollectiveSweep::CollectiveSweep(CollectiveRequest given)
    : request(std::move(given)), runs(request.sizes.size()) {
  const Communicator& communicator = request.communicator;
  const Operation operation = request.operation;
  const SweptSize& largest = runs[std::ranges::max_element(request.sizes) - request.sizes.begin()];
  const TraceFile trace(request.trace_file);
  const auto time = [&](std::size_t index) {
    SweptSize& run = runs[index];
    run.size = request.sizes[index];
    run.result = communicator.run(operation, run.size, &run == &largest ? trace.trace() : nullptr);
    if (request.explain) {
      run.reason = communicator.reason_for_choice(operation, run.size);
      run.algorithms = other_algorithms(communicator, operation, run.size);
      run.faster_settings =
          faster_free_settings(communicator, operation, run.size, run.result.time);
    }
  };
  parallel_for(runs.size(), time, request.workers);
  warnings = communicator.group().fabric().spec().warnings;
  for (const SweptSize& run : runs) {
    warnings.add(run.result.warnings);
  }
  if (request.advise && communicator.group().hosts().size() == 1) {
    const auto faster =
        faster_free_settings(communicator, operation, largest.size, largest.result.time);
    if (!faster.empty()) {
      warnings.add(advice_for(faster.front(), largest));
    }
  }
  trace.add_to(*this);
}

Value CollectiveSweep::fields() const {
  const Group& group = request.communicator.group();
  Value all = Value::table(
      {{"fabric", group.fabric().spec().id},
       {"op", operation_names(request.operation)},
       {"gpus", group.gpus()},
       {"results", list_of(runs, [&](const SweptSize& run) { return run_fields(request, run); })}});
  if (request.explain) {
    const RingSet& rings = request.communicator.rings();
    all.set("rings", list_of(rings.deal(rings.channels),
                             [&](const Ring& ring) { return ring_fields(group, ring); }));
  }
  return all;
}

Command collective_command() {
  return {
      .name = "collective",
      .summary = "Time a collective on a fabric, in the style of nccl-tests",
      .examples =
          {"fabricast collective --fabric dual-switch-144 --op all_reduce --sizes 8:1G",
           "fabricast collective --fabric hgx-h100 --op all_to_all --sizes 4K,1M --gpus 0-3",
           "fabricast collective --fabric dual-switch-144 --op all_reduce --sizes 64M "
           "--explain"},
      .flags = with_fabric_overrides(
          {fabric_flag(),
           {"--op", "OP",
            "all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, reduce, send_recv or "
            "send",
            true},
           {"--sizes", "LIST", "Sizes as in nccl-tests: 4K,1M, or 8:1G for each doubling", true},
           {"--gpus", "LIST", "The GPUs in rank order, such as 0-3 (default: all)"},
           {"--algorithm", "NAME",
            "auto, ring, tree, nvls, in-switch, one-shot, two-shot, direct, halving-doubling or "
            "hierarchical"},
           {"--protocol", "NAME", "auto, ll, ll128 or simple"},
           {"--explain", "", "Show the rings, the reasons, and what would be faster"},
           trace_flag(),
           threads_flag()}),
      .own_formats = {"svg"},
      .unused_tables = {"serving", "cost"},
      .run = answer<CollectiveSweep, read_request>};
}

}  // namespace fabricast
