// What the benchmarks of vLLM, SGLang and TensorRT-LLM print, and AIPerf's table or CSV: lines of a
// label and a figure.
#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"
#include "calibrate/logs/serving/report.hpp"

namespace fabricast {
namespace {

constexpr auto npos = std::string_view::npos;

struct Label {
  /// In lower case.
  std::string_view text;
  /// Empty for a label that only ends like one that matters.
  std::optional<Fact> fact;
  /// The tool that it gives away.
  std::optional<LogKind> kind;
};

using enum Fact;
constexpr LogKind sglang = LogKind::sglang_console;
constexpr LogKind trtllm = LogKind::trtllm_bench;
constexpr LogKind aiperf = LogKind::aiperf_table;

constexpr auto labels = std::to_array<Label>({
    {"successful requests", requests},
    {"failed requests", failed},
    {"maximum request concurrency", concurrency},
    {"request rate configured (rps)", rate},
    {"traffic request rate", rate},
    {"benchmark duration (s)", duration_s},
    {"total input tokens", total_input},
    {"total generated tokens", total_output},
    {"output token throughput (tok/s)", output_tok_s},
    {"peak output token throughput (tok/s)"},
    {"mean ttft (ms)", ttft_ms},
    {"mean tpot (ms)", tpot_ms},
    {"acceptance length", acceptance_length},
    {"drafts", drafts},
    {"draft tokens", drafted_tokens},

    {"backend", backend},
    {"max request concurrency", concurrency, sglang},
    {"max reqeuest concurrency", concurrency, sglang},
    {"total generated tokens (retokenized)", std::nullopt, sglang},
    {"accept length", acceptance_length},

    {"model", model},
    {"tensorrt-llm version", version},
    {"tensorrt llm version", version},
    {"kv cache dtype", kv},
    {"quantization", weights},
    {"tp size", tp},
    {"pp size", pp},
    {"ep size", ep},
    {"max runtime batch size", max_sequences},
    {"max runtime tokens", max_batch_tokens},
    {"kv memory percentage", memory_fraction},
    {"number of requests", requests},
    {"average input length (tokens)", mean_input, trtllm},
    {"average output length (tokens)", mean_output, trtllm},
    // Until the total, which counts the input too, was added, this was the output's.
    {"token throughput (tokens/sec)", output_tok_s, trtllm},
    {"total token throughput (tokens/sec)"},
    {"total output throughput (tokens/sec)", output_tok_s, trtllm},
    {"average time-to-first-token [ttft] (ms)", ttft_ms},
    {"average time-per-output-token [tpot] (ms)", tpot_ms},

    {"time to first token (ms)", ttft_ms},
    {"inter token latency (ms)", tpot_ms},
    {"input sequence length (tokens)", mean_input, aiperf},
    {"output sequence length (tokens)", mean_output, aiperf},
    {"total input sequence length (tokens)"},
    {"total output sequence length (tokens)"},
    {"error input sequence length (tokens)"},
    {"output token throughput (tokens/sec)", output_tok_s, aiperf},
    {"request count (requests)", requests},
    {"error request count (requests)", failed},
    {"good request count (requests)"},
});

/// In the list of arguments that vLLM's and SGLang's clients print before a run.
constexpr auto arguments = std::to_array<std::pair<std::string_view, Fact>>({
    {"backend", backend},
    {"model", model},
    {"dataset_name", dataset},
    {"random_input_len", nominal_input},
    {"random_range_ratio", range_ratio},
    {"random_prefix_len", prefix_tokens},
    {"request_rate", rate},
    {"max_concurrency", concurrency},
});

struct Labelled {
  const Label* label = nullptr;
  std::string_view value;
};

/// The first word behind a label and its separator; empty if no separator follows, as in prose.
std::string_view value_in(std::string_view rest, bool numeric) {
  const auto mark = rest.find_first_not_of(" \t*\"");
  const bool tabbed = numeric && rest.starts_with('\t');
  if (mark == npos || !(tabbed || contains(numeric ? ":|,;" : ":", rest.substr(mark, 1)))) {
    return "";
  }
  const bool csv = rest[mark] == ',' && !rest.substr(mark).starts_with(",\"");
  const auto cells = words(rest.substr(tabbed ? 0 : mark + 1), csv ? " \t\r," : " \t\r|;*`\"%");
  return cells.empty() ? "" : cells.front();
}

/// The longest label of the line that has a value.
Labelled label_of(std::string_view line) {
  const std::string lower = lower_case(line);
  Labelled best;
  for (const Label& label : labels) {
    const auto at = lower.find(label.text);
    if (at == npos || (at > 0 && contains("abcdefghijklmnopqrstuvwxyz_", {&lower[at - 1], 1})) ||
        (best.label != nullptr && best.label->text.size() > label.text.size())) {
      continue;
    }
    const bool numeric = label.text.ends_with(')') || label.fact >= concurrency;
    if (const auto value = value_in(line.substr(at + label.text.size()), numeric); !value.empty()) {
      best = {&label, value};
    }
  }
  return best;
}

class ConsoleReader {
 public:
  ConsoleReader(std::string_view text, Log& log) : lines_(text, log.file), log_(log) {}

  void read() {
    while (lines_.next()) {
      std::string line(lines_.line());
      replace_all(line, "\u2502", "|");
      if (contains(line, "Namespace(")) {
        read_arguments(line);
      } else if (contains(line, "Serving Benchmark Result")) {
        finish_if(has(requests));
      } else if (const auto [label, value] = label_of(line); label != nullptr) {
        read_label(*label, value);
      }
    }
    finish_if(has(requests) || has(output_tok_s));
  }

 private:
  [[nodiscard]] bool has(Fact fact) const { return report_.facts.contains(fact); }

  void finish_if(bool finished) {
    if (finished) {
      add_report(std::exchange(report_, {}), log_);
    }
  }

  /// A run ends where the next one's settings begin, or where a result comes a second time.
  void note(Fact fact, std::string_view value) {
    finish_if(has(output_tok_s) && (fact < requests || has(fact)));
    if (report_.place.empty() || fact == requests) {
      report_.place = lines_.place();
    }
    report_.facts[fact] = {std::string(value), lines_.place()};
  }

  void read_label(const Label& label, std::string_view value) {
    // Such words also turn up in a server's log, with other things behind them.
    const bool stray = label.fact >= tp && label.fact != weights && label.fact != kv &&
                       value.find_first_of("0123456789") == npos && label.fact < rate;
    if (label.fact && !stray) {
      note(*label.fact, value);
    }
    report_.kind = label.kind.value_or(report_.kind);
  }

  void read_arguments(std::string_view line) {
    for (const std::string_view argument : words(after(line, "Namespace("), " ,)")) {
      const auto parts = words(argument, "='\"");
      const auto* known = std::ranges::find(arguments, parts.empty() ? "" : parts.front(),
                                            &std::pair<std::string_view, Fact>::first);
      if (known != arguments.end() && parts.size() == 2) {
        note(known->second, parts.back());
      }
    }
  }

  LineReader lines_;
  Log& log_;
  ServingReport report_;
};

}  // namespace

bool is_serving_console(std::string_view text) {
  const std::string lower = lower_case(text);
  return contains(lower, "serving benchmark result") || contains(lower, "token throughput (tok") ||
         contains(lower, "total output throughput (tok");
}

void read_serving_console(std::string_view text, Log& log) { ConsoleReader(text, log).read(); }

}  // namespace fabricast
