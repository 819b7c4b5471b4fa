#pragma once

#include "api/command.hpp"

namespace fabricast {

struct ListRequest {
  /// Empty for all.
  std::optional<std::string> kind;
};

struct ListResult : Result {
  explicit ListResult(ListRequest given);
  [[nodiscard]] Value fields() const override;

  ListRequest request;
  /// For each kind, a list of rows.
  Value kinds = Value::table();
};

}  // namespace fabricast
