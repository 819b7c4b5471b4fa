#include "calibrate/logs/nccl/run_builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"

namespace fabricast {
namespace {

/// What an operation's rows look like.
struct Signature {
  Operation operation;
  /// Without separators.
  std::string_view name;
  /// Empty where releases differ.
  std::optional<bool> reduces;
  bool rooted;
};

// "reduce" comes last, since it is part of other names.
constexpr std::array<Signature, 7> signatures{
    {{Operation::all_reduce, "allreduce", true, false},
     {Operation::all_gather, "allgather", false, false},
     {Operation::reduce_scatter, "reducescatter", true, false},
     {Operation::all_to_all, "alltoall", false, false},
     {Operation::broadcast, "broadcast", false, true},
     {Operation::send_recv, "sendrecv", std::nullopt, false},
     {Operation::reduce, "reduce", true, true}}};

std::optional<Operation> operation_mentioned(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-'; });
  for (const Signature& signature : signatures) {
    if (contains(letters, signature.name)) {
      return signature.operation;
    }
  }
  return std::nullopt;
}

bool matches(const Signature& signature, const NcclRow& row, int ranks) {
  const Operation operation = signature.operation;
  const bool never_in_place =
      operation == Operation::all_to_all || operation == Operation::send_recv;
  if (signature.reduces.value_or(row.reduces) != row.reduces || signature.rooted != row.rooted ||
      (row.in_place_unchecked && !never_in_place)) {
    return false;
  }
  if (ranks < 2 || row.time_rounded) {
    return true;
  }
  // From size and time, because algbw has changed its meaning over the years.
  const double busbw = in_gb_s(row.size / row.time) * bus_factor(operation, ranks);
  return std::abs(in_gb_s(row.busbw) - busbw) <= 0.02 * busbw + 0.01;
}

std::vector<Operation> candidates_for(const NcclRow& row, int ranks,
                                      const std::array<std::string, 2>& hints) {
  std::vector<Operation> possible;
  for (const Signature& signature : signatures) {
    if (matches(signature, row, ranks)) {
      possible.push_back(signature.operation);
    }
  }
  for (const std::string& hint : hints) {
    if (const auto at = std::find(possible.begin(), possible.end(), operation_mentioned(hint));
        at != possible.end()) {
      return {*at};
    }
  }
  return possible;
}

void place_ranks(std::vector<NcclRank> ranks, CollectiveRun& run) {
  std::sort(ranks.begin(), ranks.end(),
            [](const NcclRank& a, const NcclRank& b) { return a.rank < b.rank; });
  std::set<std::string> hosts;
  std::set<int> groups;
  std::set<int> devices;
  for (const NcclRank& rank : ranks) {
    hosts.insert(rank.host);
    groups.insert(rank.group);
    if (rank.device) {
      devices.insert(*rank.device);
    }
  }
  // People cut lines from long lists, so the highest rank counts and the number of lines does not.
  const int total = ranks.back().rank + 1;
  run.hosts = static_cast<int>(hosts.size());
  run.groups = static_cast<int>(groups.size());
  run.ranks = std::max(1, total / run.groups);
  if (run.hosts == 1 && run.groups == 1 && std::ssize(devices) == total &&
      std::ssize(ranks) == total) {
    for (const NcclRank& rank : ranks) {
      run.gpus.push_back(*rank.device);
      run.buses.push_back(rank.bus.value_or(-1));
    }
  }
}

void warn_about(const CollectiveRun& run, Warnings& warnings) {
  const auto warn = [&](bool applies, std::string_view fault) {
    if (applies) {
      warnings.add(fmt::format("{}: {}", run.place, fault));
    }
  };
  warn(run.validation_failed, "this run delivered wrong values, so the machine is faulty");
  warn(run.rows.empty(), "this run has no rows");
  warn(!run.rows.empty() && !run.complete, "this run stopped early, or its end is missing");
  warn(run.launch_only, "this run timed the launch on the CPU; repeat it without --cputime");
  warn(!run.other_operation.empty(),
       fmt::format("the operation {} is not modelled", in_quotes(run.other_operation)));
}

}  // namespace

void NcclRunBuilder::name_operation(std::string_view program) {
  program = program.substr(program.rfind('/') + 1);
  program = program.substr(0, program.find("_perf"));
  // All-to-allv sends a different size to each peer.
  run.operation =
      program.ends_with('v') && program != "sendrecv" ? std::nullopt : operation_mentioned(program);
  if (!run.operation) {
    run.other_operation = program;
  }
}

void NcclRunBuilder::set_launch(int threads, int gpus_per_thread, bool graphs) {
  if (graphs) {
    run.settings.launch = Launch::graph;
  } else if (gpus_per_thread > 1) {
    run.settings.launch = Launch::single_thread;
  } else {
    run.settings.launch = threads > 1 ? Launch::thread : Launch::process;
  }
}

void NcclRunBuilder::add_row(const NcclRow& row) {
  Duration time = row.time;
  if (row.time_rounded && row.algbw >= gb_per_s(0.2)) {
    const Duration derived = row.size / row.algbw;
    time = std::abs(derived / row.time - 1) < 0.08 ? derived : time;
  }
  run.rows.push_back(
      {.size = row.size, .time = time, .printed_time = row.time, .wrong = row.wrong});
  run.validation_failed = run.validation_failed || row.wrong.value_or(0) > 0;
  if (!fastest || row.busbw >= fastest->busbw) {
    fastest = row;
  }
}

void NcclRunBuilder::finish(Log& log) {
  constexpr std::size_t most_runs = 20'000;
  if (log.runs.size() >= most_runs) {
    throw InputError(run.place,
                     fmt::format("more than the limit of {} runs; split the file", most_runs));
  }
  if (!ranks.empty()) {
    place_ranks(std::move(ranks), run);
  }
  if (!run.operation && run.other_operation.empty() && fastest) {
    run.candidates = candidates_for(*fastest, run.ranks, {command, file_stem(log.file)});
  }
  apply_environment(run);
  if (log.warnings.messages().size() < most_log_warnings) {
    warn_about(run, log.warnings);
  }
  log.gpu_count = std::max(log.gpu_count, run.ranks * run.groups);
  log.hosts = std::max(log.hosts, run.hosts);
  log.runs.push_back(std::move(run));
}

void note_option(std::string_view name, std::string_view value, CollectiveRun& run) {
  struct Option {
    std::string_view brief;
    std::string_view whole;
    double usual;
    bool changes_kernels;
  };
  constexpr std::array options{
      Option{"-m", "--agg_iters", 1, false}, Option{"-z", "--blocking", 0, false},
      Option{"-R", "--local_register", 0, true}, Option{"-x", "--cta_policy", 0, true},
      Option{"-D", "--device_implementation", 0, true}};
  for (const Option& option : options) {
    if ((name == option.brief || name == option.whole) && value.size() < 10 &&
        to_whole(value) > option.usual) {
      (option.changes_kernels ? run.kernel_options : run.launch_options)
          .insert(option.brief == "-z" ? "-z" : fmt::format("{} {}", option.brief, value));
    }
  }
}

void note_options(const std::vector<std::string_view>& command, CollectiveRun& run) {
  for (std::size_t at = 0; at < command.size(); ++at) {
    // A value stands in the next word, or is attached as in -R1 and --local_register=1.
    const std::string_view word = command[at];
    const std::string_view name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    const std::string_view attached =
        word.starts_with("--") ? after(word, "=") : word.substr(name.size());
    note_option(name, attached.empty() && at + 1 < command.size() ? command[at + 1] : attached,
                run);
  }
}

Version nccl_version_from_code(int code) {
  const int major_unit = code >= 10000 ? 10000 : 1000;
  return {code / major_unit, code % major_unit / 100, code % 100};
}

}  // namespace fabricast
