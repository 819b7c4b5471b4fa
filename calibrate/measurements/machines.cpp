#include "calibrate/measurements/machines.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

bool nvlink_joins_all(const FabricSpec& spec) {
  std::set<int> joined{0};
  for (std::size_t before = 0; before < joined.size();) {
    before = joined.size();
    for (const NvlinkEdge& edge : spec.nvlink.edges) {
      if (joined.contains(edge.a) || joined.contains(edge.b)) {
        joined.insert({edge.a, edge.b});
      }
    }
  }
  return spec.nvlink.kind == NvlinkKind::nvswitch ||
         (spec.nvlink.kind != NvlinkKind::none && std::ssize(joined) == spec.gpu_count);
}

/// NVLink and peer access can be switched off; the parts and their PCIe tree cannot.
bool same_server(const FabricSpec& a, const FabricSpec& b) {
  return a.gpu == b.gpu && a.cpus == b.cpus && a.switches == b.switches && a.cluster == b.cluster;
}

}  // namespace

MeasuredFabric::MeasuredFabric(const FabricSource& source) {
  try {
    spec_ = std::make_shared<const FabricSpec>(load_fabric_spec(source));
  } catch (const InputError& error) {
    refusal_ = error.what();
  }
}

Fabric MeasuredFabric::build(Parameters parameters) const {
  if (!spec_) {
    throw InputError(refusal_);
  }
  parameters.set(spec_->calibration.parameters);
  return {*spec_, std::move(parameters)};
}

Machines::Machines(const std::vector<std::string>& folders, FabricSource common)
    : common_(std::move(common)) {
  for (const std::string& folder : folders) {
    prefer(folder);
  }
  for (const std::string& preset : preset_names()) {
    sources_.emplace(names_.emplace_back(preset), preset);
  }
}

void Machines::prefer(const std::string& folder) {
  for (const std::string& path : files_in(folder + "/fabrics")) {
    if (lower_case(path).ends_with(".toml")) {
      const std::string name = file_stem(path);
      const auto known = std::ranges::find_if(
          names_, [&](const std::string& own) { return same_name(own, name); });
      sources_[known != names_.end() ? *known : names_.emplace_back(name)] = path;
    }
  }
}

const Machine& Machines::find(std::string_view name, const std::string& place) {
  const auto known =
      std::ranges::find_if(names_, [&](const std::string& own) { return same_name(own, name); });
  if (known == names_.end()) {
    throw InputError(place, fmt::format("{}. A machine is a preset, or a file fabrics/NAME.toml "
                                        "beside the table",
                                        unknown_name("machine", name, names_)));
  }
  if (!loaded_.contains(*known)) {
    FabricSource source = common_;
    source.fabric = sources_.at(*known);
    FabricSpec spec = load_fabric_spec(source);
    warnings.add(spec.warnings);
    const auto twin = std::ranges::find_if(
        loaded_, [&](const auto& other) { return same_server(other.second.spec, spec); });
    const Machine machine{.name = *known,
                          .group = nvlink_joins_all(spec) ? "nvlink" : "pcie",
                          .server = twin == loaded_.end() ? *known : twin->second.machine.server};
    loaded_.emplace(*known, Loaded{machine, std::move(spec)});
  }
  return loaded_.at(*known).machine;
}

MeasuredFabric Machines::fabric(const Machine& machine, std::vector<std::string> overrides) const {
  FabricSource source = common_;
  source.fabric = sources_.at(machine.name);
  overrides.insert(overrides.end(), source.overrides.begin(), source.overrides.end());
  source.overrides = std::move(overrides);
  return MeasuredFabric(source);
}

}  // namespace fabricast
