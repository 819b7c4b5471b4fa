#include "calibrate/calibration/logged_runs.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/scanning.hpp"
#include "collectives/choice/ring_search.hpp"
#include "collectives/communicator.hpp"

namespace fabricast {
namespace {

int gpu_count_of(const FabricSpec& spec) { return spec.gpu_count * spec.cluster.nodes; }

/// A log can hold hundreds of runs, and what holds for all of them is said once.
std::string file_of(const CollectiveRun& run) { return run.place.substr(0, run.place.rfind(':')); }

Operation operation_of(const CollectiveRun& run, const LogHints& hints, Warnings& warnings) {
  if (run.operation && hints.operation && run.operation != hints.operation) {
    warnings.add(fmt::format("{}: the log says {}, so --op does not apply there", file_of(run),
                             operation_names(*run.operation)));
  }
  if (run.operation || hints.operation) {
    return run.operation ? *run.operation : *hints.operation;
  }
  std::vector<std::string> names(run.candidates.size());
  std::ranges::transform(run.candidates, names.begin(), operation_names);
  if (names.size() != 1) {
    throw InputError(run.place, "the log does not name its collective; say which with --op" +
                                    (names.empty() ? "" : " (" + join(names, " or ") + ")"));
  }
  warnings.add(
      fmt::format("{}: the log does not name its collective, and is taken for {}; if that "
                  "is wrong, give --op",
                  file_of(run), names.front()));
  return run.candidates.front();
}

/// Whether the buses are those of two sockets, where the fabric has these GPUs on one.
bool buses_contradict(const CollectiveRun& run, const FabricSpec& spec, const GpuList& gpus) {
  constexpr int second_socket = 0x80;
  if (run.buses.empty() || spec.cpus.size() != 2 || std::ranges::min(run.buses) < 0 ||
      std::ranges::min(run.buses) >= second_socket || std::ranges::max(run.buses) < second_socket ||
      spec.nvlink.kind == NvlinkKind::nvswitch || run.ranks == spec.gpu_count) {
    return false;
  }
  const Fabric fabric(spec);
  const bool both_used = fabric.gpu_node(0).cpu != fabric.gpu_node(spec.gpu_count - 1).cpu;
  return both_used && std::ranges::all_of(gpus, [&](int gpu) {
           return fabric.gpu_node(gpu).cpu == fabric.gpu_node(gpus.front()).cpu;
         });
}

/// The fabric's GPUs behind the devices that one host's ranks saw. Empty, with a warning, if the
/// log does not tell.
GpuList gpus_behind(const GpuList& devices, const CollectiveRun& run, const FabricSpec& spec,
                    Warnings& warnings) {
  GpuList gpus = devices;
  bool chosen = false;
  for (const std::string name : visibility_variables) {
    const auto set = run.environment.find(name);
    if (set != run.environment.end() && set->second != "all" && !gpus.empty()) {
      gpus = visible_gpus(name + "=" + set->second, gpus, spec, file_of(run), warnings);
      chosen = true;
    }
  }
  if (chosen) {
    return gpus;
  }
  for (int& gpu : gpus) {
    const auto number = run.host_numbers.find(gpu);
    gpu =
        number != run.host_numbers.end() && number->second < spec.gpu_count ? number->second : gpu;
  }
  gpus = std::set(gpus.begin(), gpus.end()).size() == gpus.size() ? gpus : devices;
  if (buses_contradict(run, spec, gpus)) {
    warnings.add(fmt::format(
        "{}: by their bus ids the GPUs are on two sockets, but GPUs {} of the fabric share one, so "
        "the run is not fitted. If CUDA_VISIBLE_DEVICES or a container chose them, give --gpus",
        file_of(run), to_text(gpus)));
    return {};
  }
  return gpus;
}

/// Empty if the log does not tell.
GpuList gpus_of(const CollectiveRun& run, const FabricSpec& spec, const LogHints& hints,
                Warnings& warnings) {
  check_gpu_count(run.ranks, spec, run.place);
  if (!hints.gpus.empty()) {
    if (run.ranks != 0 && run.ranks != std::ssize(hints.gpus)) {
      throw InputError("--gpus", fmt::format("lists {} GPUs, but the run at {} has {} ranks",
                                             hints.gpus.size(), run.place, run.ranks));
    }
    return hints.gpus;
  }
  if (!run.gpus.empty() && std::ranges::max(run.gpus) < spec.gpu_count) {
    return gpus_behind(run.gpus, run, spec, warnings);
  }
  if (run.ranks == 0) {
    warnings.add(file_of(run) + ": the log does not list its ranks; all GPUs are assumed (--gpus)");
    const auto visible = run.environment.find(visibility_variables.front());
    return visible == run.environment.end()
               ? first_gpus(gpu_count_of(spec))
               : gpus_behind(first_gpus(static_cast<int>(split(visible->second, ',').size())), run,
                             spec, warnings);
  }
  const int hosts = std::clamp(run.hosts, 1, run.ranks);
  const int per_host = (run.ranks + hosts - 1) / hosts;
  if (hosts == 1) {
    return gpus_behind(first_gpus(run.ranks), run, spec, warnings);
  }
  if (hosts > spec.cluster.nodes || per_host > spec.gpu_count) {
    throw InputError(run.place, fmt::format("this ran on {} hosts with {} GPUs each, but the "
                                            "fabric has {} of {}; describe them under [cluster]",
                                            hosts, per_host, spec.cluster.nodes, spec.gpu_count));
  }
  const GpuList on_host = gpus_behind(first_gpus(per_host), run, spec, warnings);
  GpuList gpus(on_host.empty() ? 0 : run.ranks);
  for (int rank = 0; rank < std::ssize(gpus); ++rank) {
    gpus[rank] = rank / per_host * spec.gpu_count + on_host[rank % per_host];
  }
  return gpus;
}

std::vector<std::string> overrides_of(const CollectiveSettings& settings) {
  std::vector<std::string> overrides;
  const auto add = [&](std::string_view key, const std::string& value) {
    overrides.push_back(fmt::format("collectives.{}={}", key, value));
  };
  add("library", library_names(settings.library.value_or(Library::nccl)));
  if (settings.version) {
    add("version", to_text(*settings.version));
  }
  if (settings.launch) {
    add("launch", launch_names(*settings.launch));
  }
  if (settings.algorithm != Algorithm::automatic) {
    add("algorithm", algorithm_names(settings.algorithm));
  }
  if (settings.protocol != Protocol::automatic) {
    add("protocol", protocol_names(settings.protocol));
  }
  if (settings.channels) {
    add("channels", std::to_string(*settings.channels));
  }
  if (settings.p2p_level != P2pLevel::standard) {
    add("p2p_level", p2p_level_names(settings.p2p_level));
  }
  if (!settings.nvls) {
    add("nvls", "false");
  }
  return overrides;
}

/// Why the log says that NCCL used no peer transfers; empty if it does not say so.
std::string sign_of_no_p2p(const CollectiveRun& run) {
  if (const std::string assignment = assignment_against_p2p(run); !assignment.empty()) {
    return assignment + " was set";
  }
  if (run.settings.p2p_level == P2pLevel::nvl) {
    return "";
  }
  const auto uses = [&](const char* name) { return std::ranges::count(run.transports, name) > 0; };
  return uses("SHM") && !uses("P2P") ? "every hop went through host memory (SHM)" : "";
}

/// NCCL stages in host memory by its own choice, but never between GPUs as near as these.
bool expects_p2p(const FabricSpec& spec, const GpuList& gpus) {
  const Fabric fabric(spec);
  return std::ranges::any_of(gpus, [&](int gpu) {
    return gpu != gpus.front() && fabric.peer_access(gpus.front(), gpu) &&
           fabric.path_class(gpus.front(), gpu) <= PathClass::pxb;
  });
}

/// A lone bound on the channels matters only where NCCL would have gone beyond it.
void bound_channels(const CollectiveRun& run, const FabricSpec& spec, Sweep& sweep) {
  if (run.settings.channels || !bounds_channels(run)) {
    return;
  }
  const int usual = Communicator(Fabric(spec), {sweep.gpus}, run.settings).rings().channels;
  sweep.overrides.push_back(fmt::format("collectives.channels={}", channels_allowed(run, usual)));
}

std::vector<TimedSize> valid_rows(const CollectiveRun& run, std::vector<Fault>& faults) {
  const auto is_wrong = [](const CollectiveRow& row) { return row.wrong.value_or(0) > 0; };
  const auto wrong = std::ranges::count_if(run.rows, is_wrong);
  if (wrong > 0 || run.validation_failed) {
    faults.push_back(
        {FaultKind::validation,
         fmt::format("{}: validation failed: the collective gave wrong values, so {} "
                     "left out. Check ACS, the IOMMU and the links",
                     run.place,
                     wrong > 0 ? fmt::format("{} of its rows are", wrong) : "the whole run is")});
  }
  std::vector<TimedSize> rows;
  for (const CollectiveRow& row : run.rows) {
    const bool trusted = wrong > 0 ? !is_wrong(row) : !run.validation_failed;
    if (trusted && row.size > Bytes() && row.time > Duration()) {
      rows.push_back({.place = run.place, .size = row.size, .time = row.time});
    }
  }
  return rows;
}

/// What the log says of TCP sockets having carried the run; empty if they did not.
std::string sign_of_sockets(const CollectiveRun& run, const FabricSpec& spec) {
  const std::string assignment = assignment_against_rdma(run);
  // A network is chosen even where no byte will cross it.
  const bool crossed =
      std::ranges::count(run.transports, "NET") > 0 || run.hosts > spec.cluster.nvlink_nodes;
  // Other networks' plugins do not heed NCCL_IB_DISABLE.
  const bool verbs =
      spec.cluster.network == Network::infiniband || spec.cluster.network == Network::roce;
  if (!crossed || (run.network.empty() ? !verbs || (assignment.empty() && !run.lacks_rdma)
                                       : !same_name(run.network, "socket"))) {
    return "";
  }
  if (!assignment.empty()) {
    return assignment + " was set";
  }
  const auto adapters = run.environment.find("NCCL_IB_HCA");
  return fmt::format(
      "it found no RDMA adapter{}; check ibv_devinfo, and that a container has "
      "/dev/infiniband",
      adapters == run.environment.end() ? "" : " under NCCL_IB_HCA=" + adapters->second);
}

/// Leaves in `sweep` the rows that nccl-tests' options did not distort. False if there are none.
bool heed_options(const CollectiveRun& run, Sweep& sweep, Warnings& warnings) {
  const auto list = [](const std::set<std::string>& options) {
    return join({options.begin(), options.end()}, " and ");
  };
  if (!run.kernel_options.empty()) {
    warnings.add(fmt::format(
        "{}: nccl-tests ran with {}, which registers buffers or picks other kernels than an engine "
        "gets, so the run is not fitted; repeat it without",
        file_of(run), list(run.kernel_options)));
    return false;
  }
  if (run.launch_options.empty()) {
    return true;
  }
  warnings.add(fmt::format(
      "{}: nccl-tests ran with {} ({}), which changes what a launch costs, so only rows of 1 ms or "
      "more are fitted; repeat it without",
      file_of(run), list(run.launch_options),
      run.launch_options.contains("-z") ? "blocking collectives" : "aggregated iterations"));
  const auto brief = [](const TimedSize& row) { return row.time < milliseconds(1); };
  if (std::ranges::all_of(sweep.rows, brief)) {
    return false;
  }
  std::erase_if(sweep.rows, brief);
  return true;
}

/// Without NVLink, NCCL's word that it used P2P shows peer access over PCIe.
void note_p2p_in_use(const CollectiveRun& run, const FabricSpec& spec, const GpuList& gpus,
                     Evidence& evidence) {
  if (std::ranges::count(run.transports, "P2P") > 0 && spec.nvlink.kind == NvlinkKind::none &&
      gpus.size() > 1) {
    evidence.peer_access.try_emplace({gpus[0], gpus[1]}, true);
  }
}

/// Empty for a run that can be fitted.
std::string why_unusable(const CollectiveRun& run) {
  if (!run.other_operation.empty()) {
    return run.other_operation + " is not modelled";
  }
  if (run.launch_only) {
    return "it timed only the launch (--cputime)";
  }
  if (run.groups > 1) {
    return "the log does not say which GPUs formed each group";
  }
  return run.ranks == 1 ? "it has one rank" : "";
}

}  // namespace

void check_gpu_count(int measured, const FabricSpec& spec, const std::string& place) {
  if (measured > gpu_count_of(spec)) {
    throw InputError(place, fmt::format("this was measured on {} GPUs, but the fabric {} has {}; "
                                        "name the measured machine with --fabric",
                                        measured, spec.id, gpu_count_of(spec)));
  }
}

GpuList visible_gpus(const std::string& assignment, const GpuList& devices, const FabricSpec& spec,
                     const std::string& file, Warnings& warnings) {
  const std::vector<std::string_view> listed = split(after(assignment, "="), ',');
  GpuList gpus;
  for (const int device : devices) {
    const auto gpu = device < std::ssize(listed) ? to_whole(trim(listed[device])) : std::nullopt;
    if (!gpu || *gpu >= spec.gpu_count || std::ranges::count(gpus, *gpu) > 0) {
      // Whatever they are called, all of a server's GPUs are the same ones.
      if (std::ssize(devices) == spec.gpu_count) {
        return devices;
      }
      warnings.add(fmt::format(
          "{}: cannot tell which of the fabric's {} GPUs ran under {}, so those figures are not "
          "fitted; give their numbers with --gpus",
          file, spec.gpu_count, in_quotes(assignment)));
      return {};
    }
    gpus.push_back(static_cast<int>(*gpu));
  }
  if (gpus != devices) {
    warnings.add(
        fmt::format("{}: by {}, this ran on GPUs {}; if CUDA numbers them otherwise than the "
                    "fabric, give --gpus",
                    file, assignment.substr(0, assignment.find('=')), to_text(gpus)));
  }
  return gpus;
}

void add_run(const CollectiveRun& run, const FabricSpec& spec, const LogHints& hints,
             Evidence& evidence) {
  Sweep sweep{.overrides = overrides_of(run.settings), .rows = valid_rows(run, evidence.faults)};
  if (sweep.rows.empty()) {
    return;
  }
  if (const std::string reason = why_unusable(run); !reason.empty()) {
    evidence.warnings.add(fmt::format("{}: left out, since {}", run.place, reason));
    return;
  }
  sweep.operation = operation_of(run, hints, evidence.warnings);
  sweep.gpus = gpus_of(run, spec, hints, evidence.warnings);
  const std::string sockets = sign_of_sockets(run, spec);
  if (!sockets.empty()) {
    evidence.faults.push_back(
        {FaultKind::network,
         fmt::format("{}: NCCL used TCP sockets (NET/Socket) instead of RDMA, so "
                     "the run is not fitted: {}",
                     run.place, sockets)});
  }
  if (sweep.gpus.empty() || !sockets.empty() || !heed_options(run, sweep, evidence.warnings)) {
    sweep.gpus = sweep.gpus.empty() ? first_gpus(run.ranks) : sweep.gpus;
    evidence.foreign_sweeps.push_back(std::move(sweep));
    return;
  }
  note_p2p_in_use(run, spec, sweep.gpus, evidence);
  bound_channels(run, spec, sweep);
  if (const auto unmodelled = unmodelled_assignments(run); !unmodelled.empty()) {
    evidence.warnings.add(fmt::format(
        "{}: {} is not modelled, so the fit takes its effect for the hardware's; a run without it "
        "carries over better",
        file_of(run), join(unmodelled, " with ")));
  }
  const std::string sign = sign_of_no_p2p(run);
  if (!sign.empty()) {
    sweep.overrides.insert(sweep.overrides.end(), {"pcie.p2p=false", "nvlink.kind=none"});
  }
  if (!sign.empty() && expects_p2p(spec, sweep.gpus)) {
    evidence.faults.push_back(
        {FaultKind::p2p, fmt::format("{}: P2P was not in use: {}. The run is fitted as staged in "
                                     "host memory",
                                     run.place, sign)});
  }
  evidence.sweeps.push_back(std::move(sweep));
}

}  // namespace fabricast
