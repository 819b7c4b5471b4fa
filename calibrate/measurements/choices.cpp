#include "calibrate/measurements/choices.hpp"

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/machines.hpp"
#include "calibrate/measurements/tables/cells.hpp"
#include "collectives/choice/pipeline.hpp"
#include "collectives/communicator.hpp"

namespace fabricast {
namespace {

/// Rows on one fabric with the same overrides, which share NCCL's search.
struct Batch {
  struct Call {
    std::size_t row;
    Operation operation;
    Bytes size;
  };
  MeasuredFabric fabric;
  std::vector<Call> calls;
};

void decide(const Batch& batch, std::vector<ChoiceRow>& rows) {
  try {
    const Fabric fabric = batch.fabric.build(Parameters::catalog());
    const Communicator communicator(fabric, {first_gpus(fabric.gpu_count())},
                                    fabric.spec().collectives);
    const Group& group = communicator.group();
    for (const auto& [row, operation, size] : batch.calls) {
      rows[row].networked = fabric.nic_count() > 0;
      if (group.ranks() == 1) {
        throw InputError("one GPU has nothing to choose");
      }
      const Method method = choose(group, communicator.rings(), operation, size).methods.front();
      rows[row].modelled = {
          method.algorithm, method.protocol,
          make_pipeline(group, communicator.rings(), operation, size, method).job.channels};
    }
  } catch (const InputError& error) {
    for (const Batch::Call& call : batch.calls) {
      rows[call.row].refusal = rows[call.row].modelled.channels == 0 ? error.what() : "";
    }
  }
}

/// Empty if the folder has no such table.
std::string path_of(const std::string& folder, const std::string& table) {
  for (const std::string& path : files_in(folder)) {
    if (lower_case(path).ends_with(".csv") && same_name(file_stem(path), table)) {
      return path;
    }
  }
  return "";
}

void add_fields(const std::string& prefix, const Decision& decision, Value& fields) {
  fields.set(prefix + "algorithm", algorithm_names(decision.algorithm));
  fields.set(prefix + "protocol", protocol_names(decision.protocol));
  fields.set(prefix + "channels", decision.channels);
}

void replay_folder(const std::string& folder, const MeasurementSource& source,
                   const Workers& workers, std::vector<ChoiceRow>& rows) {
  const std::string file = path_of(folder, "choices");
  const std::string text = read_text_file(file);
  const std::vector<std::string>& fabrics = source.machines;
  Machines machines({folder}, source.common);
  std::vector<Batch> batches;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (Cells cells(text, file, {"fabric", "op", "bytes", "algorithm", "protocol", "channels"});
       cells.next_row();) {
    const Machine& machine = machines.find(cells.text("fabric"), cells.place("fabric"));
    if (!fabrics.empty() && std::ranges::none_of(fabrics, [&](const std::string& name) {
          return same_name(name, machine.name);
        })) {
      continue;
    }
    const auto [batch, added] =
        positions.try_emplace({machine.name, cells.text("set")}, batches.size());
    if (added) {
      batches.push_back({machines.fabric(machine, cells.overrides("set"))});
    }
    batches[batch->second].calls.push_back(
        {rows.size(), cells.choice("op", operation_names), cells.size("bytes")});
    rows.push_back({.place = cells.place(),
                    .fabric = machine.name,
                    .columns = cells.columns({"set", "op", "bytes"}),
                    .listed = {cells.choice("algorithm", algorithm_names),
                               cells.choice("protocol", protocol_names), cells.count("channels")}});
  }
  parallel_for(batches.size(), [&](std::size_t index) { decide(batches[index], rows); }, workers);
}

}  // namespace

std::vector<ChoiceRow> replay_choices(MeasurementSource& source, const Workers& workers) {
  std::vector<ChoiceRow> rows;
  const auto is_choices = [](const std::string& name) { return same_name(name, "choices"); };
  if (!source.tables.empty() && std::ranges::none_of(source.tables, is_choices)) {
    return rows;
  }
  for (const std::string& folder : source.folders) {
    if (!path_of(folder, "choices").empty()) {
      replay_folder(folder, source, workers, rows);
    }
  }
  const bool alone = std::ranges::all_of(source.folders, [](const std::string& folder) {
    return !path_of(folder, "choices").empty();
  });
  if (rows.empty()) {
    if (alone && !source.machines.empty()) {
      throw InputError("--fabric", "no row of choices.csv is on " + join(source.machines, " or "));
    }
    return rows;
  }
  const bool no_table_left = std::erase_if(source.tables, is_choices) > 0 && source.tables.empty();
  std::erase_if(source.folders, [&](const std::string& folder) {
    const auto holds = [&](const std::string& table) { return !path_of(folder, table).empty(); };
    return no_table_left || (holds("choices") && std::ranges::none_of(table_names(), holds));
  });
  return rows;
}

std::vector<Agreement> agreement_of(const std::vector<ChoiceRow>& rows) {
  std::vector<Agreement> groups{{"server"}, {"network"}, {"all"}};
  for (const ChoiceRow& row : rows) {
    const bool same_method = row.refusal.empty() &&
                             row.modelled.algorithm == row.listed.algorithm &&
                             row.modelled.protocol == row.listed.protocol;
    for (Agreement* group : {&groups[row.networked ? 1 : 0], &groups.back()}) {
      ++group->rows;
      group->methods += same_method ? 1 : 0;
      group->channels += row.modelled.channels == row.listed.channels ? 1 : 0;
    }
  }
  std::erase_if(groups, [](const Agreement& group) { return group.rows == 0; });
  for (Agreement& group : groups) {
    group.methods /= static_cast<double>(group.rows);
    group.channels /= static_cast<double>(group.rows);
  }
  return groups;
}

Value choice_fields(const std::vector<ChoiceRow>& rows) {
  Value groups = Value::list();
  for (const Agreement& group : agreement_of(rows)) {
    groups.push(Value::table({{"group", group.group},
                              {"rows", group.rows},
                              {"algorithm_protocol_agreement", group.methods},
                              {"channels_agreement", group.channels}}));
  }
  Value differences = Value::list();
  for (const ChoiceRow& row : rows) {
    if (row.listed == row.modelled) {
      continue;
    }
    Value fields = row.columns;
    fields.set("fabric", row.fabric);
    fields.set("place", row.place);
    add_fields("", row.listed, fields);
    if (row.refusal.empty()) {
      add_fields("modelled_", row.modelled, fields);
    } else {
      fields.set("refusal", row.refusal);
    }
    differences.push(std::move(fields));
  }
  return Value::table({{"groups", groups}, {"differences", differences}});
}

}  // namespace fabricast
