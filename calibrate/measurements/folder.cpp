#include "calibrate/measurements/folder.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/tables/readers.hpp"

namespace fabricast {
namespace {

struct TableKind {
  std::string_view name;
  /// The parameters that its rows fit.
  std::string_view group;
  Table (*read)(std::string_view text, const std::string& file, Machines& machines);
};

constexpr std::array table_kinds{
    TableKind{"collectives", "collectives", collectives_table},
    TableKind{"peer_copies", "collectives", peer_copies_table},
    TableKind{"kernels_gemm", "kernels", gemm_table},
    TableKind{"kernels_attention", "kernels", attention_table},
    TableKind{"kernels_moe", "kernels", experts_table},
    TableKind{"serving", "serving", serving_table},
    TableKind{"training", "training", training_table},
};

/// Empty if the folder has no such table.
std::string path_of(const std::string& folder, std::string_view table) {
  for (const std::string& path : files_in(folder)) {
    if (lower_case(path).ends_with(".csv") && same_name(file_stem(path), table)) {
      return path;
    }
  }
  return "";
}

/// `wanted` as `known` spells them, or all of `known` for none.
std::set<std::string> chosen(std::string_view what, const std::vector<std::string>& wanted,
                             const std::vector<std::string>& known, const std::string& place) {
  std::set<std::string> names;
  for (const std::string& name : wanted.empty() ? known : wanted) {
    names.insert(known[index_of_name(what, name, known, place)]);
  }
  return names;
}

std::vector<std::string> each_once(std::vector<std::string> folders) {
  std::set<std::filesystem::path> seen;
  std::erase_if(folders, [&](const std::string& folder) {
    return !seen.insert(std::filesystem::canonical(folder)).second;
  });
  return folders;
}

/// The rows of every folder that has this table. At least one does.
Table read_joined(const TableKind& kind, const std::vector<std::string>& folders,
                  Machines& machines) {
  Table joined;
  std::vector<Setup> setups;
  for (const std::string& folder : folders) {
    if (const std::string path = path_of(folder, kind.name); !path.empty()) {
      machines.prefer(folder);
      joined = kind.read(read_text_file(path), path, machines);
      for (Setup& setup : joined.setups) {
        setups.emplace_back(std::move(setup)).folder = folder;
      }
    }
  }
  joined.name = kind.name;
  joined.warnings = machines.warnings;
  joined.setups = std::move(setups);
  return joined;
}

void keep_machines(std::vector<Table>& tables, const MeasurementSource& source) {
  std::set<std::string> measured;
  for (const Table& table : tables) {
    for (const Setup& setup : table.setups) {
      measured.insert(setup.machine.name);
    }
  }
  const auto kept = chosen("machine", source.machines, {measured.begin(), measured.end()},
                           join(source.folders, ", "));
  for (Table& table : tables) {
    std::erase_if(table.setups,
                  [&](const Setup& setup) { return !kept.contains(setup.machine.name); });
  }
  std::erase_if(tables, [](const Table& table) { return table.setups.empty(); });
}

}  // namespace

std::vector<std::string> parameter_groups() {
  std::vector<std::string> groups;
  for (const TableKind& kind : table_kinds) {
    if (groups.empty() || groups.back() != kind.group) {
      groups.emplace_back(kind.group);
    }
  }
  return groups;
}

std::vector<std::string> table_names(const std::string& group) {
  std::vector<std::string> names;
  for (const TableKind& kind : table_kinds) {
    if (group.empty() || group == kind.group) {
      names.emplace_back(kind.name);
    }
  }
  return names;
}

std::vector<std::string> tables_in(const std::vector<std::string>& folders) {
  std::vector<std::string> names = table_names();
  std::set<std::string> present;
  for (const std::string& folder : folders) {
    std::vector<std::string> own = names;
    std::erase_if(own, [&](const std::string& name) { return path_of(folder, name).empty(); });
    if (own.empty()) {
      throw InputError(folder,
                       fmt::format("{}; expected a folder with one or more of {}.csv",
                                   is_folder(folder) ? "no measurements here" : "not a folder",
                                   join(names, ".csv, ")));
    }
    present.insert(own.begin(), own.end());
  }
  std::erase_if(names, [&](const std::string& name) { return !present.contains(name); });
  return names;
}

std::vector<Table> read_measurements(const MeasurementSource& source) {
  const std::string place = join(source.folders, ", ");
  const auto wanted = chosen("table", source.tables, tables_in(source.folders), place);
  const std::vector<std::string> folders = each_once(source.folders);
  Machines machines(folders, source.common);
  std::vector<Table> tables;
  for (const TableKind& kind : table_kinds) {
    if (wanted.contains(std::string(kind.name))) {
      tables.push_back(read_joined(kind, folders, machines));
    }
  }
  keep_machines(tables, source);
  if (tables.empty()) {
    throw InputError(place, "no row of its tables holds a figure to score");
  }
  return tables;
}

}  // namespace fabricast
