#include "base/files.hpp"

#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast::testing {
namespace {

using namespace std::string_literals;

std::string decoded(const std::string& raw) { return decode_text(raw, "file"); }

std::string as_utf16(std::u16string_view text, bool little_endian) {
  std::string raw;
  for (const char16_t unit : text) {
    raw += static_cast<char>(little_endian ? unit : unit >> 8U);
    raw += static_cast<char>(little_endian ? unit >> 8U : unit);
  }
  return raw;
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

TEST_CASE("paths inside a file are relative to it") {
  CHECK(path_beside("a/b.toml", "c.toml") == "a/c.toml");
  CHECK(path_beside("a/b.toml", "/c.toml") == "/c.toml");
  CHECK(file_stem("a/b.toml") == "b");
}

}  // namespace fabricast::testing
