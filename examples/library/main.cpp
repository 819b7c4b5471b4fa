// compare_two_fabrics [MODEL]: an all-reduce and a serving run on two PCIe fabrics.
#include <exception>
#include <iostream>

#include <fabricast/fabricast.hpp>

namespace fc = fabricast::v1;

int main(int argc, char** argv) {
  try {
    fc::Collective all_reduce;
    all_reduce.size_bytes = 64 << 20;

    fc::Serving chat;
    chat.model = argc > 1 ? argv[1] : "llama-3.1-70b";
    chat.input_tokens = 1000;
    chat.output_tokens = 200;
    chat.concurrency = 64;

    for (const char* name : {"dual-switch-144", "single-hop-320"}) {
      const fc::Fabric fabric(name);
      const fc::Prediction served = fabric.predict(chat);
      std::cout << name << ": all-reduce " << fabric.time(all_reduce).time_us << " us, "
                << served.output_tok_s << " tok/s (" << served.output_tok_s_low << " to "
                << served.output_tok_s_high << "), bottleneck " << served.bottleneck << '\n';
    }
  } catch (const fc::InputError& error) {
    std::cerr << "bad input: " << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
