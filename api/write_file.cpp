#include "api/write_file.hpp"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <tuple>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace fabricast {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<std::FILE, int (*)(std::FILE*)> open_file(const std::string& path,
                                                          const char* mode) {
  return {std::fopen(path.c_str(), mode), std::fclose};
}

// The functions that write return 0 or an errno.
int write_all(std::FILE* file, std::string_view content) {
  const auto put = [&] { return std::fwrite(content.data(), 1, content.size(), file); };
  return file != nullptr && put() == content.size() && std::fflush(file) == 0 ? 0 : errno;
}

/// `old` is null for a new file.
int replace_by_draft(fs::path target, const struct stat* old, std::string_view content) {
  std::error_code error;
  while (fs::is_symlink(target, error)) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  for (int attempt = 0;; ++attempt) {
    const auto draft = path_beside(target, fmt::format(".fabricast-{}-{}.tmp", getpid(), attempt));
    if (const auto file = open_file(draft, "wxe")) {
      // Only root may give a file away, and some file systems have no modes. Neither is a failure.
      std::ignore = old != nullptr && chown(draft.c_str(), old->st_uid, old->st_gid) == 0;
      std::ignore = old != nullptr && chmod(draft.c_str(), old->st_mode) == 0;
      const bool done = write_all(file.get(), content) == 0 && fsync(fileno(file.get())) == 0 &&
                        std::rename(draft.c_str(), target.c_str()) == 0;
      const int outcome = done ? 0 : errno;
      fs::remove(done ? "" : draft, error);
      return outcome;
    }
    if (errno != EEXIST) {
      return errno;
    }
  }
}

int write_file(const std::string& path, std::string_view content) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) {  // Such as a loop of links.
    return errno;
  }
  for (std::FILE* stream : {stdout, stderr}) {
    if (struct stat to{}; exists && fstat(fileno(stream), &to) == 0 && to.st_dev == old.st_dev &&
                          to.st_ino == old.st_ino) {
      return write_all(stream, content);
    }
  }
  if (exists && !S_ISREG(old.st_mode)) {  // A device or a pipe must not be replaced by a file.
    return write_all(open_file(path, "we").get(), content);
  }
  if (exists && access(path.c_str(), W_OK) != 0) {  // Renaming would get round its protection.
    return errno;
  }
  // Signals wait until the draft is in place or removed.
  sigset_t signals;
  sigset_t before;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  const int error = replace_by_draft(path, exists ? &old : nullptr, content);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

}  // namespace

std::string writable_target(const std::string& path) {
  if (path.empty()) {
    throw InputError("the name of the file to write is empty; give it a name");
  }
  fs::path target = fs::absolute(path);
  std::error_code ignored;
  errno = EISDIR;
  bool writable = !is_folder(path) && access(path.c_str(), W_OK) == 0;
  if (!writable && errno == ENOENT) {
    while (fs::is_symlink(target, ignored)) {
      target = target.parent_path() / fs::read_symlink(target, ignored);
    }
    writable = access(target.parent_path().c_str(), W_OK) == 0;
  }
  if (!writable) {
    throw InputError(path,
                     fmt::format("cannot write the file: {}; {}", std::strerror(errno),
                                 errno == ENOENT ? "create its folder first" : "use another path"));
  }
  return fs::weakly_canonical(target, ignored);
}

void write_file_atomically(const std::string& path, std::string_view content) {
  const int error = write_file(path, content);
  const std::string message = path + ": cannot write the file: " + std::strerror(error);
  // A wrong path is the user's input; a full or failing disk is not.
  if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO || error == EPIPE) {
    throw std::runtime_error(message);
  }
  if (error != 0) {
    throw InputError(message +
                     (error == ENOENT ? "; create its folder first" : "; use another path"));
  }
}

}  // namespace fabricast
