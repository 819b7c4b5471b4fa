#pragma once

#include <optional>

#include "base/names.hpp"
#include "base/quantity.hpp"

namespace fabricast {

enum class Library { nccl, vllm, trtllm, sglang, ideal };
inline constexpr EnumNames<Library, 5> library_names{"library",
                                                     {"nccl", "vllm", "trtllm", "sglang", "ideal"}};

enum class Algorithm {
  automatic,
  ring,
  tree,
  nvls,
  in_switch,
  one_shot,
  two_shot,
  direct,
  halving_doubling,
  hierarchical,
  pat,
  multimem
};
inline constexpr EnumNames<Algorithm, 12> algorithm_names{
    "algorithm",
    {"auto", "ring", "tree", "nvls", "in-switch", "one-shot", "two-shot", "direct",
     "halving-doubling", "hierarchical", "pat", "multimem"}};

enum class Protocol { automatic, ll, ll128, simple };
inline constexpr EnumNames<Protocol, 4> protocol_names{"protocol",
                                                       {"auto", "ll", "ll128", "simple"}};

enum class P2pLevel { standard, nvl, pix, pxb, phb, sys };
inline constexpr EnumNames<P2pLevel, 6> p2p_level_names{
    "p2p_level", {"default", "nvl", "pix", "pxb", "phb", "sys"}};

enum class Launch { process, thread, single_thread, graph };
inline constexpr EnumNames<Launch, 4> launch_names{"launch",
                                                   {"process", "thread", "single-thread", "graph"}};

/// A release such as 2.29.2. Missing parts are zero.
struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;
  friend auto operator<=>(const Version&, const Version&) = default;
};
/// Throws an InputError at `place`.
Version parse_version(std::string_view text, const std::string& place);
std::string to_text(const Version& version);

/// A fabric's [collectives] table. A serving engine fills in what the user left empty.
struct CollectiveSettings {
  std::optional<Library> library;
  /// NCCL's.
  std::optional<Version> version;
  std::optional<Launch> launch;
  Algorithm algorithm = Algorithm::automatic;
  Protocol protocol = Protocol::automatic;
  std::optional<int> channels;
  P2pLevel p2p_level = P2pLevel::standard;
  /// Whether the library may choose NVLS by itself.
  bool nvls = true;
  /// Whether a one-shot kernel writes to its peers, where vLLM's reads from them.
  bool one_shot_pushes = false;
  /// How far from its NIC a GPU still uses GPUDirect RDMA.
  P2pLevel gdr_level = P2pLevel::standard;
  /// Whether a GPU may send through the NIC of an NVLink neighbour.
  bool pxn = true;
  /// Whether GPUs of one server may talk through their NICs.
  bool nics_in_server = true;
  /// Whether buffers are registered as symmetric windows, which brings in NCCL's kernels for them.
  bool symmetric_memory = false;
  /// Of the serving engine that `library` names. Without one it has only its first kernel.
  std::optional<Version> engine_version;
  /// Whether vLLM's optional all-reduce for PCIe is on.
  bool pcie_all_reduce = false;
  /// What decides whether an engine fuses its all-reduce with the next norm: whether it runs a
  /// pipeline, and a token's size in a model with experts and tensor-parallel attention.
  bool in_pipeline = false;
  Bytes moe_token;
  friend bool operator==(const CollectiveSettings&, const CollectiveSettings&) = default;
};

}  // namespace fabricast
