#pragma once

#include <array>
#include <string>
#include <vector>

namespace fabricast {

/// Names ignore letter case and treat '-' and '_' alike.
bool same_name(std::string_view a, std::string_view b);

/// "unknown WHAT 'given'", with the nearest of `known` or a list of them.
std::string unknown_name(std::string_view what, std::string_view given,
                         const std::vector<std::string>& known);

/// Where `given` stands in `known`. Throws an InputError at `place` that suggests a fix.
std::size_t index_of_name(std::string_view what, std::string_view given,
                          const std::vector<std::string>& known, const std::string& place);

/// How users spell an enum's values, in the order of the enum.
template <class Enum, std::size_t Count>
struct EnumNames {
  std::string_view what;
  std::array<std::string_view, Count> names;

  [[nodiscard]] std::string operator()(Enum value) const {
    return std::string(names.at(static_cast<std::size_t>(value)));
  }
  [[nodiscard]] Enum parse(std::string_view given, const std::string& place) const {
    return static_cast<Enum>(index_of_name(what, given, {names.begin(), names.end()}, place));
  }
};

}  // namespace fabricast
