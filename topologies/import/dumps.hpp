#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/names.hpp"
#include "topologies/import/machine.hpp"

// The topology dumps that people already have. Each reader throws an InputError that names `file`.
namespace fabricast {

enum class DumpKind { nccl_topology, smi_topology, hwloc, amd_topology, lspci_tree, lspci_list };
inline constexpr EnumNames<DumpKind, 6> dump_kind_names{
    "dump", {"nccl-topo", "smi-topo", "hwloc", "amd-topology", "lspci-tv", "lspci-vv"}};

/// From a quick look at the content; empty for any other text.
std::optional<DumpKind> detect_dump(std::string_view text);
DetectedMachine read_dump(DumpKind kind, std::string_view text, const std::string& file);

/// The XML that NCCL_TOPO_DUMP_FILE names.
DetectedMachine read_nccl_topology(std::string_view text, const std::string& file);

/// The output of `nvidia-smi topo -m`.
bool is_smi_topology(std::string_view text);
DetectedMachine read_smi_topology(std::string_view text, const std::string& file);

/// The output of `lstopo --of xml`, from hwloc 1 to 3.
DetectedMachine read_hwloc(std::string_view text, const std::string& file);

/// The output of `rocm-smi --showtopo` or `amd-smi topology`.
bool is_amd_topology(std::string_view text);
DetectedMachine read_amd_topology(std::string_view text, const std::string& file);

/// The output of `lspci -tv`, of `lspci -vv`, or of both.
bool is_lspci_tree(std::string_view text);
bool is_lspci_list(std::string_view text);
DetectedMachine read_lspci(std::string_view text, const std::string& file);

}  // namespace fabricast
