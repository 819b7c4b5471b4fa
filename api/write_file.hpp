#pragma once

#include <string>
#include <string_view>

namespace fabricast {

/// The absolute path, behind any links, that writing to `path` would change. Throws an InputError
/// if it cannot be written.
std::string writable_target(const std::string& path);

/// Replaces `path` in one step: whatever goes wrong, it holds the old content or all of the new.
void write_file_atomically(const std::string& path, std::string_view content);

}  // namespace fabricast
