#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include "base/error.hpp"

namespace fabricast::testing {

/// The message of the `Error` that `action` throws, or "no error".
template <class Error = InputError, class Action>
std::string error_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// Compares equal to a figure within a `share` of `expected`, however small that is.
inline doctest::Approx within(double share, double expected) {
  return doctest::Approx(expected).epsilon(share).scale(0);
}

inline void check_contains(const std::string& text, const std::string& part, const char* file,
                           int line) {
  INFO(file, ":", line, ": '", text, "' should contain '", part, "'");
  CHECK(text.find(part) != std::string::npos);
}

}  // namespace fabricast::testing

#define CHECK_CONTAINS(...) fabricast::testing::check_contains(__VA_ARGS__, __FILE__, __LINE__)
