#include "scenarios/studies/compare/decision.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "base/json.hpp"
#include "scenarios/studies/launch.hpp"
#include "scenarios/studies/variations.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

// Beyond these, trying every layout would take many times as long as the question that was asked.
constexpr int most_searched_gpus = 16;
constexpr int most_searched_requests = 20'000;
constexpr std::size_t most_searched_cells = 1'000;

/// One fabric's run in each case.
struct Side {
  std::size_t fabric = 0;
  std::vector<Cell> cells;
};

/// Means over the cases that fit both sides.
struct Pair {
  Sample contender;
  Sample baseline;
  std::size_t cases = 0;
};

/// Where `wanted` stands in `known`, to which it is added if nothing there has the same key.
template <class Item, class Key>
std::size_t position_of(std::vector<Item>& known, Item wanted, Key key) {
  const auto found =
      static_cast<std::size_t>(std::ranges::find(known, key(wanted), key) - known.begin());
  if (found == known.size()) {
    known.push_back(std::move(wanted));
  }
  return found;
}

auto model_key(const ServedModel& model) {
  const Deployment& it = model.deployment;
  return std::tuple(model.name, model.search_layouts, model.only_through_cpus, it.weights, it.kv,
                    it.engine.name, it.engine.version, to_json(it.serving));
}

class Decider {
 public:
  Decider(Scenario& scenario, Simulations& simulations, const Workers& workers)
      : scenario_(scenario), simulations_(simulations), workers_(workers), cases_(scenario.grid) {}

  std::optional<PurchaseDecision> decide() {
    queue_arrivals();
    decision_.cut_short = is_long();
    std::vector<std::vector<std::pair<Effort, Side>>> all;
    all.reserve(cases_.fabrics.size());
    for (const std::size_t fabric : cases_.fabrics) {
      all.push_back(efforts_on(fabric));
    }
    const auto leaders = two_leaders(all);
    if (!leaders) {
      return std::nullopt;
    }
    const auto& baseline = all[leaders->first];
    const auto& contender = all[leaders->second];
    decision_.baseline = cases_.fabrics[leaders->first];
    decision_.contender = cases_.fabrics[leaders->second];
    std::vector<NextMeasurement> deciding;
    for (std::size_t index = 0; index < baseline.size(); ++index) {
      const auto& [effort, own] = contender[index];
      const Side& other = baseline[index].second;
      const bool changed = index == 0 || own.cells != contender[index - 1].second.cells ||
                           other.cells != baseline[index - 1].second.cells;
      if (const std::optional<Pair> pair = paired(own, other); pair && changed) {
        decision_.standings.push_back(standing(effort, own, other, *pair));
        (index == 0 ? decision_.measure_next : deciding) = measurements(effort, own, other, *pair);
      }
    }
    std::ranges::move(deciding, std::back_inserter(decision_.measure_next));
    if (decision_.standings.empty()) {
      return std::nullopt;
    }
    suppose();
    return decision_;
  }

 private:
  void queue_arrivals() {
    const auto is_open = [&](std::size_t load) { return scenario_.loads[load].is_open(); };
    decision_.from_full_queue = std::erase_if(cases_.loads, is_open) > 0;
    if (decision_.from_full_queue) {
      const std::size_t full =
          position_of(scenario_.loads, Workload(), std::mem_fn(&Workload::is_offline));
      position_of(cases_.loads, full, std::identity());
    }
  }

  [[nodiscard]] bool is_long() const {
    const std::vector<Cell> cells = scenario_.grid.cells();
    return cells.size() > most_searched_cells || std::ranges::any_of(cells, [&](const Cell& cell) {
             const FabricSpec& fabric = scenario_.fabrics[cell.fabric];
             const std::optional<Prediction>& run = simulations_.outcome(cell).prediction;
             return fabric.gpu_count * fabric.cluster.nodes > most_searched_gpus ||
                    (run && run->scheduler.requests > most_searched_requests);
           });
  }

  std::size_t position_of_fabric(FabricSpec spec) {
    return position_of(scenario_.fabrics, std::move(spec), [](FabricSpec it) {
      it.name.clear();
      return write_fabric_spec(it);
    });
  }

