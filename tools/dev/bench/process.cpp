#include "tools/dev/bench/process.hpp"

#include <array>
#include <chrono>
#include <stdexcept>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/write_file.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace fabricast::bench {
namespace {

Duration duration_of(const timeval& time) {
  return seconds(static_cast<double>(time.tv_sec)) +
         microseconds(static_cast<double>(time.tv_usec));
}

}  // namespace

ProcessCost run_process(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) {
    arguments[i] = command[i].data();
  }
  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) {
    throw std::runtime_error("cannot make a pipe");
  }
  const auto started = std::chrono::steady_clock::now();
  // Not posix_spawn, whose child inherits this process's record of peak memory.
  const pid_t child = fork();
  if (child == 0) {
    dup2(pipe_ends[1], STDOUT_FILENO);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  close(pipe_ends[1]);
  std::string output;
  std::array<char, 4096> block{};
  for (ssize_t got = 0; (got = read(pipe_ends[0], block.data(), block.size())) > 0;) {
    output.append(block.data(), got);
  }
  close(pipe_ends[0]);
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) {
    throw std::runtime_error("this command failed: " + join(command, " "));
  }
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - started;
  return {.wall = seconds(wall.count()),
          .cpu = duration_of(usage.ru_utime) + duration_of(usage.ru_stime),
          .peak_memory = kib(static_cast<double>(usage.ru_maxrss)),
          .output = std::move(output)};
}

std::string scratch_file(const std::string& name, const std::string& content) {
  std::string path = FABRICAST_SCRATCH_DIR "/" + name;
  write_file_atomically(path, content);
  return path;
}

}  // namespace fabricast::bench
