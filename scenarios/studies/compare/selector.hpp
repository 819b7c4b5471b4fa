#pragma once

#include <map>
#include <string>
#include <vector>

#include "scenarios/studies/compare/scenario.hpp"

namespace fabricast {

/// Turns the keys that select cells into positions in a scenario's lists, adding each distinct
/// fabric, model and workload once, so that no cell is simulated twice.
class Selector {
 public:
  /// All three must outlive the selector.
  Selector(const StudyFile& file, const FabricSource& command_line, Scenario& scenario);

  static std::vector<std::string> keys();
  /// What `keys` leaves out comes from the top of the file.
  Selection select(const Value& keys);
  /// Names each [model.NAME] and price that nothing selected, in case its name is misspelt.
  [[nodiscard]] Warnings unused_definitions() const;

 private:
  std::size_t fabric(const Value& name, const Value& keys);
  std::size_t model(const Value& name, const Value& keys);
  std::size_t traffic(const Value& written);
  /// The file's [KIND.NAME] table, or an empty one.
  [[nodiscard]] Value definition(std::string_view kind, const Value& name) const;

  const StudyFile& file_;
  const FabricSource& command_line_;
  Scenario& scenario_;
  std::map<std::string, std::size_t> known_fabrics_;
  std::map<std::string, std::size_t> known_models_;
  std::map<std::string, std::size_t> known_traffic_;
  std::vector<std::string> fabric_names_;
  std::vector<std::string> model_names_;
};

}  // namespace fabricast
