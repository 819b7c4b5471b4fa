#include "cuda_device.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "../host/sysfs.hpp"
#include "collectives.hpp"
#include "resources.hpp"
#include "stream_tests.hpp"

namespace fabricast::probe {
namespace {

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "cudaDriverGetVersion");
  return version;
}

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    throw NoGpu("CUDA sees none; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (status == cudaErrorStubLibrary ||
      (status == cudaErrorInsufficientDriver && driver_version() == 0)) {
    throw NoGpu("no NVIDIA driver is installed");
  }
  if (status == cudaErrorInsufficientDriver) {
    throw std::runtime_error("the driver supports only CUDA " +
                             std::to_string(driver_version() / 1000) +
                             "; build the probe with a toolkit of that version");
  }
  check(status, "cudaGetDeviceCount");
  return count;
}

/// CUDA's ordinals by bus id, which is the order of nvidia-smi and not always CUDA's own.
std::map<std::string, int> find_gpus() {
  std::map<std::string, int> ordinals;
  const int count = count_gpus();
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::array<char, 32> id{};
    check(cudaDeviceGetPCIBusId(id.data(), static_cast<int>(id.size()), ordinal),
          "cudaDeviceGetPCIBusId");
    std::transform(id.begin(), id.end(), id.begin(),
                   [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    ordinals.emplace(id.data(), ordinal);
  }
  return ordinals;
}

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  return properties;
}

class CudaDevice : public Device {
 public:
  CudaDevice() {
    const std::vector<NumaNode> nodes = sysfs_.numa_nodes();
    for (const auto& [bus_id, ordinal] : find_gpus()) {
      const cudaDeviceProp properties = properties_of(ordinal);
      GpuHandle gpu{
          ordinal, properties.multiProcessorCount, 10 * properties.major + properties.minor, {}};
      for (const NumaNode& node : nodes) {
        if (nodes.size() > 1 && node.id == sysfs_.numa_node_of(bus_id)) {
          gpu.near_cpus = node.cpus;
        }
      }
      gpus_.push_back(gpu);
      bus_ids_.push_back(bus_id);
    }
  }

  Machine describe() override {
    Machine machine{.driver = sysfs_.nvidia_driver(),
                    .cuda_driver = driver_version(),
                    .nccl = nccl_version(),
                    .environment = nccl_variables(),
                    .cpu = sysfs_.cpu(),
                    .numa_nodes = sysfs_.numa_nodes()};
    check(cudaRuntimeGetVersion(&machine.cuda_runtime), "cudaRuntimeGetVersion");
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
      const cudaDeviceProp properties = properties_of(gpus_[gpu].ordinal);
      machine.gpus.push_back({.name = properties.name,
                              .compute_capability = gpus_[gpu].compute_capability,
                              .memory_bytes = properties.totalGlobalMem,
                              .numa_node = sysfs_.numa_node_of(bus_ids_[gpu]),
                              .iommu = sysfs_.iommu_of(bus_ids_[gpu]),
                              .peers = peers_of(gpu),
                              .path = path_under_load(gpu)});
    }
    return machine;
  }

  NcclView nccl_view() override {
    // NCCL chooses transports when it first connects.
    NcclView view = watch_nccl([this] {
      time(Collective{Operation::all_reduce, static_cast<int>(gpus_.size()), gpus_.size() << 20U},
           1);
    });
    constexpr int hopper = 90;
    view.nvls = view.nvls && gpus_[0].compute_capability >= hopper;
    return view;
  }

  Timings time(const Copy& test, int rounds) override {
    return checked(time_on(gpus_, test, rounds));
  }
  Timings time(const CopyLatency& test, int rounds) override {
    return checked(time_on(gpus_, test, rounds));
  }
  Timings time(const ReadLatency& test, int rounds) override {
    return checked(time_on(gpus_, test, rounds));
  }
  Timings time(const LocalCopy& test, int rounds) override {
    return checked(time_on(gpus_, test, rounds));
  }
  Timings time(const Gemm& test, int rounds) override {
    return checked(time_on(gpus_, test, rounds));
  }

  Timings time(const Collective& test, int rounds) override {
    std::vector<int> ordinals(test.ranks);
    std::transform(gpus_.begin(), gpus_.begin() + test.ranks, ordinals.begin(),
                   [](const GpuHandle& gpu) { return gpu.ordinal; });
    const Clique& clique = cliques_.try_emplace(test.ranks, ordinals).first->second;
    return checked(clique.time(test, rounds));
  }

 private:
  static Timings checked(Timings timings) {
    check(cudaGetLastError(), "releasing a test's resources");
    return timings;
  }

  [[nodiscard]] std::vector<int> peers_of(std::size_t gpu) const {
    std::vector<int> peers;
    for (std::size_t peer = 0; peer < gpus_.size(); ++peer) {
      int allowed = 0;
      if (peer != gpu) {
        check(cudaDeviceCanAccessPeer(&allowed, gpus_[gpu].ordinal, gpus_[peer].ordinal),
              "cudaDeviceCanAccessPeer");
      }
      if (allowed != 0) {
        peers.push_back(static_cast<int>(peer));
      }
    }
    return peers;
  }

  /// An idle link drops to a slower generation, so its state is read while copies cross it.
  [[nodiscard]] std::vector<PciDevice> path_under_load(std::size_t gpu) const {
    constexpr std::size_t bytes = std::size_t{64} << 20U;
    const int ordinal = gpus_[gpu].ordinal;
    const Buffer from = Buffer::on_host(ordinal, bytes, {});
    const Buffer to = Buffer::on_gpu(ordinal, bytes);
    const TimedStream stream(ordinal);
    const auto send = [&] {
      check(cudaMemcpyAsync(to.data(), from.data(), bytes, cudaMemcpyDefault, stream.use()),
            "cudaMemcpyAsync");
    };
    int copies = 0;
    const auto awake = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
    for (; std::chrono::steady_clock::now() < awake; ++copies) {
      send();
      stream.wait();
    }
    // As many again keep it busy for as long, however slow it is.
    for (int i = 0; i < copies; ++i) {
      send();
    }
    std::vector<PciDevice> path = sysfs_.path_to(bus_ids_[gpu]);
    stream.wait();
    return path;
  }

  Sysfs sysfs_;
  GpuHandles gpus_;
  std::vector<std::string> bus_ids_;
  /// By their number of ranks.
  std::map<int, Clique> cliques_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device() { return std::make_unique<CudaDevice>(); }

}  // namespace fabricast::probe
