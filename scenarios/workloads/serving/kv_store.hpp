#pragma once

#include "scenarios/workloads/serving/memory.hpp"
#include "scenarios/workloads/serving/prefix_cache.hpp"

namespace fabricast {

/// The KV cache of one attention rank, on the pipeline stage that can hold the fewest requests. A
/// `prompt` names the blocks that a request may share, and is null for one that shares none.
class KvStore {
 public:
  explicit KvStore(const MemoryPlan& memory)
      : use_(memory.cache), capacity_(memory.kv_cache), block_(memory.prefix_block) {}

  [[nodiscard]] int sequences() const { return sequences_; }
  /// Whether so many more tokens fit, in so many more sequences. Unpinned blocks count as free.
  [[nodiscard]] bool has_room(double tokens, int sequences) const {
    return use_.of(tokens_ + tokens, sequences_ + sequences) <= capacity_;
  }
  /// How many more tokens are sure to fit in the sequences that it has.
  [[nodiscard]] double spare_tokens() const {
    return (capacity_ - use_.of(tokens_, sequences_)) /
           std::max(bytes(1e-9), use_.per_token + use_.per_window_token);
  }
  /// A hit is whole blocks of the engine's, and leaves the last of `input` tokens to compute.
  [[nodiscard]] PrefixCache::Match match(const LoggedRequest* prompt, int input) const {
    if (!caches(prompt)) {
      return {};
    }
    const PrefixCache::Match found = prefixes_.match(*prompt);
    return {std::min(found.cached, input - 1) / block_ * block_, found.pinned};
  }

  void admit(const LoggedRequest* prompt, double tokens) {
    tokens_ += tokens - (caches(prompt) ? prefixes_.pin(*prompt) : 0);
    ++sequences_;
    prefixes_.trim(spare_tokens());
  }
  void grow(double tokens) { tokens_ += tokens; }
  void release(const LoggedRequest* prompt, double tokens) {
    prefixes_.trim(spare_tokens());
    tokens_ -= tokens - (caches(prompt) ? prefixes_.unpin(*prompt) : 0);
    --sequences_;
  }

 private:
  [[nodiscard]] bool caches(const LoggedRequest* prompt) const {
    return prompt != nullptr && block_ > 0;
  }

  CacheUse use_;
  Bytes capacity_;
  int block_;
  PrefixCache prefixes_;
  double tokens_ = 0;
  int sequences_ = 0;
};

}  // namespace fabricast
