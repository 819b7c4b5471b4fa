#include "base/files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace fabricast {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

}  // namespace

std::string read_text_file(const std::string& path, Bytes limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  std::string raw;
  std::string block(1 << 16, '\0');
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    raw.append(block, 0, std::fread(block.data(), 1, block.size(), file.get()));
    if (bytes(static_cast<double>(raw.size())) > limit) {
      throw InputError(path, "the file is larger than the limit of " + to_text(limit));
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw InputError(path, fmt::format("cannot read the file: {}", std::strerror(errno)));
  }
  return decode_text(std::move(raw), path);
}

void write_file_atomically(const std::string& path, std::string_view content) {
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  const File file(std::fopen(draft.c_str(), "wb"));
  if (!file) {
    throw InputError(path, fmt::format("cannot write the file: {}", std::strerror(errno)));
  }
  if (std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    const std::string cause = std::strerror(errno);
    std::remove(draft.c_str());
    throw std::runtime_error(fmt::format("{}: cannot write the file: {}", path, cause));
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
