#include "base/files.hpp"

#include <cstring>
#include <filesystem>

#include <fmt/core.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

namespace fs = std::filesystem;

/// ICU tells the Unicode encodings by their structure. Its guesses among 8-bit code pages go by a
/// language's letters, which figures and keys lack, so those all stand for Windows-1252.
std::string to_utf8(const std::string& raw) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  const auto length = static_cast<std::int32_t>(raw.size());
  ucsdet_setText(detector.getAlias(), raw.data(), length, &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  const auto* best = std::find_if(matches, matches + count, [&](const UCharsetMatch* match) {
    return std::string_view(ucsdet_getName(match, &status)).starts_with("UTF") &&
           ucsdet_getConfidence(match, &status) > 15;
  });
  const char* name = best == matches + count ? "windows-1252" : ucsdet_getName(*best, &status);
  std::string text;
  return icu::UnicodeString(raw.data(), length, name).toUTF8String(text);
}

}  // namespace

std::string decode_text(std::string raw, const std::string& place) {
  for (const auto& [magic, kind] :
       {std::pair{"PK\x03\x04", "a workbook or a zip archive; save it as CSV, or unpack it"},
        {"\xD0\xCF\x11\xE0", "an Office document; save it as CSV or plain text"},
        {"\x1F\x8B", "compressed with gzip; unpack it first"},
        {"%PDF-", "a PDF; copy its text into a text file"},
        {"\x89PNG", "a picture; give the text itself"}}) {
    if (raw.starts_with(magic)) {
      throw InputError(place, std::string("this file is ") + kind);
    }
  }
  // ASCII is UTF-8 already, and converting a schedule of a gigabyte would triple its memory.
  if (std::ranges::any_of(raw, [](signed char byte) { return byte <= 0; })) {
    raw = to_utf8(raw);
    for (const char* blank : {"\u00A0", "\u2007", "\u2009", "\u202F"}) {
      replace_all(raw, blank, " ");
    }
    replace_all(raw, "\uFEFF", "");
    replace_all(raw, "\u200B", "");
  }
  if (raw.find('\0') != std::string::npos) {
    throw InputError(place, "this is not a text file: it holds zero bytes; save it as UTF-8 text");
  }
  replace_all(raw, "\x1A", "");  // DOS's end of file.
  for (const char* line_end : {"\r\r\n", "\r\n", "\r"}) {
    replace_all(raw, line_end, "\n");
  }
  return raw;
}

thread_local std::function<void(const std::string&)> before_read;
std::optional<std::map<std::string, std::string>> only_files;

std::string file_key(const std::string& path) {
  return (fs::current_path() / path).lexically_normal();
}

std::string read_text_file(const std::string& path, Bytes limit) {
  if (before_read) {
    before_read(path);
  }
  if (only_files && !is_file(path)) {
    throw InputError(path, "no such file was sent; the server reads none from its disk");
  }
  const auto check_size = [&](std::size_t size) {
    if (static_cast<double>(size) > in_bytes(limit)) {
      throw InputError(path, "the file is larger than the limit of " + to_text(limit));
    }
    return size;
  };
  std::string raw = only_files ? only_files->at(file_key(path)) : "";
  if (check_size(raw.size()); only_files) {
    return decode_text(std::move(raw), path);
  }
  std::error_code no_size;
  const auto size = fs::file_size(path, no_size);
  raw.reserve(check_size(no_size ? 0 : size));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  for (std::string block(16384, ' '); file && !block.empty(); check_size((raw += block).size())) {
    block.resize(std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (const int error = errno; !file || std::ferror(file.get()) != 0) {
    const char* advice = error == EISDIR ? "; name a file in it" : "; check the path";
    throw InputError(path, fmt::format("cannot read the file: {}{}", std::strerror(error), advice));
  }
  return decode_text(std::move(raw), path);
}

bool is_file(const std::string& path) {
  return only_files ? only_files->contains(file_key(path))
                    : access(path.c_str(), F_OK) == 0 && !is_folder(path);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return !only_files && fs::is_directory(path, ignored);
}

std::vector<std::string> files_in(const std::string& folder) {
  std::error_code ignored;
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(only_files ? "" : folder, ignored)) {
    paths.push_back(entry.path());
  }
  std::erase_if(paths, [](const std::string& path) { return !is_file(path); });
  std::ranges::sort(paths);
  return paths;
}

std::string path_beside(const std::string& file, const std::string& path) {
  return fs::path(file).parent_path() / path;
}

std::string file_stem(std::string_view path) { return fs::path(path).stem(); }

}  // namespace fabricast
