#include "scenarios/studies/plan/candidates.hpp"

#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/plan/design.hpp"
#include "scenarios/studies/plan/hand_over.hpp"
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
    table.allow_keys({"name", "fabric", "set", "calibration", "grid", "price", "chassis_price",
                      "rent_per_hour", "power"});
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
      if (const Value* given = table.find("name");
          given != nullptr && !read_label(*given).empty()) {
        name = read_label(*given) + (fabrics.size() > 1 ? " " + base.id : "");
      }
      for (const std::vector<Choice>& point : grid_points(axes)) {
        std::vector<std::string> labels;
        FabricSource changed = source;
        for (const Choice& choice : point) {
          labels.push_back(choice.label);
          changed.overrides.push_back(choice.assignment);
        }
        add(table, with_details(name, labels), changed, &quoted);
      }
    }
  }

  void read_design(const Value& table) {
    table.allow_keys(
        concatenated({design_keys(), {"name", "set", "calibration", "chassis_price"}}));
    static_cast<void>(table.at("chassis_price"));
    const Value* name = table.find("name");
    const std::size_t known = plan_.candidates.size();
    FabricSource source = read_fabric_source("", table, file_, command_line_);
    for (DesignedServer& wiring : wirings_of(table, plan_.warnings)) {
      source.changes = std::move(wiring.keys);
      add(table, (name != nullptr ? read_label(*name) + " " : "") + wiring.id, source, nullptr);
    }
    // The lanes suffice, so only a setting can spoil every wiring.
    if (plan_.candidates.size() == known) {
      table.fail(plan_.unbuildable.back().reason);
    }
  }

 private:
  /// Without the fabric that a price was `quoted` for, it is a design's.
  void add(const Value& table, const std::string& name, const FabricSource& source,
           const FabricSpec* quoted) {
    if (!names_.insert(name).second) {
      table.fail(fmt::format("two candidates are called {}; give one of them another `name`",
                             in_quotes(name)));
    }
    if (names_.size() > most_candidates) {
      table.fail(fmt::format("the plan has more than the limit of {} candidates; narrow its grids",
                             most_candidates));
    }
    Candidate candidate{.designed = quoted == nullptr};
    FabricSpec& spec = candidate.fabric;
    try {
      spec = load_fabric_spec(source);
    } catch (const InputError& error) {
      plan_.unbuildable.push_back({name, fmt::format("cannot be built: {}", error.what())});
      return;
    }
    spec.id = name;
    plan_.warnings.add(spec.warnings);
    const double scale = quoted != nullptr ? 1.0 * spec.cluster.nodes / quoted->cluster.nodes : 1;
    if (spec.cost.price && quoted != nullptr && spec.cost.price == quoted->cost.price) {
      *spec.cost.price *= scale;
    }
    if (spec.cost.power && quoted != nullptr && spec.cost.power == quoted->cost.power) {
      *spec.cost.power *= scale;
    }
    const Value* power = table.find("power");
    candidate.ownership.power = power != nullptr ? power->as_power() * scale : system_power(spec);
    candidate.power_stated = power != nullptr || spec.cost.power;
    if (candidate.ownership.power <= Power()) {
      table.fail(fmt::format("{} draws no power; give it a `power` above zero", in_quotes(name)));
    }
    set_price(table, scale, candidate);
    plan_.candidates.push_back(std::move(candidate));
  }

  void set_price(const Value& table, double scale, Candidate& candidate) {
    const FabricSpec& spec = candidate.fabric;
    const Value* whole = table.find("price");
    const Value* chassis = table.find("chassis_price");
    const Value* rent = table.find("rent_per_hour");
    if (whole != nullptr && chassis != nullptr) {
      chassis->fail("give `price` for the whole system or `chassis_price`, not both");
    }
    if (rent != nullptr && (whole != nullptr || chassis != nullptr)) {
      rent->fail("a candidate is bought or rented; to weigh both, list it twice, with two names");
    }
    PartsList parts = parts_of(spec);
    if (rent != nullptr) {
      candidate.ownership.rented = true;
      candidate.ownership.price = rent->as_number(1e-3, 1e9) * scale;
    } else if (chassis != nullptr) {
      price_parts(parts);
      parts.lines.push_back(
          {"chassis", "The rest of the server", spec.cluster.nodes, read_price(*chassis, true)});
    } else if (whole != nullptr || spec.cost.price.value_or(0) > 0) {
      parts.lines.push_back({"system", "The whole system, with the parts above", 1,
                             whole != nullptr ? read_price(*whole) * scale : *spec.cost.price});
    } else {
      table.fail(
          fmt::format("{} has no price; add `price` for the whole system, `rent_per_hour`, or "
                      "`chassis_price` and a [prices] table for its parts",
                      in_quotes(spec.id)));
    }
    for (const PartLine& line : parts.lines) {
      candidate.ownership.price += line.count * line.price.value_or(0);
    }
    if (candidate.ownership.price <= 0) {
      table.fail("nothing is free; give the chassis or a part a price");
    }
    candidate.parts = std::move(parts.lines);
  }

  /// The chassis covers any link, bridge or NIC that has no price of its own.
  void price_parts(PartsList& parts) {
    const Value& prices = file_.document.at("prices");
    for (std::size_t index = 0; index < parts.lines.size(); ++index) {
      PartLine& line = parts.lines[index];
      if (index < parts.main_parts || prices.find(line.id) != nullptr) {
        line.price = read_price(prices.at(line.id), true);
      } else if (line.id != "pcie-link") {
        plan_.warnings.add(fmt::format("{}: {} has no price, so it counts as part of the chassis",
                                       prices.place(), line.id));
      }
    }
  }

  const StudyFile& file_;
  const FabricSource& command_line_;
  Plan& plan_;
  std::set<std::string> names_;
};

}  // namespace

void read_candidates(const StudyFile& file, const FabricSource& command_line, Plan& plan) {
  CandidateReader reader(file, command_line, plan);
  const std::vector<Value> designs = tables_at(file.document, "design");
  if (designs.empty() && file.document.find("candidate") == nullptr) {
    file.document.fail("the key 'candidate' is missing; add a [[candidate]], or a [design]");
  }
  for (const Value& table : tables_at(file.document, "candidate")) {
    reader.read(table);
  }
  for (const Value& table : designs) {
    reader.read_design(table);
  }
}

}  // namespace fabricast
