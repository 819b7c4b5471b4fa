#pragma once

#include <optional>
#include <string>

#include "collectives/schedule/algorithms.hpp"

namespace fabricast {

/// Runs a schedule on symbolic data, in which each byte is the sum of the input bytes that went
/// into it. Says what is wrong if it deadlocks, leaves a message unread, or any rank's result is
/// not the operation's. Memory grows with the buffer, so give it a small one.
std::optional<std::string> find_fault(const Schedule& schedule, const Job& job);

}  // namespace fabricast