  [[nodiscard]] Side side_of(std::size_t fabric, const std::vector<std::size_t>& models) const {
    return {fabric, Selection{{fabric}, models, cases_.lengths, cases_.loads}.cells()};
  }

  Side run(std::size_t fabric) {
    Side side = side_of(fabric, cases_.models);
    simulations_.add(side.cells, workers_);
    return side;
  }

  /// `known`, but for the cases in which another layout on this fabric is faster.
  Side searched(const Side& known, std::size_t fabric, bool only_through_cpus) {
    std::vector<std::size_t> models;
    for (const std::size_t index : cases_.models) {
      ServedModel model = scenario_.models[index];
      model.search_layouts = true;
      model.only_through_cpus = only_through_cpus;
      models.push_back(position_of(scenario_.models, std::move(model), model_key));
    }
    const Side side = side_of(fabric, models);
    std::map<Cell, double> to_beat;
    for (std::size_t index = 0; index < side.cells.size(); ++index) {
      to_beat[side.cells[index]] = tok_s(known.cells[index]);
    }
    simulations_.add(side.cells, workers_, to_beat);
    return faster_of(known, side);
  }

  [[nodiscard]] double tok_s(const Cell& cell) const { return simulations_.outcome(cell).tok_s(); }

  /// Case by case.
  [[nodiscard]] Side faster_of(Side side, const Side& other) const {
    for (std::size_t index = 0; index < side.cells.size(); ++index) {
      if (tok_s(other.cells[index]) > tok_s(side.cells[index]) * (1 + 1e-9)) {
        side.cells[index] = other.cells[index];
      }
    }
    return side;
  }

  std::vector<std::pair<Effort, Side>> efforts_on(std::size_t fabric) {
    const Side stock = run(fabric);
    std::optional<std::size_t> tuned_fabric;
    if (std::optional<FabricSpec> spec = with_p2p_through_cpus(Fabric(scenario_.fabrics[fabric]))) {
      tuned_fabric = position_of_fabric(std::move(*spec));
    }
    const Side tuned = tuned_fabric ? faster_of(stock, run(*tuned_fabric)) : stock;
    Side best = tuned;
    if (!decision_.cut_short && !scenario_.training) {
      best = searched(best, fabric, false);
      best = tuned_fabric ? searched(best, *tuned_fabric, true) : best;
    }
    return {{Effort::stock, stock}, {Effort::tuned, tuned}, {Effort::best_layout, best}};
  }

  [[nodiscard]] std::optional<Pair> paired(const Side& contender, const Side& baseline) const {
    std::vector<Sample> own;
    std::vector<Sample> other;
    for (std::size_t index = 0; index < contender.cells.size(); ++index) {
      if (tok_s(contender.cells[index]) > 0 && tok_s(baseline.cells[index]) > 0) {
        own.push_back(*simulations_.outcome(contender.cells[index]).throughput());
        other.push_back(*simulations_.outcome(baseline.cells[index]).throughput());
      }
    }
    return own.empty() ? std::nullopt
                       : std::optional(Pair{mean_of(own), mean_of(other), own.size()});
  }

  [[nodiscard]] std::size_t fitting(const Side& side) const {
    return std::ranges::count_if(side.cells, [&](const Cell& cell) { return tok_s(cell) > 0; });
  }

  /// At no price if the fabric has none.
  [[nodiscard]] Ownership ownership(const Side& side) const {
    const FabricSpec& fabric = scenario_.fabrics[side.fabric];
    Ownership system{fabric.cost.price.value_or(0), system_power(fabric)};
    const auto count = static_cast<double>(fitting(side));
    for (const Cell& cell : side.cells) {
      if (const auto& run = simulations_.outcome(cell).prediction; run && !fabric.cost.power) {
        system.power -= below_rating(fabric, *run) / count;
      }
    }
    return system;
  }

