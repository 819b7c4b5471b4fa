#pragma once

#include <list>
#include <unordered_map>

#include "scenarios/workloads/serving/request_log.hpp"

namespace fabricast {

/// The blocks of prompts that a KV cache holds. Running requests pin theirs, and share one copy.
/// The others stay until their room is needed: the least recently used go first, and a prompt's
/// tail before its head.
class PrefixCache {
 public:
  /// The id of a block that was cached before the run began.
  static constexpr std::uint64_t warm_block = ~std::uint64_t{0};

  struct Match {
    /// Tokens at the prompt's start that need no prefill, and those of them that are pinned.
    int cached = 0;
    int pinned = 0;
  };

  [[nodiscard]] Match match(const LoggedRequest& prompt) const;
  /// Both return the prompt's tokens that other requests pin.
  int pin(const LoggedRequest& prompt);
  int unpin(const LoggedRequest& prompt);
  /// Evicts until at most so many unpinned tokens are left.
  void trim(double tokens);

 private:
  struct Block {
    int tokens = 0;
    int pins = 0;
    /// Its place in `unpinned_`, while it has no pins.
    std::list<std::uint64_t>::iterator place;
  };

  std::unordered_map<std::uint64_t, Block> blocks_;
  /// The next to go comes first.
  std::list<std::uint64_t> unpinned_;
  double unpinned_tokens_ = 0;
};

}  // namespace fabricast
