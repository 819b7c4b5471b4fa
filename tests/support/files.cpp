#include "tests/support/files.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace fabricast::testing {

TempFolder::TempFolder()
    : root_((std::filesystem::temp_directory_path() / "fabricast-XXXXXX").string()) {
  if (mkdtemp(root_.data()) == nullptr) {
    throw std::runtime_error("cannot create " + root_);
  }
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TempFolder::path(const std::string& name) const {
  return name.empty() ? root_ : root_ + "/" + name;
}

std::string TempFolder::write(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

std::string source_path(const std::string& relative) { return FABRICAST_SOURCE_DIR "/" + relative; }

}  // namespace fabricast::testing
