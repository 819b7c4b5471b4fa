#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "collectives/choice/choice.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/cli/trace_flag.hpp"
#include "tools/render/collective_explanation.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_sizes = 4096;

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

CollectiveSettings settings_from(const Arguments& arguments, const Fabric& fabric,
                                 Operation operation) {
  CollectiveSettings settings = fabric.spec().collectives;
  if (arguments.has("--algorithm")) {
    settings.algorithm = algorithm_names.parse(arguments.text("--algorithm"), "--algorithm");
    if (!implements(settings.algorithm, operation)) {
      throw InputError("--algorithm", fmt::format("{} has no {}; leave the flag out",
                                                  algorithm_names(settings.algorithm),
                                                  operation_names(operation)));
    }
  }
  if (arguments.has("--protocol")) {
    settings.protocol = protocol_names.parse(arguments.text("--protocol"), "--protocol");
  }
  return settings;
}

GpuList gpus_from(const Arguments& arguments, const Fabric& fabric) {
  if (!arguments.has("--gpus")) {
    return first_gpus(fabric.gpu_count());
  }
  GpuList gpus = arguments.value("--gpus").as_gpu_list();
  fabric.check_gpus(gpus, "--gpus");
  return gpus;
}

Value add_row(TextTable& table, Bytes size, double factor, const CollectiveResult& result) {
  const double algbw = result.time > Duration() ? in_gb_s(size / result.time) : 0;
  table.add_row({fmt::format("{:.0f}", in_bytes(size)), fmt::format("{:.2f}", in_us(result.time)),
                 fmt::format("{:.2f}", algbw), fmt::format("{:.2f}", algbw * factor),
                 algorithm_names(result.algorithm), protocol_names(result.protocol),
                 std::to_string(result.channels), to_text(result.bottleneck)});
  return Value::table({{"bytes", in_bytes(size)},
                       {"time_us", in_us(result.time)},
                       {"algbw_gb_s", algbw},
                       {"busbw_gb_s", algbw * factor},
                       {"algorithm", algorithm_names(result.algorithm)},
                       {"protocol", protocol_names(result.protocol)},
                       {"channels", result.channels},
                       {"bottleneck", to_text(result.bottleneck)}});
}

Output run(const Arguments& arguments) {
  const Operation operation = operation_names.parse(arguments.text("--op"), "--op");
  const std::vector<Bytes> sizes = parse_sizes(arguments.text("--sizes"));
  const Fabric fabric(load_given_fabric(arguments));
  const GpuList gpus = gpus_from(arguments, fabric);
  const Communicator communicator(fabric, {gpus}, settings_from(arguments, fabric, operation));
  const auto largest = static_cast<std::size_t>(std::ranges::max_element(sizes) - sizes.begin());

  const TraceFile trace(arguments);
  std::vector<CollectiveResult> results(sizes.size());
  parallel_for(
      sizes.size(),
      [&](std::size_t row) {
        results[row] =
            communicator.run(operation, sizes[row], row == largest ? trace.trace() : nullptr);
      },
      arguments.workers());

  Output output;
  const bool explain = arguments.has("--explain");
  TextTable table({"size (B)", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "algorithm", "protocol",
                   "channels", "bottleneck"});
  Value rows = Value::list();
  std::string explanations;
  for (std::size_t row = 0; row < sizes.size(); ++row) {
    Value fields = add_row(table, sizes[row], bus_factor(operation, communicator.group().ranks()),
                           results[row]);
    if (explain) {
      const CollectiveExplanation why =
          explain_run(communicator, operation, sizes[row], results[row]);
      fields.set("explanation", why.fields);
      explanations += "\n" + why.text;
    }
    rows.push(std::move(fields));
    output.warnings.add(results[row].warnings);
  }
  output.fields = Value::table({{"fabric", fabric.spec().id},
                                {"op", operation_names(operation)},
                                {"gpus", gpus},
                                {"results", rows}});
  output.text = fmt::format("Simulated {} on GPUs {} of {}\n\n{}", operation_names(operation),
                            to_text(gpus), fabric.spec().id, table.render());
  if (explain) {
    const CollectiveExplanation rings = explain_rings(communicator);
    output.fields.set("rings", rings.fields);
    output.text += "\n" + rings.text + explanations;
  } else if (communicator.group().hosts().size() == 1) {
    const Duration time = results[largest].time;
    const auto faster = faster_free_settings(communicator, operation, sizes[largest], time);
    if (!faster.empty()) {
      output.warnings.add(advice_for(faster.front(), sizes[largest], time));
    }
  }
  trace.save(output.warnings);
  return output;
}

}  // namespace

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
      .run = run};
}

}  // namespace fabricast
