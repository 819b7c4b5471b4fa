#include "api/fields.hpp"

namespace fabricast {

void add_fields(Value& table, const Value& more) {
  for (const auto& [key, value] : more.entries()) {
    table.set(key, value);
  }
}

void add_figure(Value& table, const std::string& name, const std::optional<Figure>& figure) {
  table.set(name, figure ? Value(figure->value) : Value());
  table.set(name + "_low", figure ? Value(figure->interval.low) : Value());
  table.set(name + "_high", figure ? Value(figure->interval.high) : Value());
}

Value if_positive(double figure) { return figure > 0 ? Value(figure) : Value(); }

Value unless_empty(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value layout_fields(const Layout& layout, bool attention_dp) {
  return Value::table({{"tp", layout.tp},
                       {"pp", layout.pp},
                       {"ep", layout.ep},
                       {"replicas", layout.replicas},
                       {"attention_dp", attention_dp},
                       {"gpu_list", layout.gpus.empty() ? Value() : Value(to_text(layout.gpus))}});
}

Value prediction_fields(const Workload& workload, const Prediction& prediction,
                        const ErrorTerms& terms) {
  const Interval interval = interval_of(prediction, terms);
  return Value::table(
      {{"concurrency", workload.is_offline() ? Value("max") : Value(workload.clients)},
       {"rate_per_s", workload.requests_per_s},
       {"output_tok_s", prediction.output_tok_s},
       {"output_tok_s_low", interval.low},
       {"output_tok_s_high", interval.high},
       {"ttft_ms", in_ms(prediction.ttft)},
       {"ttft_p50_ms", in_ms(prediction.ttft_p50)},
       {"ttft_p99_ms", in_ms(prediction.ttft_p99)},
       {"tpot_ms", in_ms(prediction.tpot)},
       {"tpot_p50_ms", in_ms(prediction.tpot_p50)},
       {"tpot_p99_ms", in_ms(prediction.tpot_p99)},
       {"communication_share", prediction.communication_share},
       {"bottleneck", to_text(prediction.bottleneck)},
       {"requests", prediction.scheduler.requests},
       {"prefix_hit_rate", prediction.prefix_hit_rate},
       {"within_limits", prediction.within_limits},
       {"power_w", in_watts(prediction.power)}});
}

}  // namespace fabricast
