#include "topologies/catalog/catalog.hpp"

#include <algorithm>
#include <mutex>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "topologies/catalog/figures.hpp"

namespace fabricast {
namespace {

template <class Part>
std::vector<std::string> keys_of() {
  std::vector<std::string> keys{"id", "extends", "source", "assumed"};
  Part part;
  each_figure(part, [&](const FigureKey& figure, auto&) { keys.emplace_back(figure.key); });
  return keys;
}

/// `complete` demands every figure that has no default.
template <class Part>
void read_figures(const Value& table, Part& part, bool complete) {
  table.allow_keys(keys_of<Part>());
  each_figure(part, [&](const FigureKey& figure, auto& field) {
    if (const Value* given = table.find(figure.key)) {
      read_figure(*given, figure, field);
    } else if (complete && !figure.optional) {
      table.fail(
          fmt::format("the key '{}' is missing; add it, or start from a catalog part with "
                      "extends = \"ID\"",
                      figure.key));
    }
  });
  if (const Value* source = table.find("source")) {
    part.provenance.source = source->as_text();
  }
  if (const Value* assumed = table.find("assumed")) {
    part.provenance.assumed.clear();
    for (const Value& key : assumed->items()) {
      part.provenance.assumed.push_back(key.as_text());
    }
  }
}

template <class Part>
const std::vector<Value::Entry>& catalog_tables() {
  static const Value document = embedded_document(PartKind<Part>::file);
  return document.entries();
}

template <class Part>
Part read_entry(const std::string& id, const Value& table) {
  const Value* base = table.find("extends");
  Part part = base != nullptr ? catalog_part<Part>(base->as_text(), base->place()) : Part();
  part.id = id;
  read_figures(table, part, base == nullptr);
  return part;
}

/// The catalog's source does not vouch for what a file changes.
void mark_assumed(const Value& before, const Value& after, Provenance& provenance) {
  for (const auto& [key, figure] : after.entries()) {
    if (key != "name" && figure.as_text() != before.at(key).as_text() &&
        std::ranges::count(provenance.assumed, key) == 0) {
      provenance.assumed.push_back(key);
    }
  }
}

/// Derives the figures that follow from one that `table` changed.
void finish(const Value& table, const GpuPart& base, GpuPart& gpu) {
  if (gpu.nvlink_generation != base.nvlink_generation &&
      table.find("nvlink_bandwidth") == nullptr) {
    constexpr std::array<double, 6> link_gb_s{0, 20, 25, 25, 25, 50};
    gpu.nvlink_bandwidth = gb_per_s(link_gb_s.at(gpu.nvlink_generation));
  }
  if (gpu.nvlinks > 0 && gpu.nvlink_bandwidth == Rate()) {
    table.fail("this GPU has NVLinks of no speed; add nvlink_generation or nvlink_bandwidth");
  }
}

void finish(const Value& table, const CpuPart& base, CpuPart& cpu) {
  if (cpu.lanes != base.lanes && table.find("paired_lanes") == nullptr) {
    cpu.paired_lanes.reset();
  }
}

void finish(const Value& /*table*/, const SwitchPart& /*base*/, SwitchPart& /*chip*/) {}

template <class Quantity, class Parse>
std::string exact_text(Quantity quantity, double scale, std::string_view unit,
                       std::string_view si_unit, Parse parse) {
  const std::string neat = fmt::format("{:.12g} {}", quantity.si() / scale, unit);
  const bool exact = quantity == Quantity() || parse(neat, "") == quantity;
  return exact ? neat : fmt::format("{} {}", quantity.si(), si_unit);
}

}  // namespace

template <class Part>
std::vector<std::string> catalog_ids() {
  std::vector<std::string> ids(catalog_tables<Part>().size());
  std::ranges::transform(catalog_tables<Part>(), ids.begin(), &Value::Entry::key);
  return ids;
}

/// Checking every part would be a good share of a short run, so each waits until it is asked for.
template <class Part>
const Part& catalog_part(std::string_view id, const std::string& place) {
  static const std::vector<std::string> ids = catalog_ids<Part>();
  static std::vector<std::pair<std::once_flag, Part>> parts(ids.size());
  const std::size_t index = index_of_name(PartKind<Part>::what, id, ids, place);
  std::call_once(parts[index].first, [&] {
    parts[index].second = read_entry<Part>(ids[index], catalog_tables<Part>()[index].value);
  });
  return parts[index].second;
}

template <class Part>
Part read_part(const Value& written) {
  if (!written.is(Value::Kind::table)) {
    return catalog_part<Part>(written.as_text(), written.place());
  }
  const Value* base = written.find("extends");
  Part part = base != nullptr ? catalog_part<Part>(base->as_text(), base->place())
                              : Part{.id = "custom", .name = "Custom part"};
  const Part before = part;
  read_figures(written, part, base == nullptr);
  finish(written, before, part);
  if (const Value* id = written.find("id")) {
    part.id = id->as_text();
  }
  if (written.find("assumed") == nullptr) {
    mark_assumed(figures_of(before), figures_of(part), part.provenance);
  }
  return part;
}

template <class Part>
Value figures_of(const Part& part) {
  Value table = Value::table();
  Part copy = part;
  each_figure(copy, [&](const FigureKey& figure, const auto& field) {
    table.append(std::string(figure.key), write_figure(field));
  });
  return table;
}

template <class Part>
Value write_part(const Part& part) {
  const bool listed = std::ranges::count(catalog_tables<Part>(), part.id, &Value::Entry::key) > 0;
  const Part base = listed ? catalog_part<Part>(part.id) : Part();
  if (listed && base == part) {
    return part.id;
  }
  Value table = Value::table({{listed ? "extends" : "id", part.id}});
  const Value inherited = figures_of(base);
  const Value figures = figures_of(part);
  for (const auto& [key, figure] : figures.entries()) {
    const bool would_be_derived =
        (key == "nvlink_bandwidth" && table.find("nvlink_generation") != nullptr) ||
        (key == "paired_lanes" && table.find("lanes") != nullptr);
    if (!listed || would_be_derived || figure.as_text() != inherited.at(key).as_text()) {
      table.append(key, figure);
    }
  }
  if (part.provenance.source != base.provenance.source) {
    table.append("source", part.provenance.source);
  }
  if (read_part<Part>(table).provenance != part.provenance) {
    table.append("assumed", part.provenance.assumed);
  }
  return table;
}

std::string exact_text(Bytes size) { return exact_text(size, 1e9, "GB", "B", parse_bytes); }
std::string exact_text(Rate rate) { return exact_text(rate, 1e9, "GB/s", "B/s", parse_rate); }
std::string exact_text(Power power) { return exact_text(power, 1, "W", "W", parse_power); }
std::string exact_text(Duration time) {
  return time < microseconds(1) ? exact_text(time, 1e-9, "ns", "s", parse_duration)
                                : exact_text(time, 1e-6, "us", "s", parse_duration);
}

#define FABRICAST_PART_FUNCTIONS(Part)                                           \
  template std::vector<std::string> catalog_ids<Part>();                         \
  template const Part& catalog_part<Part>(std::string_view, const std::string&); \
  template Part read_part<Part>(const Value&);                                   \
  template Value write_part<Part>(const Part&);                                  \
  template Value figures_of<Part>(const Part&);
FABRICAST_PART_FUNCTIONS(GpuPart)
FABRICAST_PART_FUNCTIONS(CpuPart)
FABRICAST_PART_FUNCTIONS(SwitchPart)

}  // namespace fabricast
