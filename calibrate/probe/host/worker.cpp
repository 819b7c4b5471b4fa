#include "worker.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../measure/device.hpp"

namespace fabricast::probe {
namespace {

using namespace std::chrono_literals;

enum class Kind : std::size_t { message, error, no_gpu };
struct Header {
  Kind kind = Kind::message;
  std::size_t length = 0;
};

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

void send(int pipe, Kind kind, const std::string& text) {
  const Header header{kind, text.size()};
  std::string frame(sizeof header, '\0');
  std::memcpy(frame.data(), &header, sizeof header);
  frame += text;
  for (std::size_t sent = 0; sent < frame.size();) {
    const ssize_t count = write(pipe, &frame[sent], frame.size() - sent);
    if (count < 0 && errno != EINTR) {
      _exit(EXIT_FAILURE);
    }
    sent += count < 0 ? 0 : count;
  }
}

[[noreturn]] void run_child(int pipe, const Environment& environment,
                            const std::function<void(const Worker::Send&)>& job) {
  try {
    checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    for (const auto& [name, value] : environment) {
      checked(setenv(name.c_str(), value.c_str(), 1), "setenv");
    }
    job([pipe](const std::string& text) { send(pipe, Kind::message, text); });
  } catch (const NoGpu& error) {
    send(pipe, Kind::no_gpu, error.what());
  } catch (const std::exception& error) {
    send(pipe, Kind::error, error.what());
  }
  // Exit handlers belong to the parent, and CUDA's would wait for a hung kernel.
  _exit(EXIT_SUCCESS);
}

}  // namespace

StopSignals::StopSignals() {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup a hang-up must stay ignored, and blocking it would undo that.
    struct sigaction action{};
    checked(sigaction(signal, nullptr, &action), "sigaction");
    if (action.sa_handler != SIG_IGN) {
      sigaddset(&signals, signal);
    }
  }
  descriptor_ = checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
  checked(sigprocmask(SIG_BLOCK, &signals, &mask_before_), "sigprocmask");
}

StopSignals::~StopSignals() {
  // A signal left pending would end the process before it has said what it saved.
  for (signalfd_siginfo pending{}; read(descriptor_, &pending, sizeof pending) > 0;) {
  }
  close(descriptor_);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

Worker::Worker(const Environment& environment, const std::function<void(const Send&)>& job,
               const StopSignals& stop)
    : stop_(stop) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  // Otherwise the child could print what the parent has buffered.
  std::fflush(nullptr);
  child_ = checked(fork(), "fork");
  if (child_ == 0) {
    close(ends[0]);
    run_child(ends[1], environment, job);
  }
  close(ends[1]);
  pipe_ = ends[0];
}

Worker::~Worker() {
  reap();
  close(pipe_);
}

int Worker::reap() {
  int status = 0;
  if (child_ > 0) {
    kill(child_, SIGKILL);
    // Its GPU memory is free once it has gone, but a process stuck in the driver never goes.
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (waitpid(child_, &status, WNOHANG) == 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(2ms);
    }
    child_ = -1;
  }
  return status;
}

std::string Worker::read_exactly(std::size_t count, std::chrono::milliseconds timeout) {
  std::string bytes(count, '\0');
  for (std::size_t done = 0; done < count;) {
    std::array<pollfd, 2> watched{{{stop_.descriptor(), POLLIN, 0}, {pipe_, POLLIN, 0}}};
    const int ready = poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
    if (ready < 0 && errno == EINTR) {
      continue;
    }
    if (checked(ready, "poll") == 0) {
      throw WorkerFailed("hung for " + std::to_string(timeout / 1s) + " s, and was stopped");
    }
    // What the child has already sent is read first, so that no finished test is lost.
    if (watched[1].revents == 0) {
      throw Interrupted();
    }
    const ssize_t received = checked(read(pipe_, &bytes[done], count - done), "read");
    if (received == 0) {
      const int status = reap();
      throw WorkerFailed(std::string("crashed: ") +
                         (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited early"));
    }
    done += received;
  }
  return bytes;
}

std::string Worker::receive(std::chrono::milliseconds timeout) {
  Header header;
  std::memcpy(&header, read_exactly(sizeof header, timeout).data(), sizeof header);
  std::string text = read_exactly(header.length, timeout);
  if (header.kind == Kind::no_gpu) {
    throw NoGpu(text);
  }
  if (header.kind == Kind::error) {
    throw WorkerFailed(text);
  }
  return text;
}

}  // namespace fabricast::probe
