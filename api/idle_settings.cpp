#include "api/idle_settings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/fields.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

/// The fields, less those that repeat the settings whether or not a figure changes.
Value figures_in(const Value& fields) {
  if (fields.is(Value::Kind::list)) {
    return list_of(fields.items(), figures_in);
  }
  if (!fields.is(Value::Kind::table)) {
    return fields;
  }
  Value kept = Value::table();
  for (const auto& [key, value] : fields.entries()) {
    if (key != "launch" && key != "fabric_file") {
      kept.append(key, figures_in(value));
    }
  }
  return kept;
}

/// Empty if the command refuses these keys.
std::string fields_under(const Command& command, const Value& keys) {
  try {
    return to_json(figures_in(command.run(Arguments(command, keys))->fields()));
  } catch (const InputError&) {
    return "";
  } catch (const DoesNotFit&) {
    return "";
  }
}

}  // namespace

void warn_of_idle_settings(const Arguments& arguments, Result& result) {
  const Command& command = arguments.command();
  const bool any = arguments.has("--set") || arguments.has("--calibration");
  const std::string fields = any && result.repeatable ? to_json(figures_in(result.fields())) : "";
  Value keys = arguments.keys();
  keys.erase("trace");
  for (const std::string flag : {"--set", "--calibration"}) {
    std::vector<std::string> kept = arguments.all(flag);
    // An idle one stays out, so that of two that say the same only the first is reported.
    for (std::size_t index = 0; index < kept.size();) {
      const std::string given = kept[index];
      const std::string_view table =
          flag == "--set" ? trim(split(split(given, '=')[0], '.')[0]) : "";
      std::vector<std::string> others = kept;
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(index));
      keys.set(key_of(flag), others);
      const auto is_table = [&](const std::string& name) { return same_name(name, table); };
      // A fabric file holds every table.
      const bool unused =
          arguments.format() != "toml" && std::ranges::any_of(command.unused_tables, is_table);
      // A name shows in the text, and not in the fields.
      if (unused ||
          (result.repeatable && !is_table("name") && fields_under(command, keys) == fields)) {
        result.warnings.add(
            fmt::format("{} {} has no effect: {}", flag, given,
                        unused ? fmt::format("{} does not use [{}]", command.name, table)
                               : "the result is the same without it"));
        kept = others;
      } else {
        ++index;
      }
    }
    keys.set(key_of(flag), kept);
  }
}

}  // namespace fabricast
