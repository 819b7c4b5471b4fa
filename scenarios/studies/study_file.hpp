#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scenarios/studies/layout_search.hpp"
#include "scenarios/workloads/training/job.hpp"
#include "topologies/spec/load.hpp"

// What scenario files and plan files have in common. Every reader throws an InputError with the
// place, the cause and a suggestion.
namespace fabricast {

struct StudyFile {
  /// Paths inside the file are relative to this one.
  std::string path;
  std::string text;
  Value document;
};

/// The file so named in an embedded `folder`, or else the one at that path. `kind` is what to call
/// it in messages.
StudyFile open_study(const std::string& name, std::string_view kind, std::string_view folder);

/// What a file says about itself, for people.
struct Heading {
  std::string name;
  std::string about;
  std::vector<std::string> assumptions;
};
/// Also checks `format`.
Heading read_heading(const StudyFile& file);
inline const std::vector<std::string> heading_keys{"format", "name", "about", "assumptions"};

/// A list's items, or a single value as a list of one. Refuses an empty list.
std::vector<Value> one_or_more(const Value& value);
/// The tables of a [[KEY]] list, if there is one.
std::vector<Value> tables_at(const Value& table, std::string_view key);
/// The texts under `key`, if there are any.
std::vector<std::string> texts_at(const Value& table, std::string_view key);
/// One line of text, for a table's cell.
std::string read_label(const Value& value);
/// "name (a, b)", or the name alone.
std::string with_details(const std::string& name, const std::vector<std::string>& details);
/// `over`, followed by the entries of `base` that it lacks.
Value overlaid(const Value& base, Value over);
std::vector<std::string> concatenated(const std::vector<std::vector<std::string>>& groups);

/// `fabric` with the `set` and `calibration` of `keys`, followed by those of the command line.
FabricSource read_fabric_source(const Value& fabric, const Value& keys, const StudyFile& file,
                                const FabricSource& command_line);
/// Warns of each of `overrides` whose key `later`, which was written at `place`, sets again.
void warn_if_outdone(const std::vector<std::string>& overrides, const std::string& later,
                     const std::string& place, Warnings& warnings);
/// Warns if no source confirms the figures that set the speed of the fabric's GPU.
void warn_of_invented_gpu(const FabricSpec& fabric, Warnings& warnings);
/// As load_fabric_spec, but an error in an override or another file also names the study's line.
FabricSpec load_study_fabric(const FabricSource& source);

// Flags and the installed header's fields go through these readers too, as a table of `keys`.
std::optional<int> count_at(const Value& keys, std::string_view key, int highest);
/// From tp, pp, ep, replicas and gpus.
Layout read_layout(const Value& keys);
/// From weights, kv, engine and serving.
Deployment read_deployment(Model model, Layout layout, const Value& keys);

inline const std::vector<std::string> deployment_keys{"weights", "kv", "engine", "layout",
                                                      "serving"};
/// `model` with the deployment_keys of `keys`.
ServedModel read_served_model(const Value& model, const Value& keys, const StudyFile& file);

/// "128/1024", or a table with `input` and `output`, as a workload without a load.
Workload read_lengths(const Value& value);
/// The same, or a table whose `requests` is the path of a request log.
Workload read_traffic(const Value& table, const StudyFile& file);
/// "128/1024".
std::string lengths_text(const Workload& workload);
enum class Loads { any, clients, rates };
/// Clients, "max", "logged" or arrivals such as "2.5/s", as workloads without lengths.
std::vector<Workload> read_loads(const Value& value, Loads kind = Loads::any);
Workload combined(const Workload& lengths, const Workload& load);

}  // namespace fabricast
