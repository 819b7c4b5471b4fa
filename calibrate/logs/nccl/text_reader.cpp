#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/logs/nccl/table.hpp"
#include "calibrate/logs/readers.hpp"

namespace fabricast {
namespace {

/// The parts of a run's output, in the order printed. Going back to one begins the next run.
enum class Part { nothing, banner, name, options, ranks, header, rows, footer };

using Environment = std::map<std::string, std::string>;
constexpr std::size_t most_variables = 64;
constexpr std::size_t longest_setting = 128;

void remember(Environment& environment, std::string_view name, std::string_view value) {
  const std::string key(name.substr(0, longest_setting));
  if (environment.size() < most_variables || environment.contains(key)) {
    environment[key] = value.substr(0, longest_setting);
  }
}

class TextReader {
 public:
  TextReader(std::string_view text, Log& log) : lines_(text, log.file), log_(log) {}

  void read() {
    while (lines_.next()) {
      if (contains(lines_.line(), "NCCL")) {
        read_library_line();
      }
      if (!read_row() && !read_preamble() && !read_footer()) {
        read_shell_line();
      }
    }
    finish_run();
  }

 private:
  void finish_run() {
    if (part_ == Part::nothing) {
      return;
    }
    rows_lost_ |= table_.row_open();
    if (rows_lost_) {
      log_.warnings.add(log_.file + ": rows that are cut short or hold no time were left out");
    }
    // Rows pasted alone never had a footer.
    builder_.run.complete = part_ == Part::footer || !has_preamble_;
    builder_.finish(log_);
  }

  void enter(Part part) {
    const bool repeats = part == Part::ranks || part >= Part::rows;
    if (part_ == Part::nothing || part < part_ || (part == part_ && !repeats)) {
      finish_run();
      builder_ = {.run = {.place = lines_.place(), .environment = exported_},
                  .command = std::exchange(next_command_, {})};
      for (const auto& [name, value] : std::exchange(for_next_run_, {})) {
        builder_.run.environment[name] = value;
      }
      builder_.run.settings.version = std::exchange(next_version_, {});
      table_ = {};
      has_preamble_ = part < Part::header;
    }
    part_ = part;
  }

  [[nodiscard]] bool between_runs() const {
    return part_ == Part::nothing || part_ == Part::footer;
  }

  [[nodiscard]] std::optional<int> number_after(std::string_view label) const {
    return to_index(token_after(lines_.tokens(), label), lines_.place());
  }

  bool read_row() {
    if (NcclTable::starts_row(lines_.tokens())) {
      enter(Part::rows);
      rows_lost_ |= table_.row_open();
    } else if (!table_.row_open()) {
      return false;
    }
    const auto row = table_.read(lines_);
    if (row) {
      builder_.add_row(*row);
    }
    return row.has_value();
  }

  bool read_preamble() {
    const std::string_view line = lines_.line();
    const Tokens tokens = lines_.tokens();
    if (contains(line, "nccl-library=")) {
      enter(Part::banner);
      const auto code = words(after(line, "nccl-library="));
      if (const auto number = code.empty() ? std::nullopt : to_index(code[0], lines_.place())) {
        builder_.run.settings.version = nccl_version_from_code(*number);
      }
    } else if (contains(line, "Collective test starting:")) {
      enter(Part::name);
      builder_.name_operation(token_after(tokens, "starting:"));
    } else if (contains(line, "nThread") && number_after("nGpus")) {
      enter(Part::options);
      builder_.set_launch(number_after("nThread").value_or(1), *number_after("nGpus"),
                          number_after("graph:").value_or(0) > 0);
    } else if (contains(line, "Rank") && !contains(line, "NCCL INFO") && number_after("Rank") &&
               number_after("device")) {
      enter(Part::ranks);
      read_rank();
    } else if (auto table = NcclTable::from_header(tokens)) {
      enter(Part::header);
      table_ = std::move(*table);
      builder_.run.launch_only = table_.launch_only();
    } else {
      return false;
    }
    return true;
  }

