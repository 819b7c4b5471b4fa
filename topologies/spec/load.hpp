#pragma once

#include <string>
#include <vector>

#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// A fabric as a user names it.
struct FabricSource {
  /// A preset's name or a path.
  std::string fabric;
  /// "table.key=value" overrides, applied in order.
  std::vector<std::string> overrides;
  /// Paths of calibrated files whose fitted parameters apply, the later over the earlier.
  std::vector<std::string> calibrations;
  /// The file in which `fabric` and `calibrations` were written, if any: paths are relative to it.
  std::string written_in;
  /// Where the user named the fabric, for errors.
  std::string place = "--fabric";
  /// Keys of a fabric file, merged over `fabric` as a file that extends it would be, before the
  /// overrides.
  Value changes = Value::table();
};

std::vector<std::string> preset_names();

/// Throws an InputError with the place, the cause and a suggestion.
FabricSpec load_fabric_spec(const FabricSource& source);
/// From the text of a fabric file called `file`.
FabricSpec parse_fabric_spec(std::string_view text, const std::string& file,
                             const std::vector<std::string>& overrides = {});

}  // namespace fabricast
