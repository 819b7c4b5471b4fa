#pragma once

#include <string>
#include <vector>

#include "base/value.hpp"
#include "topologies/catalog/parts.hpp"

// `Part` is GpuPart, CpuPart or SwitchPart.
namespace fabricast {

inline constexpr int newest_pcie_generation = 6;

/// In the catalog's order.
template <class Part>
std::vector<std::string> catalog_ids();

/// Throws an InputError at `place` for an unknown id.
template <class Part>
const Part& catalog_part(std::string_view id, const std::string& place = "");

/// From an id, or from a table of figures, which may start from a catalog part with `extends`.
template <class Part>
Part read_part(const Value& written);

/// The shortest form that read_part turns into `part` again.
template <class Part>
Value write_part(const Part& part);

/// Every key of the part as a file spells it, less the provenance.
template <class Part>
Value figures_of(const Part& part);

/// Unlike to_text, these lose nothing: reading the text gives the same quantity.
std::string exact_text(Bytes size);
std::string exact_text(Rate rate);
std::string exact_text(Duration time);
std::string exact_text(Power power);

}  // namespace fabricast