  void read_rank() {
    const int rank = *number_after("Rank");
    builder_.ranks.push_back({.rank = rank,
                              .group = number_after("Group").value_or(0),
                              .host = std::string(token_after(lines_.tokens(), "on")),
                              .device = number_after("device")});
    const std::string_view name = trim(after(after(lines_.line(), " device "), "]"));
    if (!name.empty() && rank == std::ssize(log_.gpu_names)) {
      log_.gpu_names.emplace_back(name);
    }
  }

  bool read_footer() {
    const std::string_view line = lines_.line();
    const bool verdict = contains(line, "Out of bounds values");
    if (part_ == Part::nothing ||
        !(verdict || contains(line, "Avg bus bandwidth") || contains(line, "test concluded"))) {
      return false;
    }
    enter(Part::footer);
    builder_.run.validation_failed |= verdict && contains(line, "FAILED");
    return true;
  }

  /// What NCCL itself prints under NCCL_DEBUG.
  void read_library_line() {
    const std::string_view line = lines_.line();
    if (const auto version = after(line, "NCCL version ");
        version.starts_with("2.") && to_whole(version.substr(2, 1))) {
      (between_runs() ? next_version_ : builder_.run.settings.version) =
          parse_version(version, lines_.place());
    }
    const auto message = after(line, "NCCL INFO ");
    if (const auto value = after(message, " set by environment to "); !value.empty()) {
      remember(between_runs() ? for_next_run_ : builder_.run.environment,
               message.substr(0, message.find(' ')),
               trim(value.substr(0, value.find_last_not_of(". ") + 1)));
    }
    std::vector<std::string>& seen = builder_.run.transports;
    for (const std::string_view transport : {"P2P", "SHM", "NET"}) {
      const auto via = after(message, " via ");
      if ((via.starts_with(transport) ||
           (transport == "SHM" && via.starts_with("direct shared"))) &&
          std::find(seen.begin(), seen.end(), transport) == seen.end()) {
        seen.emplace_back(transport);
      }
    }
  }

  /// Commands and variables. Prose that merely mentions a variable sets nothing.
  void read_shell_line() {
    const std::string_view line = lines_.line();
    const Tokens tokens = lines_.tokens();
    const auto program = std::find_if(tokens.begin(), tokens.end(), [](std::string_view token) {
      return contains(token, "_perf");
    });
    if (program != tokens.end()) {
      next_command_ = program->substr(program->rfind('/') + 1);
    }
    const bool command =
        program != tokens.end() || contains(line, "-x ") || trim(line).ends_with('\\');
    const bool assigns = command || contains(line, "export ") || tokens.size() <= 2;
    if (!assigns || !contains(line, "NCCL_")) {
      return;
    }
    for (const std::string_view word : words(line, " \t'\";")) {
      const auto equals = word.find('=');
      if (word.starts_with("NCCL_") && equals != std::string_view::npos) {
        const auto value =
            words(after(line, word.substr(0, equals + 1)).substr(0, longest_setting), " \t'\";");
        remember(command ? for_next_run_ : exported_, word.substr(0, equals),
                 value.empty() ? "" : value[0]);
      }
    }
  }

  LineReader lines_;
  Log& log_;
  Part part_ = Part::nothing;
  NcclRunBuilder builder_;
  NcclTable table_;
  bool has_preamble_ = false;
  bool rows_lost_ = false;
  Environment exported_;
  Environment for_next_run_;
  std::string next_command_;
  std::optional<Version> next_version_;
};

}  // namespace

bool is_nccl_text(std::string_view text) {
  if (contains(text, "nThread ") || contains(text, "Collective test starting")) {
    return true;
  }
  for (LineReader lines(text, ""); lines.next();) {
    if (NcclTable::from_header(lines.tokens()) || NcclTable::starts_row(lines.tokens())) {
      return true;
    }
  }
  return false;
}

void read_nccl_text(std::string_view text, Log& log) { TextReader(text, log).read(); }

}  // namespace fabricast
