#include "scenarios/studies/plan/candidates.hpp"

#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

/// One value of one of a grid's keys.
struct Choice {
  std::string assignment;
  std::string label;
};
using GridAxis = std::vector<Choice>;

/// Checks the value here, so that a misspelling is an error and not a rejected candidate.
Choice read_choice(const std::string& key, const Value& value, FabricSource source) {
  const std::string text = read_label(value);
  if (same_name(key, "gpu")) {
    return {"gpu=" + text, catalog_part<GpuPart>(text, value.place()).id};
  }
  if (same_name(key, "cpu")) {
    return {"cpu.model=" + text, catalog_part<CpuPart>(text, value.place()).id};
  }
  if (same_name(key, "switch")) {
    return {"switch.model=" + text, catalog_part<SwitchPart>(text, value.place()).id};
  }
  source.overrides.push_back(key + "=" + text);
  source.place = value.place();
  load_study_fabric(source);
  return {source.overrides.back(), fmt::format("{}={}", split(key, '.').back(), text)};
}

/// TOML reads `pcie.acs = [...]` as a table within the grid.
void read_axes(const Value& grid, const std::string& prefix, const FabricSource& source,
               std::vector<GridAxis>& axes) {
  for (const auto& [key, values] : grid.entries()) {
    if (values.is(Value::Kind::table)) {
      read_axes(values, prefix + key + ".", source, axes);
      continue;
    }
    const std::vector<Value> listed = one_or_more(values);
    std::size_t points = listed.size();
    for (const GridAxis& axis : axes) {
      points *= axis.size();
    }
    if (points > most_candidates) {
      values.fail(fmt::format("the grid has more than the limit of {} candidates; narrow it",
                              most_candidates));
    }
    axes.emplace_back();
    for (const Value& value : listed) {
      axes.back().push_back(read_choice(prefix + key, value, source));
    }
  }
}

/// Every way to take one choice from each axis, the last varying fastest.
std::vector<std::vector<Choice>> grid_points(const std::vector<GridAxis>& axes) {
  std::vector<std::vector<Choice>> points(1);
  for (const GridAxis& axis : axes) {
    std::vector<std::vector<Choice>> longer;
    for (const std::vector<Choice>& point : points) {
      for (const Choice& choice : axis) {
        longer.push_back(point);
        longer.back().push_back(choice);
      }
    }
    points = std::move(longer);
  }
  return points;
}

class CandidateReader {
 public:
  CandidateReader(const StudyFile& file, const FabricSource& command_line, Plan& plan)
      : file_(file), command_line_(command_line), plan_(plan) {}

  void read(const Value& table) {
    table.allow_keys(
        {"name", "fabric", "set", "calibration", "grid", "price", "chassis_price", "power"});
    const std::vector<Value> fabrics = one_or_more(table.at("fabric"));
    for (const Value& fabric : fabrics) {
      const FabricSource source = read_fabric_source(fabric, table, file_, command_line_);
      const FabricSpec base = load_study_fabric(source);
      // Its price and power are for the servers that it has before --set and the grid.
      const FabricSpec quoted =
          command_line_.overrides.empty()
              ? base
              : load_study_fabric(read_fabric_source(fabric, table, file_, {}));
      std::vector<GridAxis> axes;
      if (const Value* grid = table.find("grid")) {
        read_axes(*grid, "", source, axes);
        for (const GridAxis& axis : axes) {
          warn_if_outdone(source.overrides, axis.front().assignment, grid->place(), plan_.warnings);
        }
      }
      std::string name = with_details(base.id, texts_at(table, "set"));
      if (const Value* given = table.find("name")) {
        name = read_label(*given) + (fabrics.size() > 1 ? " " + base.id : "");
      }
      for (const std::vector<Choice>& point : grid_points(axes)) {
        add(table, name, source, point, quoted);
      }
    }
  }

 private:
  void add(const Value& table, std::string name, FabricSource source,
           const std::vector<Choice>& point, const FabricSpec& quoted) {
    std::vector<std::string> labels;
    for (const Choice& choice : point) {
      labels.push_back(choice.label);
      source.overrides.push_back(choice.assignment);
    }
    name = with_details(name, labels);
    if (!names_.insert(name).second) {
      table.fail(fmt::format("two candidates are called {}; give one of them another `name`",
                             in_quotes(name)));
    }
    if (names_.size() > most_candidates) {
      table.fail(fmt::format("the plan has more than the limit of {} candidates; narrow its grids",
                             most_candidates));
    }
    FabricSpec spec;
    try {
      spec = load_fabric_spec(source);
    } catch (const InputError& error) {
      plan_.unbuildable.push_back({name, fmt::format("cannot be built: {}", error.what())});
      return;
    }
    spec.id = name;
    plan_.warnings.add(spec.warnings);
    const double scale = 1.0 * spec.cluster.nodes / quoted.cluster.nodes;
    if (spec.cost.price && spec.cost.price == quoted.cost.price) {
      *spec.cost.price *= scale;
    }
    if (spec.cost.power && spec.cost.power == quoted.cost.power) {
      *spec.cost.power *= scale;
    }
    const Value* power = table.find("power");
    const Ownership ownership{price_of(table, spec, scale),
                              power != nullptr ? power->as_power() * scale : system_power(spec)};
    if (ownership.power <= Power()) {
      table.fail(fmt::format("{} draws no power; give it a `power` above zero", in_quotes(name)));
    }
    const bool power_stated = power != nullptr || spec.cost.power;
    plan_.candidates.push_back({std::move(spec), ownership, power_stated});
  }

  [[nodiscard]] double price_of(const Value& table, const FabricSpec& spec, double scale) const {
    const Value* whole = table.find("price");
    const Value* chassis = table.find("chassis_price");
    if (whole != nullptr && chassis != nullptr) {
      chassis->fail("give `price` for the whole system or `chassis_price`, not both");
    }
    if (whole != nullptr) {
      return read_price(*whole) * scale;
    }
    if (chassis != nullptr) {
      return (read_price(*chassis) + price_of_parts(spec)) * spec.cluster.nodes;
    }
    if (spec.cost.price.value_or(0) <= 0) {
      table.fail(
          fmt::format("{} has no price; add `price` for the whole system, or `chassis_price` and a "
                      "[prices] table for its parts",
                      in_quotes(spec.id)));
    }
    return *spec.cost.price;
  }

  [[nodiscard]] double price_of_parts(const FabricSpec& spec) const {
    const Value& prices = file_.document.at("prices");
    const auto price = [&](const std::string& id) { return read_price(prices.at(id), true); };
    double total = price(spec.gpu.id) * spec.gpu_count;
    for (const CpuSpec& cpu : spec.cpus) {
      total += price(cpu.part.id);
    }
    for (const SwitchSpec& chip : spec.switches) {
      total += chip.part ? price(chip.part->id) : 0;
    }
    return total;
  }

  const StudyFile& file_;
  const FabricSource& command_line_;
  Plan& plan_;
  std::set<std::string> names_;
};

}  // namespace

void read_candidates(const StudyFile& file, const FabricSource& command_line, Plan& plan) {
  CandidateReader reader(file, command_line, plan);
  for (const Value& table : one_or_more(file.document.at("candidate"))) {
    reader.read(table);
  }
}

}  // namespace fabricast
