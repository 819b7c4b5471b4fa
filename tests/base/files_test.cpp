#include "base/files.hpp"

#include <csignal>
#include <filesystem>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast::testing {
namespace {

using namespace std::string_literals;
namespace fs = std::filesystem;

std::string decoded(const std::string& raw) { return decode_text(raw, "file"); }

std::string as_utf16(std::u16string_view text, bool little_endian) {
  std::string raw;
  for (const char16_t unit : text) {
    raw += static_cast<char>(little_endian ? unit : unit >> 8U);
    raw += static_cast<char>(little_endian ? unit >> 8U : unit);
  }
  return raw;
}

auto files_in(const TempFolder& folder) {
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

TEST_CASE("text reads the same however it was saved") {
  const std::string clean = "1.5 µs – 😀\nend\n";
  CHECK(decoded(clean) == clean);
  CHECK(decoded("\xEF\xBB\xBF" + clean) == clean);
  for (const bool little_endian : {true, false}) {
    CHECK(decoded(as_utf16(u"\uFEFF1.5 µs – 😀\r\nend\r\n", little_endian)) == clean);
    CHECK(decoded(as_utf16(u"1.5 µs – 😀\nend\n", little_endian)) == clean);
  }
  CHECK(decoded("1.5\xA0\xB5s \x96 \x80") == "1.5 µs – €");
  CHECK(decoded("name = \"M\xFCller\"") == "name = \"Müller\"");
  CHECK(decoded(as_utf16(u"a = 1", false)) == "a = 1");
  const std::string prose = "# This is the server that the vendor sent to us for the test: 1 µs";
  CHECK(decoded(prose) == prose);
  CHECK(decoded("a\rb\r\nc\r\r\nd\r\re\x1A") == "a\nb\nc\nd\n\ne");
  CHECK(decoded("64\u00A0GB/s\u202F\u200B!") == "64 GB/s !");
  CHECK(decoded(std::string(200, 'a') + "\r\n" + std::string(200, 'b')).size() == 401);
}

TEST_CASE("a file that is not text is refused by name") {
  CHECK_CONTAINS(error_of([] { return decoded("PK\x03\x04..."); }), "save it as CSV");
  CHECK_CONTAINS(error_of([] { return decoded("\x1F\x8B..."); }), "gzip");
  CHECK_CONTAINS(error_of([] { return decoded("\0\0\0\0binary"s); }), "not a text file");
}

TEST_CASE("reading names what is wrong with the path") {
  const TempFolder folder;
  const std::string path = folder.write("four", "1234");
  CHECK(read_text_file(path, bytes(4)) == "1234");
  CHECK(read_text_file(folder.write("empty", "")).empty());
  CHECK_CONTAINS(error_of([&] { return read_text_file(path, bytes(3)); }), "limit of 3 B");
  CHECK_CONTAINS(error_of([] { return read_text_file("/dev/zero", mib(1)); }), "limit of 1 MiB");
  CHECK_CONTAINS(error_of([&] { return read_text_file(folder.path()); }), "name a file in it");
  CHECK_CONTAINS(error_of([&] { return read_text_file(folder.path("no")); }), "check the path");
}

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
  CHECK(files_in(folder) == 2);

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
  CHECK(files_in(folder) == 1);
}

TEST_CASE("paths inside a file are relative to it") {
  CHECK(path_beside("a/b.toml", "c.toml") == "a/c.toml");
  CHECK(path_beside("a/b.toml", "/c.toml") == "/c.toml");
  CHECK(file_stem("a/b.toml") == "b");
}

}  // namespace fabricast::testing
