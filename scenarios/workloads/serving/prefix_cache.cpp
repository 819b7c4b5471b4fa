#include "scenarios/workloads/serving/prefix_cache.hpp"

#include <algorithm>
#include <ranges>

namespace fabricast {
namespace {

int tokens_of(const LoggedRequest& prompt, std::size_t block) {
  const double left = prompt.input - static_cast<double>(block) * prompt.block_tokens;
  return static_cast<int>(std::clamp<double>(left, 0, prompt.block_tokens));
}

}  // namespace

PrefixCache::Match PrefixCache::match(const LoggedRequest& prompt) const {
  Match match;
  for (std::size_t index = 0; index < prompt.blocks.size(); ++index) {
    const auto found = blocks_.find(prompt.blocks[index]);
    if (found == blocks_.end()) {
      match.cached += prompt.blocks[index] == warm_block ? tokens_of(prompt, index) : 0;
      break;
    }
    const int tokens = std::min(found->second.tokens, tokens_of(prompt, index));
    match.cached += tokens;
    match.pinned += found->second.pins > 0 ? tokens : 0;
  }
  return match;
}

int PrefixCache::pin(const LoggedRequest& prompt) {
  int shared = 0;
  for (std::size_t index = 0; index < prompt.blocks.size(); ++index) {
    const auto [found, is_new] =
        blocks_.try_emplace(prompt.blocks[index], Block{tokens_of(prompt, index)});
    Block& block = found->second;
    if (block.pins++ > 0) {
      shared += block.tokens;
    } else if (!is_new) {
      unpinned_.erase(block.place);
      unpinned_tokens_ -= block.tokens;
      block.tokens = std::max(block.tokens, tokens_of(prompt, index));
    }
  }
  return shared;
}

int PrefixCache::unpin(const LoggedRequest& prompt) {
  int shared = 0;
  for (const auto id : std::views::reverse(prompt.blocks)) {
    Block& block = blocks_.at(id);
    if (--block.pins > 0) {
      shared += block.tokens;
    } else {
      block.place = unpinned_.insert(unpinned_.end(), id);
      unpinned_tokens_ += block.tokens;
    }
  }
  return shared;
}

void PrefixCache::trim(double tokens) {
  for (; !unpinned_.empty() && unpinned_tokens_ > tokens; unpinned_.pop_front()) {
    unpinned_tokens_ -= blocks_.extract(unpinned_.front()).mapped().tokens;
  }
}

}  // namespace fabricast
