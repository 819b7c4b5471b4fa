#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "calibrate/logs/log.hpp"

// What the readers of fabricast-probe's results and of its machine share.
namespace fabricast {

/// Throws an InputError for a newer format.
Value parse_probe_report(std::string_view text, const std::string& file);

/// A link on a GPU's way to the CPU, with the device at its lower end.
struct ProbedHop {
  ObservedLink link;
  int pci_vendor = 0;
  int pci_device = 0;
};
/// From the root port down: one for each switch, and the last for the GPU itself.
std::vector<ProbedHop> hops_to(const Value& gpu);

/// By source, then destination.
std::vector<std::vector<bool>> probed_peer_access(const Value& machine);
/// The user's, then those of NCCL's files, then those that the probe forced for one `result`.
std::map<std::string, std::string> probed_variables(const Value& report,
                                                    const Value* result = nullptr);
/// What a reader of any of its figures must know about the machine.
Warnings probed_machine_warnings(const Value& machine, const std::string& file);

}  // namespace fabricast
