#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "calibrate/measurements/table.hpp"
#include "topologies/graph/fabric.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {

/// A machine as one row had it set up. Cheap to copy.
class MeasuredFabric {
 public:
  /// Overrides that the fabric does not take become a refusal, not an error.
  explicit MeasuredFabric(const FabricSource& source);

  /// Null if the fabric is refused.
  [[nodiscard]] const FabricSpec* spec() const { return spec_.get(); }
  /// With the fabric's own calibration over `parameters`. Throws the refusal as an InputError.
  [[nodiscard]] Fabric build(Parameters parameters) const;

 private:
  std::shared_ptr<const FabricSpec> spec_;
  std::string refusal_;
};

/// The machines that rows can name: each folder's fabrics/NAME.toml, and the presets.
class Machines {
 public:
  /// The overrides and calibrations of `common` apply to every machine, after a row's own.
  Machines(const std::vector<std::string>& folders, FabricSource common);

  /// Where several folders have a file of one name, later calls take this folder's.
  void prefer(const std::string& folder);

  /// Throws an InputError at `place` for an unknown name, or for a fabric file that is wrong.
  const Machine& find(std::string_view name, const std::string& place);
  [[nodiscard]] MeasuredFabric fabric(const Machine& machine,
                                      std::vector<std::string> overrides) const;

  /// Of the fabric files found so far. The readers of tables add theirs.
  Warnings warnings;

 private:
  struct Loaded {
    Machine machine;
    FabricSpec spec;
  };

  FabricSource common_;
  std::vector<std::string> names_;
  /// A path or a preset, by name.
  std::map<std::string, std::string> sources_;
  std::map<std::string, Loaded> loaded_;
};

}  // namespace fabricast
