#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"

namespace fabricast {
namespace {

/// Empty for an absent key, null or a table.
std::string text_at(const Value* table, std::string_view key) {
  const Value* value =
      table != nullptr && table->is(Value::Kind::table) ? table->find(key) : nullptr;
  const bool single = value != nullptr && !value->is(Value::Kind::null) &&
                      !value->is(Value::Kind::table) && !value->is(Value::Kind::list);
  return single ? std::string(trim(value->as_text())) : "";
}

/// Also empty for "nan".
std::optional<double> number_at(const Value* table, std::string_view key) {
  return to_number(text_at(table, key));
}

int count_at(const Value* table, std::string_view key, int fallback) {
  return number_at(table, key) ? table->at(key).as_count(0, most_gpus) : fallback;
}

const std::vector<Value>& list_at(const Value* table, std::string_view key) {
  static const std::vector<Value> none;
  const Value* list = table == nullptr ? nullptr : table->find(key);
  return list != nullptr && list->is(Value::Kind::list) ? list->items() : none;
}

/// `devices` has an entry for each process, however many GPUs that drives.
void read_ranks(const std::vector<Value>& devices, int gpus_per_process, NcclRunBuilder& builder) {
  std::set<std::pair<std::string, std::string>> processes;
  for (const Value& entry : devices) {
    const std::string host = text_at(&entry, "hostname");
    const std::string pid = text_at(&entry, "pid");
    if (!pid.empty() && gpus_per_process > 1 && !processes.emplace(host, pid).second) {
      continue;
    }
    const int device = count_at(&entry, "device", 0);
    for (int i = 0; i < gpus_per_process; ++i) {
      builder.ranks.push_back({.rank = static_cast<int>(builder.ranks.size()),
                               .group = count_at(&entry, "group", 0),
                               .host = host,
                               .device = device + i});
    }
    if (std::ssize(builder.ranks) > most_gpus) {
      entry.fail("more ranks than the limit of " + std::to_string(most_gpus));
    }
  }
}

/// Only the recorded variables leave this function: the rest of an environment may hold secrets.
void read_environment(const Value& document, CollectiveRun& run) {
  for (const Value& entry : list_at(&document, "env")) {
    const std::string assignment = entry.is(Value::Kind::text) ? entry.as_text() : "";
    if (is_recorded_variable(assignment.substr(0, assignment.find('=')))) {
      run.environment[assignment.substr(0, assignment.find('='))] = after(assignment, "=");
    }
  }
}

void read_options(const Value& document, CollectiveRun& run) {
  std::vector<std::string> command;
  for (const Value& word : list_at(&document, "args")) {
    command.push_back(word.as_text());
  }
  note_options({command.begin(), command.end()}, run);
  const Value* config = document.find("config");
  const std::string blocking = text_at(config, "blocking_collectives");
  note_option("-m", text_at(config, "aggregated_iterations"), run);
  note_option("-z", blocking == "true" ? "1" : blocking, run);
}

void read_result(const Value& result, NcclRunBuilder& builder) {
  const Value* half = result.find("out_of_place");
  const Value* in_place = result.find("in_place");
  const auto launch_time = number_at(half, "cpu_time");
  const auto whole_time = number_at(half, "time");
  const double time = checked_figure(whole_time.value_or(launch_time.value_or(0)), result.place());
  if (time == 0) {
    builder.run.complete = false;
    return;
  }
  builder.run.launch_only = !whole_time;
  const std::string redop = text_at(&result, "redop");
  const auto wrong = number_at(half, "nwrong");
  const auto wrong_in_place = number_at(in_place, "nwrong");
  builder.add_row({.size = bytes(checked_figure(result.at("size").as_number(), result.place())),
                   .reduces = !redop.empty() && redop != "none",
                   .rooted = number_at(&result, "root").value_or(-1) >= 0,
                   .time = microseconds(time),
                   .busbw = gb_per_s(number_at(half, "bus_bw").value_or(0)),
                   .wrong = std::max(wrong, wrong_in_place),
                   .in_place_unchecked = wrong && in_place != nullptr && !wrong_in_place});
}

}  // namespace

bool is_nccl_json(std::string_view text) {
  return contains(text, "\"out_of_place\"") || contains(text, "\"nthreads\"");
}

void read_nccl_json(std::string_view text, Log& log) {
  const Value document = parse_pasted_json(text, log.file);
  const Value* config = document.find("config");
  NcclRunBuilder builder{.run = {.place = log.file}};

  const std::vector<Value>& arguments = list_at(&document, "args");
  if (!arguments.empty() && contains(arguments.front().as_text(), "_perf")) {
    builder.name_operation(arguments.front().as_text());
  }
  if (number_at(&document, "nccl_version")) {
    builder.run.settings.version =
        nccl_version_from_code(document.at("nccl_version").as_count(0, 999'999));
  }
  const int threads = std::max(1, count_at(config, "nthreads", 1));
  const int gpus = std::max(1, count_at(config, "ngpus", 1));
  builder.set_launch(threads, gpus, count_at(config, "graph", 0) > 0);
  const std::vector<Value>& devices = list_at(config, "devices");
  read_ranks(devices.empty() ? list_at(&document, "devices") : devices,
             std::min(threads * gpus, most_gpus + 1), builder);
  read_environment(document, builder.run);
  read_options(document, builder.run);
  for (const Value& result : list_at(&document, "results")) {
    read_result(result, builder);
  }
  builder.run.validation_failed |=
      number_at(document.find("out_of_bounds"), "count").value_or(0) > 0;
  builder.finish(log);
}

}  // namespace fabricast
