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

/// Compares equal to any text that has `part` in it.
inline doctest::Contains containing(const std::string& part) { return {part.c_str()}; }

}  // namespace fabricast::testing

#define CHECK_CONTAINS(text, part) \
  CHECK(doctest::String(std::string(text).c_str()) == fabricast::testing::containing(part))
