#pragma once

#include <stop_token>

namespace fabricast {

/// How a front end ends this thread's work early. parallel_for hands it on to its threads.
inline thread_local const std::stop_token* stop_token = nullptr;
struct Stopped {};

inline void stop_if_asked() {
  if (stop_token != nullptr && stop_token->stop_requested()) {
    throw Stopped();
  }
}

}  // namespace fabricast
