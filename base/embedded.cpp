#include "base/embedded.hpp"

#include <stdexcept>
#include <string>

namespace fabricast {

std::vector<EmbeddedFile> embedded_folder(std::string_view folder) {
  std::vector<EmbeddedFile> found;
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path.substr(0, file.path.rfind('/')) == folder) {
      found.push_back(file);
    }
  }
  return found;
}

std::vector<EmbeddedFile> embedded_named(std::string_view name) {
  std::vector<EmbeddedFile> found;
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path.substr(file.path.rfind('/') + 1) == name) {
      found.push_back(file);
    }
  }
  return found;
}

std::string_view embedded_text(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) {
      return file.text;
    }
  }
  throw std::logic_error("this build lacks " + std::string(path));
}

}  // namespace fabricast
