#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"

// The keys of each kind of part, listed once for reading and writing. Only catalog.cpp uses this.
namespace fabricast {

template <class Part>
struct PartKind;
template <>
struct PartKind<GpuPart> {
  static constexpr std::string_view what = "GPU";
  static constexpr std::string_view file = "topologies/catalog/gpus.toml";
};
template <>
struct PartKind<CpuPart> {
  static constexpr std::string_view what = "CPU";
  static constexpr std::string_view file = "topologies/catalog/cpus.toml";
};
template <>
struct PartKind<SwitchPart> {
  static constexpr std::string_view what = "switch chip";
  static constexpr std::string_view file = "topologies/catalog/switches.toml";
};

struct FigureKey {
  std::string_view key;
  /// It may be left out, and a quantity may be zero.
  bool optional = false;
  /// Of a whole number.
  int highest = 4096;
};

constexpr FigureKey optional_figure(std::string_view key, int highest = 4096) {
  return {key, true, highest};
}
inline constexpr FigureKey pcie_generation_figure{"pcie_generation", false, newest_pcie_generation};

template <class Visit>
void each_figure(GpuPart& gpu, Visit visit) {
  visit(optional_figure("name"), gpu.name);
  visit(optional_figure("vendor"), gpu.vendor);
  visit({"architecture"}, gpu.architecture);
  visit({"compute_capability", gpu.vendor == GpuVendor::amd}, gpu.compute_capability);
  visit({"memory"}, gpu.memory);
  visit({"memory_bandwidth"}, gpu.memory_bandwidth);
  visit(optional_figure("ecc"), gpu.ecc);
  visit({"bf16_tflops"}, gpu.bf16);
  visit(optional_figure("fp8_tflops"), gpu.fp8);
  visit(optional_figure("int8_tflops"), gpu.int8);
  visit(optional_figure("fp4_tflops"), gpu.fp4);
  visit(optional_figure("power"), gpu.power);
  visit(optional_figure("power_limit"), gpu.power_limit);
  visit(pcie_generation_figure, gpu.pcie_generation);
  visit({"pcie_p2p"}, gpu.pcie_p2p);
  visit(optional_figure("c2c_bandwidth"), gpu.c2c_bandwidth);
  visit(optional_figure("nvlink_generation", 5), gpu.nvlink_generation);
  visit(optional_figure("nvlinks", 256), gpu.nvlinks);
  visit(optional_figure("nvlink_bandwidth"), gpu.nvlink_bandwidth);
}

template <class Visit>
void each_figure(CpuPart& cpu, Visit visit) {
  visit(optional_figure("name"), cpu.name);
  visit({"vendor"}, cpu.vendor);
  visit({"family"}, cpu.family);
  visit(pcie_generation_figure, cpu.pcie_generation);
  visit({"lanes", false, 1 << 20}, cpu.lanes);
  visit(optional_figure("paired_lanes", 1 << 20), cpu.paired_lanes);
  visit({"most_sockets", false, 64}, cpu.most_sockets);
  visit({"memory_bandwidth"}, cpu.memory_bandwidth);
  visit({"socket_bandwidth"}, cpu.socket_bandwidth);
  visit({"nccl_socket_bandwidth"}, cpu.nccl_socket_bandwidth);
  visit(optional_figure("newer_nccl_socket_bandwidth"), cpu.newer_nccl_socket_bandwidth);
  visit(optional_figure("core_speed"), cpu.core_speed);
  visit(optional_figure("power"), cpu.power);
}

template <class Visit>
void each_figure(SwitchPart& chip, Visit visit) {
  visit(optional_figure("name"), chip.name);
  visit(pcie_generation_figure, chip.pcie_generation);
  visit(optional_figure("lanes", 1 << 20), chip.lanes);
  visit(optional_figure("latency"), chip.latency);
  visit(optional_figure("power"), chip.power);
  visit(optional_figure("reduction"), chip.reduction);
  visit(optional_figure("multicast"), chip.multicast);
  visit(optional_figure("nic"), chip.nic);
  visit(optional_figure("collapsed_bandwidth"), chip.collapsed_bandwidth);
}

inline constexpr EnumNames<GpuVendor, 2> gpu_vendor_names{"vendor", {"nvidia", "amd"}};
inline constexpr EnumNames<CpuVendor, 3> cpu_vendor_names{"vendor", {"intel", "amd", "arm"}};

template <class Field>
void read_figure(const Value& given, const FigureKey& figure, Field& field) {
  if constexpr (std::is_same_v<Field, std::string>) {
    field = given.as_text();
    if (figure.key != "name") {
      // Architectures and families become parts of parameter keys.
      field = lower_case(field);
      std::ranges::replace(field, '_', '-');
    }
  } else if constexpr (std::is_same_v<Field, bool>) {
    field = given.as_bool();
  } else if constexpr (std::is_same_v<Field, double>) {
    field = given.as_number(0.01, figure.highest);
  } else if constexpr (std::is_same_v<Field, int>) {
    field = given.as_count(figure.optional ? 0 : 1, figure.highest);
  } else if constexpr (std::is_same_v<Field, std::optional<int>>) {
    field = same_name(given.as_text(), "unlimited") ? Field() : given.as_count(1, figure.highest);
  } else if constexpr (std::is_same_v<Field, GpuVendor>) {
    field = gpu_vendor_names.parse(given.as_text(), given.place());
  } else if constexpr (std::is_same_v<Field, CpuVendor>) {
    field = cpu_vendor_names.parse(given.as_text(), given.place());
  } else if constexpr (std::is_same_v<Field, Bytes>) {
    field = given.as_bytes();
    if (field < mib(1)) {
      given.fail("this is less than 1 MiB; write it with its unit, like '96 GB'");
    }
  } else if constexpr (std::is_same_v<Field, Rate>) {
    field = figure.optional && given.as_text() == "0" ? Rate() : given.as_rate();
  } else if constexpr (std::is_same_v<Field, FlopRate>) {
    field = tflops(given.as_number(figure.optional ? 0 : 0.001, 1e9));
  } else if constexpr (std::is_same_v<Field, Duration>) {
    field = given.as_duration();
  } else {
    field = given.as_power();
  }
}

template <class Field>
Value write_figure(const Field& field) {
  if constexpr (std::is_same_v<Field, std::optional<int>>) {
    return field ? Value(*field) : Value("unlimited");
  } else if constexpr (std::is_same_v<Field, GpuVendor>) {
    return gpu_vendor_names(field);
  } else if constexpr (std::is_same_v<Field, CpuVendor>) {
    return cpu_vendor_names(field);
  } else if constexpr (std::is_same_v<Field, FlopRate>) {
    return to_number(fmt::format("{:.15g}", in_tflops(field)));
  } else if constexpr (std::is_same_v<Field, Rate>) {
    return field == Rate() ? Value(0) : Value(exact_text(field));
  } else if constexpr (requires { field.si(); }) {
    return exact_text(field);
  } else {
    return field;
  }
}

}  // namespace fabricast
