#include "topologies/spec/doubtful_parts.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

using Names = std::set<std::string>;

template <class Part>
Names in_catalog(std::string Part::* field) {
  Names names;
  for (const std::string& id : catalog_ids<Part>()) {
    names.insert(catalog_part<Part>(id).*field);
  }
  return names;
}

std::string member_of(const std::string& key) {
  return contains(key, ".") ? key.substr(key.find('.') + 1) : "";
}

template <class Part>
void check_kin(const FabricSpec& spec, std::string_view key, const Part& part,
               std::string Part::* field, Warnings& warnings) {
  const std::string& given = part.*field;
  const auto is_calibrated = [&](const auto& entry) { return member_of(entry.first) == given; };
  const bool as_listed = std::ranges::count(catalog_ids<Part>(), part.id) > 0 &&
                         catalog_part<Part>(part.id).*field == given;
  if (as_listed || std::ranges::any_of(spec.calibration.parameters, is_calibrated)) {
    return;
  }
  if (const Names known = in_catalog(field); !known.contains(given)) {
    warnings.add(
        fmt::format("{}: {} {} has no fitted parameters, so it gets the average over all parts; "
                    "the catalog has {}{}",
                    spec.id, key, in_quotes(given), join({known.begin(), known.end()}, ", "),
                    given == "zen5" ? " (Zen 5 shares zen4)" : ""));
  }
}

/// A parameter has the same kind of member throughout, so its fitted ones show whether it belongs
/// to parts. One that belongs to software may be used by any command.
bool belongs_to_software(const std::string& member, const Names& parts) {
  const Estimates& fitted = Parameters::catalog().estimates();
  return !parts.contains(member) && std::ranges::any_of(fitted, [&](const auto& entry) {
    return member_of(entry.first) == member;
  });
}

void check_calibration(const FabricSpec& spec, Warnings& warnings) {
  Names present{"", spec.gpu.architecture, network_names(spec.cluster.network)};
  for (const CpuSpec& cpu : spec.cpus) {
    present.insert(cpu.part.family);
  }
  for (const SwitchSpec& chip : spec.switches) {
    present.insert(chip.part ? chip.part->id : "ideal-switch");
  }
  Names parts = in_catalog(&GpuPart::architecture);
  parts.merge(in_catalog(&CpuPart::family));
  parts.merge(in_catalog(&SwitchPart::id));
  std::vector<std::string> unused;
  for (const auto& [key, estimate] : spec.calibration.parameters) {
    // It belongs to a mechanism, and only sizes error bars.
    if (key.starts_with("calibration_residual.")) {
      continue;
    }
    const std::string member = member_of(key);
    const bool applies = present.contains(member) || belongs_to_software(member, parts);
    if (!applies || (!member.empty() && definition_of(key).spread == 0)) {
      unused.push_back(key);
    }
  }
  if (!unused.empty()) {
    const std::size_t count = unused.size();
    unused.resize(std::min<std::size_t>(count, 8));
    warnings.add(fmt::format("{}: no part of this fabric uses the calibrated {}{}", spec.id,
                             join(unused, ", "),
                             count > 8 ? fmt::format(" and {} more", count - 8) : ""));
  }
}

void check_power_limit(const FabricSpec& spec, Warnings& warnings) {
  constexpr double lowest_measured_share = 0.25;
  const double limit = in_watts(spec.gpu.power_limit);
  const double rating = in_watts(spec.gpu.power);
  if (rating > 0 && limit > rating) {
    warnings.add(fmt::format(
        "{}: gpu.power_limit is {:g} W, above the rating of {:g} W, so the GPU runs at its rating",
        spec.id, limit, rating));
  } else if (limit > 0 && limit < rating * lowest_measured_share) {
    warnings.add(fmt::format(
        "{}: gpu.power_limit is {:g} W of a rating of {:g} W; no measurement goes that low, and "
        "the driver may refuse it",
        spec.id, limit, rating));
  }
}

}  // namespace

Warnings doubtful_parts(const FabricSpec& spec) {
  Warnings warnings;
  check_kin(spec, "gpu.architecture", spec.gpu, &GpuPart::architecture, warnings);
  for (const CpuSpec& cpu : spec.cpus) {
    check_kin(spec, "cpu.model.family", cpu.part, &CpuPart::family, warnings);
  }
  if (!spec.calibration.parameters.empty()) {
    check_calibration(spec, warnings);
  }
  check_power_limit(spec, warnings);
  // The most on any server is four for each GPU, on Amazon's.
  if (spec.cluster.nics > 4 * spec.gpu_count) {
    warnings.add(fmt::format(
        "{}: cluster.nics counts the NICs of one server, and no server has {} for {} GPUs", spec.id,
        spec.cluster.nics, spec.gpu_count));
  }
  if (spec.gpu.vendor == GpuVendor::amd && spec.nvlink.kind == NvlinkKind::nvswitch) {
    warnings.add(spec.id + ": no switch exists for xGMI; AMD's boards have nvlink.kind=mesh");
  }
  return warnings;
}

}  // namespace fabricast
