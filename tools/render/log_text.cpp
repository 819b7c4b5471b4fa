#include "tools/render/log_text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

std::string operation_text(const CollectiveRun& run) {
  if (run.operation) {
    return operation_names(*run.operation);
  }
  if (!run.other_operation.empty()) {
    return in_quotes(run.other_operation);
  }
  std::vector<std::string> names;
  names.reserve(run.candidates.size());
  for (const Operation candidate : run.candidates) {
    names.push_back(operation_names(candidate));
  }
  return names.empty() ? "unnamed operation"
                       : fmt::format("unnamed operation (looks like {})", join(names, " or "));
}

std::string run_heading(const CollectiveRun& run) {
  std::vector<std::string> facts{operation_text(run)};
  const auto add = [&](bool known, const std::string& fact) {
    if (known) {
      facts.push_back(fact);
    }
  };
  add(run.ranks > 0, fmt::format("{} ranks", run.ranks));
  add(run.groups > 1, fmt::format("{} groups at once", run.groups));
  add(run.hosts > 1, fmt::format("{} hosts", run.hosts));
  add(run.settings.version.has_value(),
      "NCCL " + to_text(run.settings.version.value_or(Version{})));
  add(run.settings.launch.has_value(),
      launch_names(run.settings.launch.value_or(Launch::process)) + " launch");
  add(!run.transports.empty(), "via " + join(run.transports, " and "));
  for (const auto& [name, value] : run.environment) {
    facts.push_back(fmt::format("{}={}", name, value));
  }
  add(run.validation_failed, "WRONG VALUES");
  return join(facts, ", ");
}

void add_rows(const CollectiveRun& run, TextTable& table) {
  for (const CollectiveRow& row : run.rows) {
    table.add_row({fmt::format("{:.0f}", in_bytes(row.size)),
                   fmt::format("{:.2f}", in_us(row.time)),
                   fmt::format("{:.2f}", in_gb_s(row.size / row.time))});
  }
}

/// Runs in a row that differ only in size share a table.
std::string runs_text(const std::vector<CollectiveRun>& runs) {
  std::string text;
  for (auto run = runs.begin(); run != runs.end();) {
    const std::string heading = run_heading(*run);
    TextTable table({"bytes", "time (us)", "algbw (GB/s)"});
    bool any_rows = false;
    for (; run != runs.end() && run_heading(*run) == heading; ++run) {
      add_rows(*run, table);
      any_rows = any_rows || !run->rows.empty();
    }
    text += fmt::format("\n{}\n{}", trim(wrapped(heading, "  ")),
                        any_rows ? table.render() : "no rows\n");
  }
  return text;
}

std::string matrix_text(const Matrix& matrix) {
  std::vector<std::string> header{""};
  for (std::size_t column = 0; column < matrix.values.front().size(); ++column) {
    header.push_back(std::to_string(column));
  }
  TextTable table(header);
  for (std::size_t row = 0; row < matrix.values.size(); ++row) {
    std::vector<std::string> cells{matrix.values.size() > 1 ? std::to_string(row) : ""};
    for (const auto& value : matrix.values[row]) {
      cells.push_back(value ? fmt::format("{:.2f}", *value) : "-");
    }
    table.add_row(cells);
  }
  return fmt::format("\n{} ({})\n{}", matrix.name, matrix.unit, table.render());
}

std::string links_text(const std::vector<ObservedLink>& links) {
  TextTable table({"PCIe link above", "GPUs", "trained", "capable", "ACS"});
  const auto state = [](int generation, int lanes) {
    return generation > 0 && lanes > 0 ? fmt::format("Gen{} x{}", generation, lanes) : "unknown";
  };
  for (const ObservedLink& link : links) {
    const char* const acs = link.acs == true ? "on" : "off";
    table.add_row({fmt::format("{} {}", link.to_gpu ? "GPU" : "switch", link.bus_id),
                   to_text(link.gpus), state(link.generation, link.lanes),
                   state(link.capable_generation, link.capable_lanes), link.acs ? acs : "-"});
  }
  return links.empty() ? "" : "\n" + table.render();
}

std::string heading(const Log& log) {
  std::string text = fmt::format("{}: {} output", log.file, log_kind_names(log.kind));
  if (log.gpu_count > 0) {
    const auto& names = log.gpu_names;
    const bool alike = !names.empty() &&
                       std::count(names.begin(), names.end(), names.front()) == std::ssize(names);
    text += fmt::format(", {} x {}", log.gpu_count, alike ? names.front() : "GPU");
  }
  text += "\n";
  if (log.peer_access.size() > 1) {
    std::ptrdiff_t allowed = 0;
    for (const std::vector<bool>& row : log.peer_access) {
      allowed += std::max<std::ptrdiff_t>(0, std::count(row.begin(), row.end(), true) - 1);
    }
    const std::size_t gpus = log.peer_access.size();
    text += fmt::format("Peer access: {} of {} ordered pairs\n", allowed, gpus * (gpus - 1));
  }
  if (!log.waived.empty()) {
    text += fmt::format("Tests waived: {}\n", log.waived.size());
  }
  return text;
}

std::string ends_text(const CopyTest& test, int CopyFlow::* end) {
  GpuList gpus;
  for (const CopyFlow& flow : test.flows) {
    if (flow.*end != host_end) {
      gpus.push_back(flow.*end);
    }
  }
  return gpus.empty() ? "host" : to_text(gpus);
}

/// The probe's tests of several pairs at once, which fit no matrix.
std::string concurrent_text(const Log& log) {
  TextTable table({"flows at once", "from", "to", "slowest (GB/s)", "total (GB/s)"});
  bool any = false;
  for (const CopyTest& test : log.copies) {
    if (log.kind != LogKind::probe ||
        std::any_of(log.matrices.begin(), log.matrices.end(),
                    [&](const Matrix& matrix) { return matrix.name == test.name; })) {
      continue;
    }
    Rate total;
    Rate slowest = *test.flows.front().rate;
    for (const CopyFlow& flow : test.flows) {
      total += *flow.rate;
      slowest = std::min(slowest, *flow.rate);
    }
    table.add_row({test.name, ends_text(test, &CopyFlow::src), ends_text(test, &CopyFlow::dst),
                   fmt::format("{:.2f}", in_gb_s(slowest)), fmt::format("{:.2f}", in_gb_s(total))});
    any = true;
  }
  return any ? "\n" + table.render() : "";
}

std::string served_text(const std::vector<ServingRun>& runs) {
  TextTable table({"requests", "input", "output", "load", "tokens/s", "TTFT (ms)", "TPOT (ms)"});
  const auto ms = [](std::optional<Duration> time) {
    return time ? fmt::format("{:.2f}", in_ms(*time)) : "-";
  };
  for (const ServingRun& run : runs) {
    const std::string load = run.concurrency      ? fmt::format("{} clients", *run.concurrency)
                             : run.requests_per_s ? fmt::format("{:g}/s", *run.requests_per_s)
                                                  : "-";
    table.add_row({std::to_string(run.requests), fmt::format("{:.1f}", run.mean_input),
                   fmt::format("{:.1f}", run.mean_output), load,
                   fmt::format("{:.2f}", run.output_tok_s), ms(run.ttft), ms(run.tpot)});
  }
  return runs.empty() ? "" : "\n" + table.render();
}

}  // namespace

std::string log_text(const Log& log) {
  std::string text = heading(log) + links_text(log.links);
  for (const Matrix& matrix : log.matrices) {
    text += matrix_text(matrix);
  }
  return text + concurrent_text(log) + runs_text(log.runs) + served_text(log.served);
}

}  // namespace fabricast
