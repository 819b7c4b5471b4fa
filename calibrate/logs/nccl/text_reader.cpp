#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/logs/nccl/table.hpp"
#include "calibrate/logs/readers.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

/// The parts of a run's output, in the order printed. Going back to one begins the next run.
enum class Part { nothing, banner, name, options, ranks, header, rows, footer };

using Environment = std::map<std::string, std::string>;
constexpr std::size_t most_variables = 64;
constexpr std::size_t longest_setting = 512;

void remember(Environment& environment, std::string_view name, std::string_view value) {
  const std::string key(name.substr(0, longest_setting));
  if (environment.size() < most_variables || environment.contains(key)) {
    environment[key] = value.substr(0, longest_setting);
  }
}

/// From "0 [0x18]", "0 [0000:18:00]" or "0 [0000:18:00.0]".
std::optional<int> bus_in(std::string_view text) {
  const std::string_view id = after(text.substr(0, text.find(']')), "[");
  return to_hex(after(id, id.starts_with("0x") ? "0x" : ":").substr(0, 2));
}

class TextReader {
 public:
  TextReader(std::string_view text, Log& log) : lines_(text, log.file), log_(log) {}

  void read() {
    while (lines_.next()) {
      if (contains(lines_.line(), "CCL")) {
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
      builder_ = {.run = std::exchange(next_, {}), .command = std::exchange(next_command_, {})};
      builder_.run.place = lines_.place();
      builder_.run.environment.insert(exported_.begin(), exported_.end());
      table_ = {};
      has_preamble_ = part < Part::header;
    }
    part_ = part;
  }

  /// The run that the library's lines are about.
  CollectiveRun& current_run() {
    return part_ == Part::nothing || part_ == Part::footer ? next_ : builder_.run;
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
    if (contains(line, "ccl-library=")) {
      enter(Part::banner);
      const auto code = words(after(line, "ccl-library="));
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
      const auto aggregated = words(after(line, "agg iters:"));
      note_option("-m", aggregated.empty() ? "" : aggregated.front(), builder_.run);
    } else if (contains(line, "Blocking Enabled")) {
      builder_.run.launch_options.emplace("-z");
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
                              .device = number_after("device"),
                              .bus = bus_in(after(lines_.line(), " device "))});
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
    CollectiveRun& run = current_run();
    if (const auto named = words(after(line, "CCL version"), " :");
        !named.empty() && named[0].starts_with("2.") && to_whole(named[0].substr(2, 1))) {
      run.settings.version = parse_version(named[0], lines_.place());
    }
    const auto message = after(line, "NCCL INFO ");
    if (const auto value = after(message, " set by environment to "); !value.empty()) {
      remember(run.environment, message.substr(0, message.find(' ')),
               trim(value.substr(0, value.find_last_not_of(". ") + 1)));
    }
    if (number_after("cudaDev") && number_after("nvmlDev") &&
        run.host_numbers.size() < most_variables) {
      run.host_numbers[*number_after("cudaDev")] = *number_after("nvmlDev");
    }
    read_transport(message, run);
  }

  static void read_transport(std::string_view message, CollectiveRun& run) {
    const auto via = after(message, " via ");
    for (const std::string_view transport : {"P2P", "SHM", "NET"}) {
      if ((via.starts_with(transport) ||
           (transport == "SHM" && via.starts_with("direct shared"))) &&
          std::ranges::count(run.transports, transport) == 0) {
        run.transports.emplace_back(transport);
      }
    }
    if (via.starts_with("NET/")) {
      run.network = via.substr(4, via.find('/', 4) - 4).substr(0, longest_setting);
    } else if (message.starts_with("Using network ")) {
      run.network = trim(after(message, "Using network ")).substr(0, longest_setting);
    }
    run.lacks_rdma |= contains(message, "NET/IB : No device found") ||
                      contains(message, "Failed to open libibverbs") ||
                      message.starts_with("NET/Socket : Using");
  }

  /// Commands, their options and their variables.
  void read_shell_line() {
    const std::string_view line = lines_.line();
    const Tokens tokens = lines_.tokens();
    const auto program = std::find_if(tokens.begin(), tokens.end(), [](std::string_view token) {
      return contains(token, "_perf");
    });
    if (program != tokens.end()) {
      next_command_ = program->substr(program->rfind('/') + 1);
    }
    const bool in_options = program != tokens.end() || options_go_on_;
    if (in_options) {
      note_options({program != tokens.end() ? program : tokens.begin(), tokens.end()}, next_);
    }
    options_go_on_ = in_options && trim(line).ends_with('\\');
    const bool command = in_options || contains(line, "-x ") || trim(line).ends_with('\\');
    // What stands before another test's command is for that test alone.
    const bool for_another = contains(line, "p2pBandwidth") || contains(line, "nvbandwidth");
    for (const auto& [name, value] : assignments_in(lines_)) {
      if (is_recorded_variable(name) && !for_another) {
        remember(command && !contains(line, "export ") ? next_.environment : exported_, name,
                 value);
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
  /// What is known of the next run before its first line.
  CollectiveRun next_;
  std::string next_command_;
  bool options_go_on_ = false;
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
