#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include <unistd.h>

#include "gpu/cuda_device.hpp"
#include "host/session.hpp"

namespace {

using fabricast::probe::Outcome;
using fabricast::probe::Session;

constexpr int bad_input = 2;
constexpr const char* help =
    "Measures this machine's GPUs, links and NCCL collectives, for fabricast's import, inspect "
    "and\n"
    "calibrate. Run it while the GPUs are idle. The file is brought up to date after every test.\n"
    "\n"
    "Usage: fabricast-probe -o OUT.json [--quick] [--timeout SECONDS]\n"
    "\n"
    "  -o, --output FILE   Where the results go; an earlier FILE is kept as FILE.old\n"
    "  --quick             Fewer pairs, sizes and rounds, and no forced NCCL algorithms\n"
    "  --timeout SECONDS   Give a test up as hung after this long (default 120)\n"
    "  -h, --help          Show this help\n"
    "\n"
    "CUDA_VISIBLE_DEVICES chooses the GPUs. Run as root to record ACS as well.\n";

std::chrono::seconds timeout_from(const std::string& text) {
  constexpr long longest = 86400;
  char* end = nullptr;
  const long seconds = std::strtol(text.c_str(), &end, 10);
  if (*end != '\0' || seconds < 1 || seconds > longest) {
    throw std::invalid_argument("--timeout: expected 1 to 86400 seconds, not '" + text + "'");
  }
  return std::chrono::seconds(seconds);
}

void check_writable(const std::string& output) {
  namespace fs = std::filesystem;
  if (output.empty()) {
    throw std::invalid_argument("name the file to write, as in: fabricast-probe -o probe.json");
  }
  std::error_code missing;
  const fs::path folder = fs::absolute(output).parent_path();
  if (fs::exists(output, missing) && !fs::is_regular_file(output, missing)) {
    throw std::invalid_argument("-o: '" + output +
                                "' is no ordinary file; name one, such as probe.json");
  }
  if (!fs::is_directory(folder, missing) || access(folder.c_str(), W_OK) != 0) {
    throw std::invalid_argument("-o: cannot write in '" + folder.string() +
                                "'; choose another folder");
  }
}

/// Empty if the user asked for help. Throws std::invalid_argument.
std::optional<Session> session_from(const std::vector<std::string>& arguments) {
  Session session;
  for (auto at = arguments.begin(); at != arguments.end(); ++at) {
    const auto equals = at->find('=');
    const std::string flag = at->substr(0, equals);
    const auto value = [&] {
      if (equals == std::string::npos && at + 1 == arguments.end()) {
        throw std::invalid_argument(flag + " needs a value; see --help");
      }
      return equals == std::string::npos ? *++at : at->substr(equals + 1);
    };
    if (flag == "-h" || flag == "--help") {
      return std::nullopt;
    }
    if (flag == "-o" || flag == "--output") {
      session.output = value();
    } else if (flag == "--timeout") {
      session.timeout = timeout_from(value());
    } else if (*at == "--quick") {
      session.quick = true;
    } else {
      throw std::invalid_argument("unknown argument '" + *at + "'; see --help");
    }
  }
  check_writable(session.output);
  return session;
}

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

/// Also wipes the progress line.
void say(const std::string& message) {
  std::fprintf(stderr, "%s%s\n", on_terminal() ? "\r\x1b[K" : "", message.c_str());
}

void show_progress(std::size_t done, std::size_t total, const std::string& series) {
  constexpr std::size_t tests_per_logged_line = 25;
  const std::string count =
      total > 0 ? std::to_string(done + 1) + "/" + std::to_string(total) + " " : "";
  if (on_terminal()) {
    std::fprintf(stderr, "\r\x1b[K%s%s", count.c_str(), series.c_str());
  } else if (done % tests_per_logged_line == 0) {
    say(count + series);
  }
}

int report(const Outcome& outcome, const std::string& output) {
  if (outcome.interrupted) {
    say("Interrupted.");
  }
  if (outcome.measured > 0) {
    say(std::to_string(outcome.measured) + " results are in " + output +
        ". Read them with: fabricast inspect " + output);
  }
  if (outcome.failed > 0) {
    say("Tests that failed: " + std::to_string(outcome.failed) + ". The file records why.");
  }
  return outcome.interrupted || outcome.failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    std::optional<Session> session = session_from({arguments + 1, arguments + count});
    if (!session) {
      std::fputs(help, stdout);
      return EXIT_SUCCESS;
    }
    session->make_device = fabricast::probe::make_cuda_device;
    session->progress = show_progress;
    session->warn = [](const std::string& message) { say("warning: " + message); };
    return report(run_session(*session), session->output);
  } catch (const fabricast::probe::NoGpu& error) {
    say(std::string("No GPU found: ") + error.what() + ". Nothing was measured or written.");
    return EXIT_SUCCESS;
  } catch (const std::invalid_argument& error) {
    say(std::string("error: ") + error.what());
    return bad_input;
  } catch (const std::exception& error) {
    say(std::string("error: ") + error.what());
    return EXIT_FAILURE;
  }
}
