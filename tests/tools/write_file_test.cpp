#include "api/write_file.hpp"

#include <csignal>
#include <filesystem>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast::testing {
namespace {

namespace fs = std::filesystem;

auto entries_in(const TempFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator());
}

/// The wait status of a child that writes more than its file size limit allows.
int write_beyond_limit(const std::string& path, void (*on_signal)(int)) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit tiny{8, 8};
    const rlimit nothing{0, 0};
    setrlimit(RLIMIT_FSIZE, &tiny);
    setrlimit(RLIMIT_CORE, &nothing);
    std::signal(SIGXFSZ, on_signal);
    const std::string message =
        error_of<std::runtime_error>([&] { write_file_atomically(path, std::string(999, 'x')); });
    _exit(message.find("cannot write") == std::string::npos ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("writing keeps a file's permissions, and goes through links") {
  const TempFolder folder;
  const std::string path = folder.write("private", "old");
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, owner_only);
  fs::create_symlink("private", folder.path("link"));
  write_file_atomically(folder.path("link"), "new");
  CHECK(read_text_file(path) == "new");
  CHECK(fs::status(path).permissions() == owner_only);
  CHECK(fs::is_symlink(folder.path("link")));
  CHECK(entries_in(folder) == 2);

  fs::create_symlink("loop", folder.path("loop"));
  CHECK_THROWS_AS(write_file_atomically(folder.path("loop"), ""), InputError);
  CHECK_THROWS_AS(write_file_atomically(folder.path(), ""), InputError);
  CHECK_CONTAINS(error_of([&] { write_file_atomically(folder.path("a/b"), ""); }), "its folder");
}

TEST_CASE("a pipe is written to, not replaced") {
  const TempFolder folder;
  const std::string path = folder.path("pipe");
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  write_file_atomically(path, "abc");
  std::string received(3, ' ');
  CHECK(read(reader, received.data(), received.size()) == 3);
  close(reader);
  CHECK(received == "abc");
  CHECK(fs::is_fifo(path));
}

TEST_CASE("a write that runs out of room, or is ended by a signal, leaves only the old file") {
  const TempFolder folder;
  const std::string path = folder.write("result", "old");
  const int refused = write_beyond_limit(path, SIG_IGN);
  CHECK(WEXITSTATUS(refused) == 1);
  const int ended = write_beyond_limit(path, SIG_DFL);
  CHECK(WIFSIGNALED(ended));
  CHECK(read_text_file(path) == "old");
  CHECK(entries_in(folder) == 1);
}

}  // namespace fabricast::testing
