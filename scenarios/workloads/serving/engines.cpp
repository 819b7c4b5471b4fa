#include "scenarios/workloads/serving/engines.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

constexpr std::string_view folder = "scenarios/workloads/serving/engines";

template <class Enum>
void read_word(const Value& value, Enum& into, const std::vector<std::string>& words) {
  into = static_cast<Enum>(index_of_name("word", value.as_text(), words, value.place()));
}

void read(const Value& value, bool& into) { into = value.as_bool(); }
void read(const Value& value, int& into) { into = static_cast<int>(value.as_number()); }
void read(const Value& value, double& into) { into = value.as_number(); }
void read(const Value& value, Bytes& into) { into = value.as_bytes(); }
void read(const Value& value, std::string& into) { into = value.as_text(); }
void read(const Value& value, Version& into) {
  into = parse_version(value.as_text(), value.place());
}
void read(const Value& value, MemoryRule& into) {
  read_word(value, into, {"total", "free", "static"});
}
void read(const Value& value, SpareLayers& into) {
  read_word(value, into, {"first", "before-last", "last"});
}
void read(const Value& value, ModelClass& into) {
  read_word(value, into, {"none", "unquantised-dense", "dense", "all"});
}
void read(const Value& value, std::vector<BudgetRule>& into);

/// Reads the keys that a table has into their members, and refuses any other.
struct TableReader {
  const Value& table;
  std::vector<std::string> known;

  template <class T>
  void operator()(const char* key, T& into) {
    known.emplace_back(key);
    if (const Value* value = table.find(key)) {
      read(*value, into);
    }
  }
  void finish() const { table.allow_keys(known); }
};

void read(const Value& value, std::vector<BudgetRule>& into) {
  into.clear();
  for (const Value& item : value.items()) {
    BudgetRule rule = into.empty() ? BudgetRule() : into.back();
    rule.from_tp = 1;
    rule.except_architecture = rule.only_architecture = "";
    TableReader key{item};
    key("from_memory", rule.from_memory);
    key("from_tp", rule.from_tp);
    key("except_architecture", rule.except_architecture);
    key("only_architecture", rule.only_architecture);
    key("tokens", rule.tokens);
    key("offline_tokens", rule.offline_tokens);
    key("sequences", rule.sequences);
    key("graphed_tokens", rule.graphed_tokens);
    key("graphed_sequences", rule.graphed_sequences);
    key("prefill_graphs", rule.prefill_graphs);
    key("least_reserve", rule.least_reserve);
    key.finish();
    into.push_back(rule);
  }
}

void apply_release(const Value& release, EngineProfile& profile) {
  TableReader key{release};
  key("from", profile.from);
  key("parameters", profile.parameters);
  key("nccl", profile.nccl);
  key("reserves_output", profile.policy.reserves_output);
  key("prefill_first", profile.policy.prefill_first);
  key("fills_steps", profile.policy.fills_steps);
  key("expects_output", profile.policy.expects_output);
  key("limits_whole_pipeline", profile.policy.limits_whole_pipeline);
  key("pushes_kv_chunks", profile.policy.pushes_kv_chunks);
  key("cache_block", profile.cache_block);
  key("caches_recurrent", profile.caches_recurrent);
  key("state_interval", profile.state_interval);
  key("speculative_sequences", profile.speculative_sequences);
  key("speculates_in_pipeline", profile.speculates_in_pipeline);
  key("dcp_takes_any_cache", profile.dcp_takes_any_cache);
  key("memory_rule", profile.memory_rule);
  key("memory_fraction", profile.memory_fraction);
  key("budgets", profile.budgets);
  key("tunes_budgets", profile.tunes_budgets);
  key("overlapped", profile.overlapped);
  key("ranks_share_budgets", profile.ranks_share_budgets);
  key("sequences_per_context", profile.sequences_per_context);
  key("counts_graph_memory", profile.counts_graph_memory);
  key("state_copies", profile.state_copies);
  key("spare_layers", profile.spare_layers);
  key("overlaps_pipeline", profile.overlaps_pipeline);
  key("graphs_twice_the_sequences", profile.graphs_twice_the_sequences);
  key("graphs_prefill", profile.graphs_prefill);
  key("graphed_parallel_sequences", profile.graphed_parallel_sequences);
  key("logit_size", profile.logit_size);
  key("sends_residual", profile.sends_residual);
  key("quantises_dispatch", profile.quantises_dispatch);
  key("all_to_all_over_nvlink", profile.all_to_all_over_nvlink);
  key("pads_attention_ranks", profile.pads_attention_ranks);
  key("splits_dense_mlps", profile.splits_dense_mlps);
  key("whole_expert_groups", profile.whole_expert_groups);
  key("runs_on_amd", profile.runs_on_amd);
  key.finish();
}

struct EngineFile {
  std::vector<std::string> aliases;
  /// Oldest first.
  std::vector<EngineProfile> releases;
};

EngineFile read_engine(const std::string& name) {
  const std::string path = fmt::format("{}/{}.toml", folder, name);
  const Value document = embedded_document(path);
  EngineFile file;
  if (const Value* aliases = document.find("aliases")) {
    for (const Value& alias : aliases->items()) {
      file.aliases.push_back(alias.as_text());
    }
  }
  EngineProfile profile{.library = library_names.parse(document.at("library").as_text(), path)};
  read(document.at("newest"), profile.newest);
  for (const Value& release : document.at("release").items()) {
    apply_release(release, profile);
    file.releases.push_back(profile);
  }
  return file;
}

/// Each file is parsed when it is first needed.
const EngineFile& engine_file(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, EngineFile> files;
  const std::scoped_lock lock(mutex);
  const auto known = files.find(name);
  return known != files.end() ? known->second : files[name] = read_engine(name);
}

std::string engine_called(std::string_view given, const std::string& place) {
  const auto is_given = [&](const std::string& name) { return same_name(name, given); };
  std::vector<std::string> names;
  for (const EmbeddedFile& file : embedded_folder(folder)) {
    if (is_given(names.emplace_back(file_stem(file.path)))) {
      return names.back();
    }
  }
  for (const std::string& name : names) {
    if (std::ranges::any_of(engine_file(name).aliases, is_given)) {
      return name;
    }
  }
  throw InputError(place, unknown_name("engine", given, names));
}

}  // namespace

ServingEngine parse_engine(std::string_view text, const std::string& place) {
  const auto colon = text.find(':');
  ServingEngine engine{engine_called(trim(text.substr(0, colon)), place)};
  if (colon != std::string_view::npos) {
    engine.version = parse_version(text.substr(colon + 1), place);
  }
  return engine;
}

const EngineProfile& profile_of(const ServingEngine& engine) {
  const std::vector<EngineProfile>& releases = engine_file(engine.name).releases;
  return engine.version
             ? *std::prev(std::ranges::upper_bound(releases.begin() + 1, releases.end(),
                                                   *engine.version, {}, &EngineProfile::from))
             : releases.back();
}

}  // namespace fabricast
