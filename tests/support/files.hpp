#pragma once

#include <string>
#include <string_view>

namespace fabricast::testing {

/// A folder that exists for one test.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] std::string path(const std::string& name = "") const;
  /// Creates folders as needed, and returns the file's path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string root_;
};

/// A path in the repository.
std::string source_path(const std::string& relative);

}  // namespace fabricast::testing
