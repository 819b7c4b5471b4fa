#pragma once

#include "base/value.hpp"
#include "scenarios/studies/sample.hpp"

// Pieces of JSON that several commands share.
namespace fabricast {

template <class Item, class Convert>
Value list_of(const std::vector<Item>& items, Convert convert) {
  Value list = Value::list();
  for (const Item& item : items) {
    list.push(convert(item));
  }
  return list;
}

void add_fields(Value& table, const Value& more);
/// As NAME, NAME_low and NAME_high.
void add_figure(Value& table, const std::string& name, const std::optional<Figure>& figure);
/// Null for zero or less, which stands for unknown or absent.
Value if_positive(double figure);
Value unless_empty(const std::string& text);

Value layout_fields(const Layout& layout, bool attention_dp);
/// One prediction, with the interval that `terms` give.
Value prediction_fields(const Workload& workload, const Prediction& prediction,
                        const ErrorTerms& terms);

}  // namespace fabricast
