#include "api/commands/show.hpp"

#include "api/fields.hpp"
#include "api/flags.hpp"

namespace fabricast {
namespace {

ShowRequest read_request(const Arguments& arguments) {
  return {
      given_fabric(arguments), arguments.gpus(),
      arguments.format() == "dot" || arguments.format() == "svg" || arguments.format() == "toml"};
}

Value pair_fields(const GpuPair& pair) {
  return Value::table({{"src", pair.src},
                       {"dst", pair.dst},
                       {"path", path_class_names(pair.route.path)},
                       {"transport", transport_names(pair.route.transport)},
                       {"bandwidth_gb_s", in_gb_s(pair.route.bandwidth)},
                       {"latency_us", in_us(pair.route.latency)}});
}

Value figure_fields(const FigureOrigin& figure) {
  return Value::table({{"part", unless_empty(figure.part)},
                       {"name", figure.name},
                       {"value", figure.value},
                       {"basis", figure.basis ? basis_names(*figure.basis) : "sourced"},
                       {"source", unless_empty(figure.source)}});
}

}  // namespace

ShowResult::ShowResult(ShowRequest given)
    : request(std::move(given)),
      summary(request.wiring_only ? FabricSummary{Fabric(request.spec)}
                                  : summarise(request.spec, request.gpus)) {
  warnings = request.spec.warnings;
  warnings.add(summary.warnings);
  repeatable = false;
}

Value ShowResult::rows() const { return list_of(summary.pairs, pair_fields); }

Value ShowResult::fields() const {
  const FabricSpec& spec = summary.fabric.spec();
  const auto& cut = summary.bisection;
  Value all = Value::table({{"fabric", spec.id},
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
  all.append("pairs", rows());
  all.append("figures", list_of(summary.figures, figure_fields));
  return all;
}

Command show_command() {
  return {.name = "show",
          .summary = "Print or draw a fabric's wiring, paths and bisection bandwidth",
          .examples = {"fabricast show dual-switch-144",
                       "fabricast show dual-switch-144 --set pcie.p2p=false",
                       "fabricast show dgx1-v100 --format svg"},
          .flags = with_fabric_overrides(
              {{"FABRIC", "FABRIC", fabric_flag().help, true},
               {"--gpus", "LIST", "Show the pairs among these GPUs (default: all)"}}),
          .own_formats = {"dot", "svg", "toml"},
          .unused_tables = {"serving", "cost", "collectives"},
          .run = answer<ShowResult, read_request>};
}

}  // namespace fabricast
