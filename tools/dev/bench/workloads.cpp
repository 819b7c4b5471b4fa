#include "tools/dev/bench/workloads.hpp"

#include <random>

#include <fmt/core.h>

#include "base/units.hpp"

namespace fabricast::bench {
namespace {

auto random_size(std::mt19937& generator) {
  constexpr unsigned one_mib = 1U << 20U;
  return one_mib + generator() % (one_mib + 1);
}

}  // namespace

std::string ring_schedule(int ranks, int steps) {
  std::mt19937 generator(1);
  std::string text = "id,src,dst,bytes,after\n";
  for (int id = 0; id < ranks * steps; ++id) {
    const int rank = id % ranks;
    const int last_step = id - rank - ranks;
    text += fmt::format("{},{},{},{},{}\n", id, rank, (rank + 1) % ranks, random_size(generator),
                        id < ranks ? ""
                                   : fmt::format("{} {}", last_step + rank,
                                                 last_step + (rank + ranks - 1) % ranks));
  }
  return text;
}

std::string all_to_all_schedule(int ranks) {
  std::mt19937 generator(1);
  std::string text = "src,dst,bytes\n";
  for (int pair = 0; pair < ranks * ranks; ++pair) {
    if (pair / ranks != pair % ranks) {
      text += fmt::format("{},{},{}\n", pair / ranks, pair % ranks, random_size(generator));
    }
  }
  return text;
}

std::string leaf_fabric(int ranks, int ranks_per_leaf) {
  const std::string link =
      fmt::format(R"({{ bandwidth = "{}", latency = "0 us" }})", to_text(link_rate));
  const bool has_spine = ranks > ranks_per_leaf;
  std::string text = has_spine ? "[[switch]]\nname = \"spine\"\n" : "";
  for (int first = 0; first < ranks; first += ranks_per_leaf) {
    text += fmt::format("[[switch]]\nname = \"leaf{}\"\ngpus = \"{}-{}\"\nport = {}\n{}",
                        first / ranks_per_leaf, first, first + ranks_per_leaf - 1, link,
                        has_spine ? fmt::format("parent = \"spine\"\nuplink = {}\n", link) : "");
  }
  return text;
}

}  // namespace fabricast::bench
