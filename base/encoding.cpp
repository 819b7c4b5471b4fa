// decode_text: from the bytes of a file to UTF-8 with plain blanks and line ends.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"

namespace fabricast {
namespace {

using namespace std::string_view_literals;

constexpr char32_t replacement = 0xFFFD;

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80U >> tail) | (code >> (6 * tail)));
  while (tail-- > 0) {
    text += static_cast<char>(0x80U | ((code >> (6 * tail)) & 0x3FU));
  }
}

enum class ByteOrder { little, big };

/// Without a byte-order mark, UTF-16 shows in the zero half of its Latin letters.
std::optional<ByteOrder> utf16_order(std::string_view raw) {
  if (raw.starts_with("\xFF\xFE")) {
    return ByteOrder::little;
  }
  if (raw.starts_with("\xFE\xFF")) {
    return ByteOrder::big;
  }
  const std::string_view head = raw.substr(0, 4096);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < head.size(); ++i) {
    zeros.at(i % 2) += head[i] == '\0' ? 1 : 0;
  }
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (more * 4 <= head.size() || fewer * 8 > more) {
    return std::nullopt;
  }
  return zeros[1] > zeros[0] ? ByteOrder::little : ByteOrder::big;
}

std::string from_utf16(std::string_view raw, ByteOrder order, const std::string& place) {
  if (raw.size() % 2 != 0) {
    throw InputError(place, "this UTF-16 text ends within a character; save it again as UTF-8");
  }
  const std::size_t high = order == ByteOrder::little ? 1 : 0;
  const auto unit = [&](std::size_t at) {
    return static_cast<char32_t>(static_cast<unsigned char>(raw[at + high]) << 8U |
                                 static_cast<unsigned char>(raw[at + 1 - high]));
  };
  std::string text;
  for (std::size_t at = 0; at < raw.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10U == 0x36 && at + 2 < raw.size() && unit(at + 2) >> 10U == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U | (unit(at) & 0x3FFU));
    } else if (code >> 11U == 0x1B) {
      code = replacement;
    }
    append_utf8(text, code);
  }
  return text;
}

/// Takes one character from the front. A byte that starts no UTF-8 is read as Windows-1252, so that
/// a file pasted together from both keeps its letters.
char32_t take_character(std::string_view& rest) {
  const auto lead = static_cast<unsigned char>(rest.front());
  const std::size_t tail = lead < 0xC2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  if (tail > 0 && tail < rest.size()) {
    char32_t code = lead & (0x3FU >> tail);
    bool continued = true;
    for (const char byte : rest.substr(1, tail)) {
      continued = continued && static_cast<unsigned char>(byte) >> 6U == 2;
      code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
    }
    constexpr std::array<char32_t, 4> lowest{0, 0x80, 0x800, 0x10000};
    if (continued && code >= lowest.at(tail) && code <= 0x10FFFF && code >> 11U != 0x1B) {
      rest.remove_prefix(tail + 1);
      return code;
    }
  }
  rest.remove_prefix(1);
  constexpr auto windows_1252 = U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ"sv;
  return lead >= 0x80 && lead < 0xA0 ? windows_1252[lead - 0x80] : lead;
}

std::string normalised(std::string_view rest) {
  constexpr auto blanks = U"\u00A0\u2007\u2009\u202F"sv;
  // Byte-order marks, also where files were joined; zero-width spaces; DOS's end of file.
  constexpr auto invisible = U"\uFEFF\u200B\x1A"sv;
  std::string text;
  text.reserve(rest.size());
  while (!rest.empty()) {
    const char32_t code = take_character(rest);
    if (code == '\r') {
      // A terminal session recorded on Windows ends its lines with CR CR LF.
      if (!rest.starts_with('\n') && !rest.starts_with("\r\n")) {
        text += '\n';
      }
    } else if (invisible.find(code) == std::u32string_view::npos) {
      append_utf8(text, blanks.find(code) == std::u32string_view::npos ? code : ' ');
    }
  }
  return text;
}

/// Printable ASCII, tabs and line feeds: nearly every file, and nothing to do.
bool is_plain(std::string_view raw) {
  constexpr std::size_t block = 64;
  const auto odd = [](char c) -> unsigned char {
    return static_cast<signed char>(c) < ' ' && c != '\n' && c != '\t' ? 1 : 0;
  };
  // Blocks of a fixed length without a branch, which compilers turn into vector code.
  for (; raw.size() >= block; raw.remove_prefix(block)) {
    unsigned char found = 0;
    for (std::size_t i = 0; i < block; ++i) {
      found |= odd(raw[i]);
    }
    if (found != 0) {
      return false;
    }
  }
  return std::none_of(raw.begin(), raw.end(), odd);
}

void refuse_known_binaries(std::string_view raw, const std::string& place) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kinds{{
      {"PK\x03\x04", "a workbook or a zip archive; save it as CSV, or unpack it"},
      {"\xD0\xCF\x11\xE0", "an Office document; save it as CSV or plain text"},
      {"\x1F\x8B", "compressed with gzip; unpack it first"},
      {"%PDF-", "a PDF; copy its text into a text file"},
      {"\x89PNG", "a picture; give the text itself"},
      {"\xFF\xFE\0\0"sv, "UTF-32; save it as UTF-8"},
  }};
  for (const auto& [magic, kind] : kinds) {
    if (raw.starts_with(magic)) {
      throw InputError(place, "this file is " + std::string(kind));
    }
  }
}

}  // namespace

std::string decode_text(std::string raw, const std::string& place) {
  refuse_known_binaries(raw, place);
  if (is_plain(raw)) {
    return raw;
  }
  if (const auto order = utf16_order(raw)) {
    raw = from_utf16(raw, *order, place);
  }
  if (raw.find('\0') != std::string::npos) {
    throw InputError(place, "this is not a text file: it holds zero bytes; save it as UTF-8 text");
  }
  return normalised(raw);
}

}  // namespace fabricast
