#include "base/files.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace fabricast {
namespace {

using Status = struct stat;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) {
      close(number_);
    }
  }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// Holds back the signals that end a program, until a draft is in place or removed.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ}) {
      sigaddset(&held, signal);
    }
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

[[noreturn]] void fail_to_read(const std::string& path, int error) {
  const char* const advice = error == ENOENT   ? "; check the path"
                             : error == EISDIR ? "; name a file in it"
                                               : "";
  throw InputError(path, fmt::format("cannot read the file: {}{}",
                                     std::generic_category().message(error), advice));
}

/// A wrong path is the user's input; a full or failing disk is not.
[[noreturn]] void fail_to_write(const std::string& path, int error) {
  const std::string message = "cannot write the file: " + std::generic_category().message(error);
  if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO || error == EPIPE) {
    throw std::runtime_error(fmt::format("{}: {}", path, message));
  }
  throw InputError(
      path, message + (error == ENOENT ? "; create its folder first" : "; choose another path"));
}

bool write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

/// Standard output or error if `file` is where it goes, and otherwise -1.
int standard_stream_to(const Status& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    Status status{};
    if (fstat(stream, &status) == 0 && status.st_dev == file.st_dev &&
        status.st_ino == file.st_ino) {
      return stream;
    }
  }
  return -1;
}

/// The file that `path` leads to, which need not exist.
std::filesystem::path behind_links(const std::string& path) {
  constexpr int longest_chain = 40;
  std::filesystem::path target = path;
  for (int followed = 0; followed < longest_chain; ++followed) {
    std::error_code not_a_link;
    const auto next = std::filesystem::read_symlink(target, not_a_link);
    if (not_a_link) {
      return target;
    }
    target = target.parent_path() / next;
  }
  fail_to_write(path, ELOOP);
}

/// `old` is null for a new file.
void replace_by_draft(const std::string& path, const Status* old, std::string_view content) {
  const std::filesystem::path target = behind_links(path);
  const SignalsHeld held;
  std::string draft;
  int opened = -1;
  for (int attempt = 0; opened < 0; ++attempt) {
    draft = target.parent_path() / fmt::format(".fabricast-{}-{}.tmp", getpid(), attempt);
    opened = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (opened < 0 && errno != EEXIST) {
      fail_to_write(path, errno);
    }
  }
  const Descriptor file(opened);
  if (old != nullptr) {
    // Only root may give a file away, and some file systems have no modes. Neither is a failure.
    [[maybe_unused]] const int unchanged = fchown(opened, old->st_uid, old->st_gid);
    fchmod(opened, old->st_mode & 07777U);
  }
  if (!write_all(opened, content) || fsync(opened) != 0 ||
      rename(draft.c_str(), target.c_str()) != 0) {
    const int error = errno;
    unlink(draft.c_str());
    fail_to_write(path, error);
  }
}

}  // namespace

std::string read_text_file(const std::string& path, Bytes limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Status status{};
  if (!file.is_open() || fstat(file.number(), &status) != 0) {
    fail_to_read(path, errno);
  }
  std::string raw;
  std::size_t filled = 0;
  // A pipe has no size, and a file may grow while it is read.
  for (auto known = static_cast<std::size_t>(status.st_size);; known = filled) {
    if (bytes(static_cast<double>(known)) > limit) {
      throw InputError(path, "the file is larger than the limit of " + to_text(limit));
    }
    if (filled == raw.size()) {
      raw.resize(known + (filled == 0 ? 1 : std::size_t{1} << 16U));
    }
    const ssize_t got = read(file.number(), raw.data() + filled, raw.size() - filled);
    if (got == 0) {
      raw.resize(filled);
      return decode_text(std::move(raw), path);
    }
    if (got > 0) {
      filled += got;
    } else if (errno != EINTR) {
      fail_to_read(path, errno);
    }
  }
}

void write_file_atomically(const std::string& path, std::string_view content) {
  if (path.empty()) {
    throw InputError("the name of the file to write is empty; give it a name");
  }
  Status old{};
  if (stat(path.c_str(), &old) != 0) {
    replace_by_draft(path, nullptr, content);
    return;
  }
  const int stream = standard_stream_to(old);
  if (stream < 0 && S_ISREG(old.st_mode)) {
    // Renaming would get round a file's own protection.
    if (access(path.c_str(), W_OK) != 0) {
      fail_to_write(path, errno);
    }
    replace_by_draft(path, &old, content);
    return;
  }
  // A device or a pipe has no content to protect, and must not be replaced by a file.
  const Descriptor sink(stream < 0 ? open(path.c_str(), O_WRONLY | O_CLOEXEC) : dup(stream));
  if (!sink.is_open() || !write_all(sink.number(), content)) {
    fail_to_write(path, errno);
  }
}

bool is_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) && !is_folder(path);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (is_file(entry.path().string())) {
      paths.push_back(entry.path().string());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    throw InputError(path, "cannot make the folder: " + error.message());
  }
}

std::string path_beside(const std::string& file, const std::string& path) {
  return (std::filesystem::path(file).parent_path() / path).string();
}

std::string file_stem(std::string_view path) { return std::filesystem::path(path).stem().string(); }

}  // namespace fabricast
