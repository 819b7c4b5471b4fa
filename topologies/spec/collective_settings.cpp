#include "topologies/spec/collective_settings.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace fabricast {

Version parse_version(std::string_view text, const std::string& place) {
  std::string_view digits = trim(text);
  if (digits.starts_with('v') || digits.starts_with('V')) {
    digits.remove_prefix(1);
  }
  // Builds are spelled 2.27.5+cuda12.9, 2.18.1-1 or 1.2.0rc3.
  digits = digits.substr(0, digits.find_first_not_of("0123456789."));
  const auto parts = words(digits, ".");
  if (parts.empty()) {
    throw InputError(
        place, fmt::format("cannot read the version {}; write it like '2.27.5'", in_quotes(text)));
  }
  const auto part = [&](std::size_t i) {
    return i < parts.size() ? parse_count(parts[i], place, 0, 9999) : 0;
  };
  return {part(0), part(1), part(2)};
}

std::string to_text(const Version& version) {
  return fmt::format("{}.{}", version.major, version.minor) +
         (version.patch > 0 ? fmt::format(".{}", version.patch) : "");
}

}  // namespace fabricast
