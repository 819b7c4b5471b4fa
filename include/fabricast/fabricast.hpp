// fabricast as a library: load a fabric, time a collective, predict serving.
// Names are spelled as on the command line. Code written against v1 keeps compiling.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace fabricast::v1 {

/// A name, file or figure is wrong. The message gives the place, the cause and a fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The workload does not fit in GPU memory.
class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Collective {
  std::string operation = "all_reduce";
  /// What nccl-tests' size column means.
  double size_bytes = 0;
  /// In rank order. Empty for all.
  std::vector<int> gpus{};
};

struct CollectiveTime {
  double time_us = 0;
  std::string algorithm;
  std::string protocol;
  int channels = 0;
  std::string bottleneck;
  std::vector<std::string> warnings;
};

struct Serving {
  /// A catalog id, a Hugging Face config.json or its folder.
  std::string model{};
  int input_tokens = 0;
  int output_tokens = 0;
  /// Closed-loop clients of the whole deployment. Empty queues every request at once.
  std::optional<int> concurrency{};
  /// Empty takes all GPUs left.
  std::optional<int> tp{};
  int pp = 1;
  int ep = 1;
  int replicas = 1;
  /// Empty for the checkpoint's type.
  std::string weights{};
  std::string kv = "bf16";
  /// "NAME" or "NAME:VERSION".
  std::string engine = "vllm";
};

struct Prediction {
  /// Of the whole deployment, with an 80% interval.
  double output_tok_s = 0;
  double output_tok_s_low = 0;
  double output_tok_s_high = 0;
  /// Means.
  double ttft_ms = 0;
  double tpot_ms = 0;
  double communication_share = 0;
  std::string bottleneck;
  std::vector<std::string> warnings;
};

/// Cheap to copy and safe to share between threads. It remembers the collectives that its
/// predictions have timed, so later predictions are faster.
class Fabric {
 public:
  /// A preset's name or a path, with overrides such as "pcie.p2p=false".
  explicit Fabric(const std::string& fabric, const std::vector<std::string>& overrides = {});

  [[nodiscard]] int gpu_count() const;
  [[nodiscard]] CollectiveTime time(const Collective& collective) const;
  [[nodiscard]] Prediction predict(const Serving& serving) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fabricast::v1

#pragma GCC visibility pop
