#include "calibrate/logs/nccl/environment.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.hpp"

namespace fabricast {
namespace {

constexpr int most_channels = 64;

std::string value_of(const CollectiveRun& run, const std::string& name) {
  const auto found = run.environment.find(name);
  return found == run.environment.end() ? std::string() : found->second;
}

/// From whichever of a bound's three names is set.
std::optional<int> channel_bound(const CollectiveRun& run, const std::string& side) {
  for (const char* what : {"_NCHANNELS", "_CTAS", "_NRINGS"}) {
    const double count = to_number(value_of(run, "NCCL_" + side + what)).value_or(0);
    if (count >= 1) {
      return static_cast<int>(std::min<double>(count, most_channels));
    }
  }
  return std::nullopt;
}

/// Of `known`, those that a list such as "Ring,Tree" or "^NVLS" allows. A list for single
/// operations, such as "allreduce:tree", is not understood, and gives none.
template <class Enum, std::size_t Count>
std::vector<Enum> allowed_by(std::string_view list, const EnumNames<Enum, Count>& names,
                             std::vector<Enum> known) {
  const bool excludes = list.empty() || list.starts_with('^');
  const std::vector<std::string_view> listed = words(list, "^, ");
  std::erase_if(known, [&](Enum each) {
    const auto is_named = [&](std::string_view word) {
      return same_name(word, names(each)) || (names(each) == "nvls" && same_name(word, "nvlstree"));
    };
    return list.find(':') != std::string_view::npos ||
           std::ranges::any_of(listed, is_named) == excludes;
  });
  return known;
}

std::vector<Algorithm> algorithms_of(const CollectiveRun& run) {
  return allowed_by(value_of(run, "NCCL_ALGO"), algorithm_names,
                    {Algorithm::ring, Algorithm::tree, Algorithm::nvls});
}

std::vector<Protocol> protocols_of(const CollectiveRun& run) {
  return allowed_by(value_of(run, "NCCL_PROTO"), protocol_names,
                    {Protocol::ll, Protocol::ll128, Protocol::simple});
}

/// NCCL also takes the numbers that its early versions gave the levels.
P2pLevel p2p_level_of(const CollectiveRun& run) {
  constexpr std::array<std::string_view, 6> numbered{"loc", "pix", "pxb", "phb", "sys", "sys"};
  std::string value = value_of(run, "NCCL_P2P_LEVEL");
  if (value.size() == 1 && value >= "0" && value <= "5") {
    value = numbered.at(value.front() - '0');
  }
  for (const std::string_view name : p2p_level_names.names) {
    if (same_name(name, value)) {
      return p2p_level_names.parse(name, "");
    }
  }
  return run.settings.p2p_level;
}

}  // namespace

bool is_recorded_variable(std::string_view name) {
  return name.starts_with("NCCL_") || name.starts_with("RCCL_") ||
         std::ranges::count(visibility_variables, name) > 0;
}

void apply_environment(CollectiveRun& run) {
  const std::vector<Algorithm> algorithms = algorithms_of(run);
  if (algorithms.size() == 1) {
    run.settings.algorithm = algorithms.front();
  }
  if (algorithms == std::vector{Algorithm::ring, Algorithm::tree} ||
      value_of(run, "NCCL_NVLS_ENABLE") == "0") {
    run.settings.nvls = false;
  }
  if (const std::vector<Protocol> protocols = protocols_of(run); protocols.size() == 1) {
    run.settings.protocol = protocols.front();
  }
  run.settings.p2p_level = p2p_level_of(run);
  if (const auto least = channel_bound(run, "MIN"); least && least == channel_bound(run, "MAX")) {
    run.settings.channels = least;
  }
}

bool bounds_channels(const CollectiveRun& run) {
  return channel_bound(run, "MIN").value_or(1) > 1 || channel_bound(run, "MAX").has_value();
}

int channels_allowed(const CollectiveRun& run, int usual) {
  return std::max(std::min(usual, channel_bound(run, "MAX").value_or(usual)),
                  channel_bound(run, "MIN").value_or(1));
}

std::string assignment_against_p2p(const CollectiveRun& run) {
  if (value_of(run, "NCCL_P2P_DISABLE") == "1") {
    return "NCCL_P2P_DISABLE=1";
  }
  const std::string level = value_of(run, "NCCL_P2P_LEVEL");
  return level == "0" || same_name(level, "loc") ? "NCCL_P2P_LEVEL=" + level : "";
}

std::string assignment_against_rdma(const CollectiveRun& run) {
  if (to_number(value_of(run, "NCCL_IB_DISABLE")) > 0) {
    return "NCCL_IB_DISABLE=" + value_of(run, "NCCL_IB_DISABLE");
  }
  const std::string network = value_of(run, "NCCL_NET");
  return same_name(network, "socket") ? "NCCL_NET=" + network : "";
}

std::vector<std::string> unmodelled_assignments(const CollectiveRun& run) {
  std::vector<std::string> assignments;
  const auto add = [&](const std::string& name) {
    assignments.push_back(name + "=" + value_of(run, name));
  };
  const std::vector<Algorithm> algorithms = algorithms_of(run);
  if (algorithms.empty() || (algorithms.size() == 2 && algorithms.back() == Algorithm::nvls)) {
    add("NCCL_ALGO");
  }
  if (const std::size_t protocols = protocols_of(run).size(); protocols == 0 || protocols == 2) {
    add("NCCL_PROTO");
  }
  for (const char* name :
       {"NCCL_BUFFSIZE", "NCCL_NTHREADS", "NCCL_GRAPH_FILE", "NCCL_TUNER_PLUGIN",
        "NCCL_SHM_DISABLE", "NCCL_SHM_USE_CUDA_MEMCPY", "NCCL_P2P_USE_CUDA_MEMCPY",
        "NCCL_COLLNET_ENABLE", "NCCL_TOPO_FILE", "NCCL_NET_DISABLE_INTRA", "NCCL_CTA_POLICY",
        "RCCL_MSCCL_FORCE_ENABLE", "RCCL_MSCCLPP_ENABLE"}) {
    if (const std::string value = value_of(run, name); !value.empty() && value != "0") {
      add(name);
    }
  }
  // Here zero is a level, and not the default.
  if (!value_of(run, "NCCL_NET_GDR_LEVEL").empty()) {
    add("NCCL_NET_GDR_LEVEL");
  }
  return assignments;
}

}  // namespace fabricast
