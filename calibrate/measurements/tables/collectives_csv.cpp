#include "calibrate/measurements/tables/collectives_csv.hpp"

#include <map>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/measurements/intervals.hpp"
#include "calibrate/measurements/tables/cells.hpp"
#include "calibrate/measurements/tables/readers.hpp"
#include "collectives/communicator.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {
namespace {

double weight_of(const Sweep& sweep, const MeasuredFabric& fabric) {
  // A larger sweep is only scored: one would cost a fit more than all the others together.
  constexpr int most_gpus_fitted = 64;
  // Sources say little of their networks, whose errors must not move the GPUs' parameters.
  constexpr double cluster_weight = 0.3;
  const FabricSpec* spec = fabric.spec();
  if (spec == nullptr) {
    return 1;
  }
  const std::ptrdiff_t gpus = sweep.gpus.empty()
                                  ? std::ptrdiff_t{spec->gpu_count} * spec->cluster.nodes
                                  : std::ssize(sweep.gpus);
  return gpus > most_gpus_fitted ? 0 : spec->cluster.nodes > 1 ? cluster_weight : 1;
}

Row row_of(const Sweep& sweep, const TimedSize& timed) {
  const std::string operation = operation_names(sweep.operation);
  const std::string gpus = to_text(sweep.gpus);
  return {.index = timed.index,
          .place = timed.place,
          .columns = Value::table({{"op", operation},
                                   {"gpus", gpus},
                                   {"bytes", in_bytes(timed.size)},
                                   {"set", join(sweep.overrides, " ")},
                                   {"source", sweep.source}}),
          .label = fmt::format("{} of {} on {}", operation, to_text(timed.size),
                               gpus.empty() ? "all GPUs" : gpus),
          .quantity = "time_us",
          .figures = {{"collective time", in_us(timed.time)}}};
}

Simulator simulator_of(const Fabric& fabric, Operation operation, const GpuList& named) {
  const GpuList gpus = named.empty() ? first_gpus(fabric.gpu_count()) : named;
  fabric.check_gpus(gpus, "gpus");
  return [fabric, operation,
          communicator = Communicator(fabric, {gpus}, fabric.spec().collectives)](
             const Row& row) -> RowOutcome {
    const CollectiveResult result =
        communicator.run(operation, bytes(row.columns.at("bytes").as_number()));
    auto errors = std::make_shared<ErrorSources>();
    add_collective_errors({{result.mechanism, 1}}, fabric.spec().id, fabric.parameters(), *errors);
    return {.predicted = {in_us(result.time)},
            .details = Value::table({{"algorithm", algorithm_names(result.algorithm)},
                                     {"protocol", protocol_names(result.protocol)},
                                     {"channels", result.channels},
                                     {"bottleneck", to_text(result.bottleneck)},
                                     {"mechanism", result.mechanism.kind}}),
            .errors = std::move(errors)};
  };
}

}  // namespace

std::vector<Sweep> read_sweeps(std::string_view text, const std::string& file, Warnings& warnings) {
  std::vector<Sweep> sweeps;
  std::map<std::string, std::size_t> positions;
  for (Cells cells(text, file, {"op", "bytes", "time_us"}, &warnings); cells.next_row();) {
    const Bytes size = cells.size("bytes");
    if (size == bytes(0)) {
      continue;
    }
    Sweep sweep{.fabric = cells.text("fabric"),
                .overrides = cells.overrides("set"),
                .operation = cells.choice("op", operation_names),
                .gpus = cells.gpus("gpus"),
                .source = cells.text("source")};
    const std::string key = join({sweep.fabric, cells.text("set"), operation_names(sweep.operation),
                                  to_text(sweep.gpus), sweep.source},
                                 "\n");
    const auto [position, is_new] = positions.emplace(key, sweeps.size());
    if (is_new) {
      sweeps.push_back(std::move(sweep));
    }
    sweeps[position->second].rows.push_back(
        {cells.index(), cells.place(), size, microseconds(cells.positive("time_us"))});
  }
  return sweeps;
}

Setup setup_of(const Sweep& sweep, Machine machine,
               std::function<Fabric(const Parameters&)> build) {
  Setup setup{.machine = std::move(machine)};
  for (const TimedSize& timed : sweep.rows) {
    setup.rows.push_back(row_of(sweep, timed));
  }
  setup.prepare = [fabric = std::move(build), operation = sweep.operation,
                   gpus = sweep.gpus](const Parameters& parameters) {
    return simulator_of(fabric(parameters), operation, gpus);
  };
  return setup;
}

Table collectives_table(std::string_view text, const std::string& file, Machines& machines) {
  Table table{.rows_worth_fitting = 50,
              .reads_afresh = true,
              .weighs_by_source = true,
              .review = [](const auto& rows) { return interval_findings(rows, Ratios::ignored); },
              .size_errors = [](const auto& rows) { return error_sizes(rows, Ratios::ignored); }};
  for (const Sweep& sweep : read_sweeps(text, file, machines.warnings)) {
    const Machine& machine = machines.find(sweep.fabric, sweep.rows.front().place + ": fabric");
    const MeasuredFabric fabric = machines.fabric(machine, sweep.overrides);
    Setup& setup = table.setups.emplace_back(
        setup_of(sweep, machine, std::bind_front(&MeasuredFabric::build, fabric)));
    for (Row& row : setup.rows) {
      row.figures.front().weight = weight_of(sweep, fabric);
    }
  }
  return table;
}

}  // namespace fabricast
