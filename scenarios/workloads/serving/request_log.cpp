#include "scenarios/workloads/serving/request_log.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>

#include <fmt/core.h>

#include "base/csv.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "scenarios/workloads/serving/deployment.hpp"

namespace fabricast {
namespace {

constexpr int mooncake_block = 512;
/// Later than any Unix time in seconds.
constexpr double latest_arrival = 1e11;

std::optional<RequestLog::Kind> kind_of(std::string_view text) {
  const std::string head = lower_case(text.substr(0, 16384));
  const auto has = [&](std::string_view word) { return head.find(word) != std::string::npos; };
  if (has("\"input_length\"") && has("\"output_length\"") && has("{")) {
    return RequestLog::Kind::mooncake;
  }
  if (has("contexttokens")) {
    return RequestLog::Kind::azure;
  }
  return has("arrival_s") || has("arrival-s") || has("arrival s")
             ? std::optional(RequestLog::Kind::table)
             : std::nullopt;
}

int tokens_in(const CsvReader& table, CsvReader::Column column) {
  const double tokens = table.number(column);
  if (tokens < 0 || tokens > most_tokens || tokens != std::floor(tokens)) {
    throw InputError(table.place(column),
                     fmt::format("{} is no whole number of tokens from 0 to {}",
                                 in_quotes(table.text(column)), most_tokens));
  }
  return static_cast<int>(tokens);
}

/// "2023-11-16 18:15:46.68", with a T or a zone as ISO 8601 allows.
Duration time_in(const CsvReader& table, CsvReader::Column column) {
  std::string text(table.text(column));
  std::ranges::replace(text, ',', '.');
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  int hour = 0;
  int minute = 0;
  double second = 0;
  char sign = '+';
  int zone_hour = 0;
  int zone_minute = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the fields are checked below.
  const int read =
      std::sscanf(text.c_str(), "%4d%*[-/]%2u%*[-/]%2u%*[ T]%2d:%2d:%lf %c%2d:%2d", &year, &month,
                  &day, &hour, &minute, &second, &sign, &zone_hour, &zone_minute);
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (read < 6 || year < 1970 || !date.ok() || hour < 0 || hour > 23 || minute < 0 || minute > 59 ||
      std::isnan(second) || second < 0 || second >= 61 ||
      (sign != '+' && sign != '-' && sign != 'Z' && sign != 'U')) {
    throw InputError(table.place(column),
                     fmt::format("{} is no time with seconds like 2023-11-16 18:15:46.68; a "
                                 "spreadsheet may have rewritten it, so use the original file",
                                 in_quotes(table.text(column))));
  }
  const double zone = (sign == '-' ? -60.0 : 60.0) * (60 * zone_hour + zone_minute);
  const auto days = static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  return seconds(days * 86400 + hour * 3600 + minute * 60 + second - zone);
}

void read_azure(std::string_view text, RequestLog& log) {
  CsvReader table(text, log.file, {"timestamp", "contexttokens", "generatedtokens"});
  const std::array columns{table.column("timestamp"), table.column("contexttokens"),
                           table.column("generatedtokens")};
  while (table.next_row()) {
    log.requests.push_back(
        {time_in(table, columns[0]), tokens_in(table, columns[1]), tokens_in(table, columns[2])});
  }
  log.warnings.add(table.warnings());
}

void read_table(std::string_view text, RequestLog& log) {
  CsvReader table(text, log.file, {"arrival_s", "input", "output"});
  const std::array columns{table.column("arrival_s"), table.column("input"),
                           table.column("output")};
  const CsvReader::Column prefix = table.column("prefix");
  const CsvReader::Column prefix_tokens = table.column("prefix_tokens");
  if ((prefix == CsvReader::absent) != (prefix_tokens == CsvReader::absent)) {
    throw InputError(log.file, "a shared prefix needs both the columns prefix and prefix_tokens");
  }
  for (const std::string& name : table.header()) {
    const std::string lower = lower_case(name);
    if (prefix == CsvReader::absent && (contains(lower, "prefix") || contains(lower, "cache"))) {
      log.warnings.add(
          fmt::format("{}: the column {} is ignored; a shared prefix needs the columns prefix and "
                      "prefix_tokens",
                      log.file, in_quotes(name)));
    }
  }
  while (table.next_row()) {
    const double arrival = table.number(columns[0]);
    if (arrival < 0 || arrival > latest_arrival) {
      throw InputError(table.place(columns[0]),
                       fmt::format("write seconds from 0 to {:g}, not {}", latest_arrival,
                                   in_quotes(table.text(columns[0]))));
    }
    LoggedRequest& request = log.requests.emplace_back(LoggedRequest{
        seconds(arrival), tokens_in(table, columns[1]), tokens_in(table, columns[2])});
    if (!table.text(prefix).empty()) {
      request.blocks = {std::hash<std::string_view>()(table.text(prefix))};
      request.block_tokens = tokens_in(table, prefix_tokens);
    }
  }
  log.warnings.add(table.warnings());
}

LoggedRequest mooncake_request(const Value& row) {
  LoggedRequest request{
      .arrival = milliseconds(row.at("timestamp").as_number(0, 1000 * latest_arrival)),
      .input = row.at("input_length").as_count(0, most_tokens),
      .output = row.at("output_length").as_count(0, most_tokens),
      .block_tokens = mooncake_block};
  if (const Value* ids = row.find("hash_ids")) {
    request.blocks.reserve(ids->items().size());
    for (const Value& id : ids->items()) {
      request.blocks.push_back(std::hash<double>()(id.as_number()));
    }
  }
  return request;
}

void read_mooncake(std::string_view text, RequestLog& log) {
  // As jq and pandas export it: one list.
  if (trim(text).starts_with('[') && trim(text).ends_with(']')) {
    const Value rows = parse_json(text, log.file);
    std::ranges::transform(rows.items(), std::back_inserter(log.requests), mooncake_request);
    return;
  }
  for (int number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    // Other lines are blank, or the fence or prompt around a paste.
    if (line.find_first_of("{}") != std::string_view::npos) {
      log.requests.push_back(
          mooncake_request(parse_pasted_json(line, fmt::format("{}:{}", log.file, number))));
    }
  }
}

void summarise(RequestLog& log) {
  std::vector<LoggedRequest>& requests = log.requests;
  if (const auto empty =
          std::erase_if(requests, [](auto& it) { return it.input == 0 || it.output == 0; });
      empty > 0) {
    log.warnings.add(fmt::format("{}: left out {} without input or output tokens", log.file,
                                 empty == 1 ? "one request" : fmt::format("{} requests", empty)));
  }
  if (requests.empty() || std::ssize(requests) > most_requests) {
    throw InputError(log.file,
                     fmt::format("a request log needs from 1 to {} requests, and this has {}",
                                 most_requests, requests.size()));
  }
  std::stable_sort(requests.begin(), requests.end(),
                   [](auto& a, auto& b) { return a.arrival < b.arrival; });
  const Duration first = requests.front().arrival;
  for (LoggedRequest& request : requests) {
    request.arrival -= first;
    log.mean_input += request.input;
    log.mean_output += request.output;
    log.longest = std::max(log.longest, request.input + request.output);
  }
  log.mean_input /= static_cast<double>(requests.size());
  log.mean_output /= static_cast<double>(requests.size());
}

}  // namespace

bool is_request_log(std::string_view text) { return kind_of(text).has_value(); }

RequestLog read_request_log(std::string_view text, const std::string& file) {
  RequestLog log{.kind = kind_of(text).value_or(RequestLog::Kind::table), .file = file};
  std::array{read_table, read_azure, read_mooncake}.at(static_cast<std::size_t>(log.kind))(text,
                                                                                           log);
  summarise(log);
  return log;
}

Workload logged_lengths(const std::string& path) {
  const auto log =
      std::make_shared<const RequestLog>(read_request_log(read_text_file(path, gib(1)), path));
  return {.input_tokens = static_cast<int>(std::lround(log->mean_input)),
          .output_tokens = static_cast<int>(std::lround(log->mean_output)),
          .log = log};
}

}  // namespace fabricast
