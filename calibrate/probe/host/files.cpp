#include "files.hpp"

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <system_error>

#include <unistd.h>

namespace fabricast::probe {

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

void replace_file(const std::string& path, const std::string& content) {
  const std::string draft = path + "." + std::to_string(getpid()) + ".tmp";
  std::FILE* const file = std::fopen(draft.c_str(), "wb");
  bool written = file != nullptr;
  if (written) {
    // A hung GPU often ends in a reboot, so the bytes must reach the disk.
    written = std::fwrite(content.data(), 1, content.size(), file) == content.size() &&
              std::fflush(file) == 0 && fsync(fileno(file)) == 0;
    written = std::fclose(file) == 0 && written;
  }
  if (!written || std::rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    std::remove(draft.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + path);
  }
}

}  // namespace fabricast::probe
