#include "tools/cli/fabric_flags.hpp"
#include "tools/render/fabric_drawing.hpp"
#include "tools/render/fabric_text.hpp"

namespace fabricast {
namespace {

Value pair_fields(const std::vector<GpuPair>& pairs) {
  Value rows = Value::list();
  for (const GpuPair& pair : pairs) {
    rows.push(Value::table({{"src", pair.src},
                            {"dst", pair.dst},
                            {"path", path_class_names(pair.route.path)},
                            {"transport", transport_names(pair.route.transport)},
                            {"bandwidth_gb_s", in_gb_s(pair.route.bandwidth)},
                            {"latency_us", in_us(pair.route.latency)}}));
  }
  return rows;
}

Value figure_fields(const std::vector<FigureOrigin>& figures) {
  const auto if_any = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  Value rows = Value::list();
  for (const FigureOrigin& figure : figures) {
    rows.push(Value::table({{"part", if_any(figure.part)},
                            {"name", figure.name},
                            {"value", figure.value},
                            {"basis", figure.basis},
                            {"source", if_any(figure.source)}}));
  }
  return rows;
}

Value summary_fields(const FabricSummary& summary) {
  const FabricSpec& spec = summary.fabric.spec();
  const auto& cut = summary.bisection;
  Value fields = Value::table({{"fabric", spec.id},
                               {"name", spec.name},
                               {"gpu", spec.gpu_assumed ? Value() : spec.gpu.id},
                               {"gpus", summary.fabric.gpu_count()},
                               {"sockets", summary.sockets},
                               {"nodes", spec.cluster.nodes},
                               {"nics", spec.cluster.nics},
                               {"nic_bandwidth_gb_s", in_gb_s(spec.cluster.nic_bandwidth)},
                               {"bisection_gb_s", cut ? in_gb_s(cut->bandwidth) : Value()},
                               {"bisection_exact", cut && cut->exact},
                               {"switch_groups", summary.switch_groups},
                               {"nvlinks", summary.nvlinks},
                               {"all_pairs", summary.all_pairs}});
  fields.append("pairs", pair_fields(summary.pairs));
  fields.append("figures", figure_fields(summary.figures));
  return fields;
}

Output show(const Arguments& arguments) {
  const FabricSpec spec = load_given_fabric(arguments, "FABRIC");
  const std::string format = arguments.format();
  if (format == "dot" || format == "svg") {
    const Fabric fabric(spec);
    return {.text = format == "dot" ? fabric_dot(fabric) : fabric_svg(fabric)};
  }
  const FabricSummary summary = summarise(
      spec, arguments.has("--gpus") ? arguments.value("--gpus").as_gpu_list() : GpuList());
  Output output{.warnings = summary.warnings};
  if (format == "json") {
    output.fields = summary_fields(summary);
  } else if (format == "csv") {
    output.csv_rows = pair_fields(summary.pairs);
  } else {
    output.text = fabric_text(summary);
  }
  return output;
}

}  // namespace

Command show_command() {
  return {.name = "show",
          .summary = "Print or draw a fabric's wiring, paths and bisection bandwidth",
          .examples = {"fabricast show dual-switch-144",
                       "fabricast show dual-switch-144 --set pcie.p2p=false",
                       "fabricast show dgx1-v100 --format svg"},
          .flags = with_fabric_overrides(
              {{.name = "FABRIC",
                .value = "FABRIC",
                .help = "A preset's name or a fabric file",
                .required = true},
               {"--gpus", "LIST", "Show the pairs among these GPUs (default: all)"}}),
          .own_formats = {"dot", "svg"},
          .run = show};
}

}  // namespace fabricast
