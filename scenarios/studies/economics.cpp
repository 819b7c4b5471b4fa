#include "scenarios/studies/economics.hpp"

#include "scenarios/studies/study_file.hpp"

namespace fabricast {
namespace {

constexpr double seconds_per_year = 365.0 * 24 * 3600;
constexpr double joules_per_kwh = 3.6e6;

}  // namespace

Economics read_economics(const Value& document) {
  Economics economics;
  const Value* table = document.find("economics");
  if (table == nullptr) {
    return economics;
  }
  table->allow_keys({"currency", "lifetime_years", "utilisation", "electricity_per_kwh", "pue"});
  const auto read = [&](std::string_view key, double& figure, double lowest, double highest) {
    if (const Value* given = table->find(key)) {
      figure = given->as_number(lowest, highest);
    }
  };
  read("lifetime_years", economics.lifetime_years, 0.01, 100);
  read("utilisation", economics.utilisation, 0.001, 1);
  read("electricity_per_kwh", economics.electricity_per_kwh, 0, 1e6);
  read("pue", economics.pue, 1, 10);
  if (const Value* currency = table->find("currency")) {
    economics.currency = read_label(*currency);
  }
  return economics;
}

double read_price(const Value& value, bool may_be_free) {
  return value.as_number(may_be_free ? 0 : 1, 1e15);
}

Power system_power(const FabricSpec& spec) {
  if (spec.cost.power) {
    return *spec.cost.power;
  }
  Power server = rest_of_server + spec.gpu.power * spec.gpu_count;
  // An HGX H200 draws 2.0 to 2.2 kW beyond its GPUs (MLPerf Inference, wall power less their caps).
  // A DGX A100 draws 1.1 kW, which its other parts account for.
  if (spec.nvlink.kind == NvlinkKind::nvswitch && spec.gpu.nvlink_generation >= 4) {
    server += watts(60) * spec.gpu_count;
  }
  for (const CpuSpec& cpu : spec.cpus) {
    server += cpu.part.power;
  }
  for (const SwitchSpec& chip : spec.switches) {
    server += chip.part && chip.same_chip_as.empty() ? chip.part->power : Power();
  }
  return server * spec.cluster.nodes;
}

Power below_rating(const FabricSpec& spec, const Prediction& run) {
  return spec.gpu.power * static_cast<double>(run.gpu_count()) - run.power;
}

TokenCost token_cost(const Economics& economics, const Ownership& system, double output_tok_s) {
  const double seconds_per_million = 1e6 / output_tok_s;
  if (system.rented) {
    return {system.price * seconds_per_million / 3600, 0};
  }
  const double busy_seconds = economics.lifetime_years * seconds_per_year * economics.utilisation;
  const double kwh = in_watts(system.power) * economics.pue * seconds_per_million / joules_per_kwh;
  return {system.price * seconds_per_million / busy_seconds, kwh * economics.electricity_per_kwh};
}

double price_for_cost(const Economics& economics, Ownership system, double output_tok_s,
                      double cost_per_million) {
  system.price = 1;
  const TokenCost at_unit_price = token_cost(economics, system, output_tok_s);
  return (cost_per_million - at_unit_price.electricity) / at_unit_price.purchase;
}

std::optional<Figure> break_even_price(const Economics& economics, const Ownership& system,
                                       const Sample& output_tok_s, double cost_per_million) {
  const auto price_at = [&](double tok_s) {
    return std::max(0.0, price_for_cost(economics, system, tok_s, cost_per_million));
  };
  const auto [tok_s, range] = output_tok_s.figure();
  const Figure price{price_at(tok_s), {price_at(range.low), price_at(range.high)}};
  return price.value > 0 ? std::optional(price) : std::nullopt;
}

}  // namespace fabricast
