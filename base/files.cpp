#include "base/files.hpp"

#include <csignal>
#include <cstring>
#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<std::FILE, int (*)(std::FILE*)> open_file(const std::string& path,
                                                          const char* mode) {
  return {std::fopen(path.c_str(), mode), std::fclose};
}

/// ICU tells the Unicode encodings by their structure. Its guesses among 8-bit code pages go by a
/// language's letters, which figures and keys lack, so those all stand for Windows-1252.
std::string to_utf8(std::string_view raw) {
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

std::string read_text_file(const std::string& path, Bytes limit) {
  if (before_read) {
    before_read(path);
  }
  std::error_code no_size;
  const auto size = fs::file_size(path, no_size);
  const auto most = static_cast<std::size_t>(in_bytes(limit));
  std::string raw;
  raw.reserve(no_size || size > most ? 0 : size);
  const auto file = open_file(path, "re");
  for (std::string block(16384, ' '); file && !block.empty(); raw += block) {
    block.resize(std::fread(block.data(), 1, block.size(), file.get()));
    if (raw.size() > most || (!no_size && size > most)) {
      throw InputError(path, "the file is larger than the limit of " + to_text(limit));
    }
  }
  if (const int error = errno; !file || std::ferror(file.get()) != 0) {
    const char* advice = error == EISDIR ? "; name a file in it" : "; check the path";
    throw InputError(path, fmt::format("cannot read the file: {}{}", std::strerror(error), advice));
  }
  return decode_text(std::move(raw), path);
}

void write_file_atomically(const std::string& path, std::string_view content) {
  if (path.empty()) {
    throw InputError("the name of the file to write is empty; give it a name");
  }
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

bool is_file(const std::string& path) {
  return access(path.c_str(), F_OK) == 0 && !is_folder(path);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<std::string> files_in(const std::string& folder) {
  std::error_code ignored;
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    paths.push_back(entry.path());
  }
  std::erase_if(paths, [](const std::string& path) { return !is_file(path); });
  std::ranges::sort(paths);
  return paths;
}

void make_folder(const std::string& path) {
  if (std::error_code error; !fs::create_directories(path, error) && error) {
    throw InputError(path, "cannot make the folder: " + error.message());
  }
}

std::string path_beside(const std::string& file, const std::string& path) {
  return fs::path(file).parent_path() / path;
}

std::string file_stem(std::string_view path) { return fs::path(path).stem(); }

}  // namespace fabricast