  [[nodiscard]] Standing standing(Effort effort, const Side& contender, const Side& baseline,
                                  const Pair& pair) const {
    const Sample gain = gain_of(pair.contender, pair.baseline);
    Standing found{.effort = effort,
                   .gain = gain.figure(),
                   .cases = pair.cases,
                   .only_contender = fitting(contender) - pair.cases,
                   .only_baseline = fitting(baseline) - pair.cases};
    const Economics& economics = scenario_.economics;
    const Ownership own = ownership(contender);
    if (const Ownership other = ownership(baseline); other.price > 0) {
      const double rival = token_cost(economics, other, pair.baseline.size).total();
      found.break_even_price =
          break_even_price(economics, own, {pair.contender.size, gain.terms}, rival);
      if (own.price > 0) {
        found.cost_ratio = token_cost(economics, own, pair.contender.size).total() / rival;
      }
    }
    const double ahead =
        chance_above_one(found.cost_ratio ? 1 / *found.cost_ratio : gain.size, gain.terms);
    found.chance = std::max(ahead, 1 - ahead);
    return found;
  }

  /// Positions in the grid, in its order.
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> two_leaders(
      const std::vector<std::vector<std::pair<Effort, Side>>>& all) const {
    const bool priced = std::ranges::all_of(cases_.fabrics, [&](std::size_t fabric) {
      return scenario_.fabrics[fabric].cost.price.value_or(0) > 0;
    });
    const auto fits = [&](const auto& efforts) { return fitting(efforts.back().second); };
    const Side& reference = std::ranges::max_element(all, {}, fits)->back().second;
    std::vector<std::pair<double, std::size_t>> order;
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Side& side = all[index].back().second;
      if (const std::optional<Pair> pair = paired(side, reference)) {
        const double speed = pair->contender.size / pair->baseline.size;
        order.emplace_back(
            priced ? token_cost(scenario_.economics, ownership(side), speed).total() : -speed,
            index);
      }
    }
    if (order.size() < 2) {
      return std::nullopt;
    }
    std::ranges::sort(order);
    return std::minmax(order[0].second, order[1].second);
  }

  /// By the case that spends the most time on the fabric.
  [[nodiscard]] Contender contender_of(const Side& side, const Sample& mean) const {
    const Cell cell = std::ranges::max(side.cells, {}, [&](const Cell& it) {
      const Outcome& run = simulations_.outcome(it);
      return run.prediction ? run.prediction->communication_share : run.training ? 0 : -1;
    });
    const Workload workload = scenario_.workload(cell);
    return {scenario_.fabrics[side.fabric].id, mean.terms, simulations_.outcome(cell).first_group(),
            nccl_environment(scenario_.fabrics[cell.fabric]),
            scenario_.training
                ? ""
                : benchmark_command(scenario_.models[cell.model].deployment, workload)};
  }

  [[nodiscard]] std::vector<NextMeasurement> measurements(Effort effort, const Side& contender,
                                                          const Side& baseline,
                                                          const Pair& pair) const {
    constexpr EnumNames<Effort, 3> intervals{"interval", {"as given", "tuned", "best layout"}};
    std::vector<NextMeasurement> all = measure_next(contender_of(baseline, pair.baseline),
                                                    contender_of(contender, pair.contender));
    for (NextMeasurement& it : all) {
      it.interval = intervals(effort);
    }
    return all;
  }

  void suppose() {
    for (const Supposition& what_if : suppositions()) {
      FabricSpec own = scenario_.fabrics[decision_.contender];
      FabricSpec other = scenario_.fabrics[decision_.baseline];
      const std::string name = what_if.name_for(own, other);
      if (name.empty() || decision_.cut_short) {
        continue;
      }
      what_if.apply(own);
      what_if.apply(other);
      const Side contender = run(position_of_fabric(std::move(own)));
      const Side baseline = run(position_of_fabric(std::move(other)));
      if (const std::optional<Pair> pair = paired(contender, baseline)) {
        decision_.unstated.push_back({name, gain_of(pair->contender, pair->baseline).figure()});
      }
    }
  }

  Scenario& scenario_;
  Simulations& simulations_;
  const Workers& workers_;
  Selection cases_;
  PurchaseDecision decision_;
};

}  // namespace

std::optional<PurchaseDecision> decide(Scenario& scenario, Simulations& simulations,
                                       const Workers& workers) {
  return scenario.grid.fabrics.size() < 2 ? std::nullopt
                                          : Decider(scenario, simulations, workers).decide();
}

}  // namespace fabricast
