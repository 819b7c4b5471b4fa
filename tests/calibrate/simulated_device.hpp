#pragma once

#include <random>
#include <string>

#include "calibrate/probe/measure/device.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast::testing {

struct SimulatedProbe {
  /// The standard deviation of each test's error, as a share. More rounds do not average it away.
  double noise = 0.02;
  unsigned seed = 1;
  bool quick = true;
  /// False leaves the links' state unknown, so that only timings can show a narrow one.
  bool shows_links = true;
};

/// A server whose figures come from the simulator, and which says so in its description.
class SimulatedDevice : public probe::Device {
 public:
  SimulatedDevice(Fabric fabric, const SimulatedProbe& options);

  /// Stands in for the variables of the process.
  void set_environment(probe::Environment environment) { environment_ = std::move(environment); }

  probe::Machine describe() override;
  probe::NcclView nccl_view() override;
  probe::Timings time(const probe::Copy& test, int rounds) override;
  probe::Timings time(const probe::CopyLatency& test, int rounds) override;
  probe::Timings time(const probe::ReadLatency& test, int rounds) override;
  probe::Timings time(const probe::LocalCopy& test, int rounds) override;
  probe::Timings time(const probe::Gemm& test, int rounds) override;
  probe::Timings time(const probe::Collective& test, int rounds) override;

 private:
  [[nodiscard]] Route route_of(const probe::Flow& flow, bool p2p) const;
  [[nodiscard]] std::vector<probe::PciDevice> path_to(int gpu) const;
  probe::Timings noisy(const std::vector<Duration>& times, int rounds);

  Fabric fabric_;
  SimulatedProbe options_;
  std::mt19937 random_;
  probe::Environment environment_;
};

/// What fabricast-probe would write on one server of `fabric`.
std::string simulated_probe_output(const Fabric& fabric, const SimulatedProbe& options = {});

}  // namespace fabricast::testing
