// Uses every name in the header of release 0.1, and fails if an answer makes no sense.
#include <iostream>

#include <fabricast/fabricast.hpp>

namespace fc = fabricast::v1;

namespace {

template <class Error, class Action>
bool throws(Action action) {
  try {
    action();
  } catch (const Error&) {
    return true;
  }
  return false;
}

bool times_a_collective(const fc::Fabric& fabric) {
  const fc::Collective collective{"all_gather", 1 << 20, {0, 1, 4, 5}};
  const fc::CollectiveTime time = fabric.time(collective);
  const std::vector<std::string>& warnings = time.warnings;
  std::cout << collective.operation << ' ' << collective.size_bytes << ' ' << collective.gpus.size()
            << ' ' << warnings.size() << '\n';
  return time.time_us > 0 && !time.algorithm.empty() && !time.protocol.empty() &&
         time.channels > 0 && !time.bottleneck.empty();
}

bool predicts(const fc::Fabric& fabric) {
  // In the order of the members, which such a list relies on.
  const fc::Serving serving{"llama-3.1-8b", 200, 20, 4, 2, 1, 1, 2, "fp8", "bf16", "vllm"};
  std::cout << serving.model << serving.input_tokens << serving.output_tokens
            << *serving.concurrency << *serving.tp << serving.pp << serving.ep << serving.replicas
            << serving.weights << serving.kv << serving.engine << '\n';
  const fc::Prediction got = fabric.predict(serving);
  std::cout << got.warnings.size() << '\n';
  return got.output_tok_s_low < got.output_tok_s && got.output_tok_s < got.output_tok_s_high &&
         got.ttft_ms > 0 && got.tpot_ms > 0 && got.communication_share > 0 &&
         !got.bottleneck.empty();
}

}  // namespace

int main() try {
  const fc::Fabric fabric("dual-switch-144", {"pcie.p2p=false"});
  const bool works =
      fabric.gpu_count() == 8 && times_a_collective(fabric) && predicts(fabric) &&
      throws<fc::InputError>([] { return fc::Fabric("no-such-fabric"); }) &&
      throws<fc::DoesNotFit>([&] { return fabric.predict({"llama-3.1-70b", 200, 20, 1, 1}); });
  return works ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
