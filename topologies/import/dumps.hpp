#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/names.hpp"
#include "topologies/import/machine.hpp"

// The topology dumps that people already have. Each reader throws an InputError that names `file`.
namespace fabricast {

enum class DumpKind { nccl_topology, smi_topology };
inline constexpr EnumNames<DumpKind, 2> dump_kind_names{"dump", {"nccl-topo", "smi-topo"}};

/// From a quick look at the content; empty for any other text.
std::optional<DumpKind> detect_dump(std::string_view text);

/// The XML that NCCL_TOPO_DUMP_FILE names.
DetectedMachine read_nccl_topology(std::string_view text, const std::string& file);
/// The output of `nvidia-smi topo -m`.
DetectedMachine read_smi_topology(std::string_view text, const std::string& file);

}  // namespace fabricast
