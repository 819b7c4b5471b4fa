#pragma once

#include "api/command.hpp"

namespace fabricast {

struct ListRequest {
  /// Empty for all.
  std::optional<std::string> kind;
  /// Only rows that have all of them: a vendor, or a piece of a name or of a fabric's part.
  std::vector<std::string> words;
};

struct ListResult : Result {
  explicit ListResult(ListRequest given);
  [[nodiscard]] Value fields() const override;

  ListRequest request;
  /// For each kind, a list of rows. A kind without any is left out.
  Value kinds = Value::table();
};

}  // namespace fabricast
