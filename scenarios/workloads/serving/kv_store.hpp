#pragma once

#include "scenarios/workloads/models/layer.hpp"

namespace fabricast {

/// The KV cache of one attention rank, on the pipeline stage that can hold the fewest requests.
class KvStore {
 public:
  KvStore(const CacheUse& use, Bytes capacity) : use_(use), capacity_(capacity) {}

  [[nodiscard]] int sequences() const { return sequences_; }
  /// Whether so many more tokens fit, in so many more sequences.
  [[nodiscard]] bool has_room(double tokens, int sequences) const {
    return use_.of(tokens_ + tokens, sequences_ + sequences) <= capacity_;
  }
  /// How many more tokens are sure to fit in the sequences that it has.
  [[nodiscard]] double spare_tokens() const {
    return (capacity_ - use_.of(tokens_, sequences_)) /
           std::max(bytes(1e-9), use_.per_token + use_.per_window_token);
  }

  void admit(double tokens) {
    tokens_ += tokens;
    ++sequences_;
  }
  void grow(double tokens) { tokens_ += tokens; }
  void release(double tokens) {
    tokens_ -= tokens;
    --sequences_;
  }

 private:
  CacheUse use_;
  Bytes capacity_;
  double tokens_ = 0;
  int sequences_ = 0;
};

}  // namespace fabricast
