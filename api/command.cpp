#include "api/command.hpp"

#include <utility>

#include "base/json.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

/// A list's items, a table's entries as KEY=VALUE, or a single value.
std::vector<std::string> texts_of(const Value& given) {
  std::vector<std::string> texts;
  if (given.is(Value::Kind::table)) {
    for (const auto& [key, value] : given.entries()) {
      texts.push_back(key + "=" + (value.is(Value::Kind::list) ? to_json(value) : value.as_text()));
    }
    return texts;
  }
  for (const Value& item : given.is(Value::Kind::list) ? given.items() : std::vector{given}) {
    texts.push_back(Value(item).written_at(given.place()).as_text());
  }
  return texts;
}

}  // namespace

Value Result::rows() const {
  Value all = fields();
  Value* const results = all.find("results");
  return results != nullptr ? std::move(*results) : Value(std::vector{all});
}

std::vector<std::string> Command::formats() const {
  std::vector<std::string> all{"table", "json", "csv"};
  all.insert(all.end(), own_formats.begin(), own_formats.end());
  return all;
}

std::string key_of(const std::string& flag) { return flag.substr(flag.find_first_not_of('-')); }

Arguments::Arguments(Command command, const Value& given, Progress progress)
    : command_(std::move(command)), progress_(std::move(progress)) {
  std::vector<std::string> known{"format"};
  for (const Flag& flag : command_.flags) {
    const std::string name = flag.long_name();
    const std::string place = name.starts_with('-') ? name : "";
    const Value* found = given.find(known.emplace_back(key_of(name)));
    const Value value = found != nullptr ? Value(*found).written_at(place) : Value();
    const auto texts = value.is(Value::Kind::null) ? std::vector<std::string>() : texts_of(value);
    if (!texts.empty() && (!flag.value.empty() || value.as_bool())) {
      keys_.set(known.back(), flag.repeatable ? Value(texts) : join(texts, ", ")).written_at(place);
    }
  }
  given.allow_keys(known);
  for (const Flag& flag : command_.flags) {
    if (flag.required && !has(flag.long_name())) {
      throw InputError(flag.long_name() + " is required");
    }
  }
  if (const Value* format = given.find("format")) {
    const std::vector<std::string> formats = command_.formats();
    keys_.set("format", formats[index_of_name("format", format->as_text(), formats, "--format")]);
  }
}

bool Arguments::has(const std::string& flag) const { return keys_.find(key_of(flag)) != nullptr; }

const Value& Arguments::value(const std::string& flag) const { return keys_.at(key_of(flag)); }

std::optional<std::string> Arguments::text(const std::string& flag) const {
  return has(flag) ? std::optional(value(flag).as_text()) : std::nullopt;
}

std::vector<std::string> Arguments::all(const std::string& flag) const {
  return has(flag) ? texts_of(value(flag)) : std::vector<std::string>();
}

std::optional<int> Arguments::count(const std::string& flag, int lowest, int highest) const {
  return has(flag) ? std::optional(value(flag).as_count(lowest, highest)) : std::nullopt;
}

GpuList Arguments::gpus() const {
  return has("--gpus") ? value("--gpus").as_gpu_list() : GpuList();
}

Workers Arguments::workers() const {
  return {.threads = count("--threads", 1, 1024).value_or(0), .progress = progress_};
}

}  // namespace fabricast
