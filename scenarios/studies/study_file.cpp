#include "scenarios/studies/study_file.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_loads = 1000;

DataType read_data_type(const Value& value) {
  const std::string text = value.as_text();
  // Both 16-bit types cost the same.
  const bool half =
      same_name(text, "fp16") || same_name(text, "float16") || same_name(text, "bfloat16");
  return half ? DataType::bf16 : data_type_names.parse(text, value.place());
}

Workload read_load(std::string_view text, const std::string& place, Loads kind) {
  if (kind == Loads::rates || (kind == Loads::any && text.ends_with("/s"))) {
    const Value rate = Value(text.substr(0, text.rfind("/s"))).written_at(place);
    return {.requests_per_s = rate.as_number(lowest_rate, highest_rate)};
  }
  if (kind == Loads::any && same_name(text, "logged")) {
    return {.as_logged = true};
  }
  return same_name(text, "max") ? Workload()
                                : Workload{.clients = parse_count(text, place, 1, most_clients)};
}

}  // namespace

StudyFile open_study(const std::string& name, std::string_view kind, std::string_view folder) {
  StudyFile file{.path = name};
  std::vector<std::string> shipped;
  for (const EmbeddedFile& embedded : embedded_folder(folder)) {
    shipped.push_back(file_stem(embedded.path));
    if (same_name(name, shipped.back())) {
      file = {shipped.back() + ".toml", std::string(embedded.text)};
    }
  }
  if (file.text.empty()) {
    if (!is_file(name) && name.find_first_of("./") == std::string::npos) {
      throw InputError(fmt::format("{} (or give the path of a {} file)",
                                   unknown_name(kind, name, shipped), kind));
    }
    file.text = read_text_file(name, mib(1));
  }
  file.document = parse_toml(file.text, file.path);
  return file;
}

Heading read_heading(const StudyFile& file) {
  const Value& document = file.document;
  if (const Value* format = document.find("format");
      format != nullptr && format->as_number() != 1) {
    format->fail("this fabricast reads format 1; use a newer release, or write format = 1");
  }
  const Value* name = document.find("name");
  return {.name = name != nullptr ? read_label(*name) : file_stem(file.path),
          .about = join(texts_at(document, "about"), " "),
          .assumptions = texts_at(document, "assumptions")};
}

std::vector<Value> one_or_more(const Value& value) {
  if (!value.is(Value::Kind::list)) {
    return {value};
  }
  if (value.items().empty()) {
    value.fail("the list is empty; give at least one entry");
  }
  return value.items();
}

std::vector<Value> tables_at(const Value& table, std::string_view key) {
  const Value* found = table.find(key);
  return found != nullptr ? one_or_more(*found) : std::vector<Value>();
}

std::vector<std::string> texts_at(const Value& table, std::string_view key) {
  std::vector<std::string> texts;
  if (const Value* found = table.find(key)) {
    for (const Value& item : found->is(Value::Kind::list) ? found->items() : std::vector{*found}) {
      texts.push_back(read_label(item));
    }
  }
  return texts;
}

std::string read_label(const Value& value) {
  std::string text = value.as_text();
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return std::string(trim(text));
}

std::string with_details(const std::string& name, const std::vector<std::string>& details) {
  return details.empty() ? name : fmt::format("{} ({})", name, join(details, ", "));
}

Value overlaid(const Value& base, Value over) {
  for (const auto& [key, value] : base.entries()) {
    if (over.find(key) == nullptr) {
      over.append(key, value);
    }
  }
  return over;
}

std::vector<std::string> concatenated(const std::vector<std::vector<std::string>>& groups) {
  std::vector<std::string> keys;
  for (const std::vector<std::string>& group : groups) {
    keys.insert(keys.end(), group.begin(), group.end());
  }
  return keys;
}

FabricSource read_fabric_source(const Value& fabric, const Value& keys, const StudyFile& file,
                                const FabricSource& command_line) {
  FabricSource source{.fabric = read_label(fabric),
                      .overrides = concatenated({texts_at(keys, "set"), command_line.overrides}),
                      .calibrations = texts_at(keys, "calibration"),
                      .written_in = file.path,
                      .place = fabric.place()};
  for (const std::string& path : command_line.calibrations) {
    // These are relative to the working folder, not to the file.
    source.calibrations.push_back(std::filesystem::absolute(path).string());
  }
  return source;
}

void warn_if_outdone(const std::vector<std::string>& overrides, const std::string& later,
                     const std::string& place, Warnings& warnings) {
  const std::string key = std::string(trim(split(later, '=').front())) + ".";
  for (const std::string& earlier : overrides) {
    const std::string own = std::string(trim(split(earlier, '=').front())) + ".";
    // A part that is set whole loses the figures that were set before.
    if (same_name(own.substr(0, key.size()), key)) {
      warnings.add(fmt::format("{}: this wins over the setting {}, which has no effect there",
                               place, earlier));
    }
  }
}

void warn_of_invented_gpu(const FabricSpec& fabric, Warnings& warnings) {
  std::vector<std::string> invented = fabric.gpu.provenance.assumed;
  std::erase_if(invented, [](const std::string& key) {
    return key != "memory_bandwidth" && key != "bf16_tflops" && key != "fp8_tflops" &&
           key != "fp4_tflops";
  });
  if (!invented.empty()) {
    warnings.add(
        fmt::format("the result rests on assumed figures of the GPU {} ({}), which no source "
                    "confirms; check them before you buy",
                    fabric.gpu.id, join(invented, ", ")));
  }
}

FabricSpec load_study_fabric(const FabricSource& source) {
  try {
    FabricSpec spec = load_fabric_spec(source);
    check_serving_table(spec.serving);
    return spec;
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(source.written_in)) {
      throw;
    }
    throw InputError(source.place, error.what());
  }
}

std::optional<int> count_at(const Value& keys, std::string_view key, int highest) {
  const Value* given = keys.find(key);
  return given != nullptr ? std::optional(given->as_count(1, highest)) : std::nullopt;
}

Layout read_layout(const Value& keys) {
  const Value* gpus = keys.find("gpus");
  return {.tp = count_at(keys, "tp", most_gpus),
          .pp = count_at(keys, "pp", most_gpus).value_or(1),
          .ep = count_at(keys, "ep", most_gpus).value_or(1),
          .replicas = count_at(keys, "replicas", most_gpus).value_or(1),
          .gpus = gpus != nullptr ? gpus->as_gpu_list() : GpuList()};
}

Deployment read_deployment(Model model, Layout layout, const Value& keys) {
  Deployment deployment{.model = std::move(model), .layout = std::move(layout)};
  if (const Value* weights = keys.find("weights")) {
    deployment.weights = read_data_type(*weights);
  }
  if (const Value* kv = keys.find("kv")) {
    deployment.kv = read_data_type(*kv);
  }
  if (const Value* engine = keys.find("engine")) {
    deployment.engine = parse_engine(engine->as_text(), engine->place());
  }
  if (const Value* serving = keys.find("serving")) {
    deployment.serving = overlaid(*serving, deployment.serving);
  }
  return deployment;
}

ServedModel read_served_model(const Value& model, const Value& keys, const StudyFile& file) {
  ServedModel served{.deployment = read_deployment(
                         load_model(read_label(model), model.place(), file.path), {}, keys),
                     .place = model.place()};
  served.name = served.deployment.model.id;
  const Value* layout = keys.find("layout");
  if (layout != nullptr && layout->is(Value::Kind::table)) {
    layout->allow_keys({"tp", "pp", "ep", "replicas", "gpus"});
    served.deployment.layout = read_layout(*layout);
    served.place = layout->place();
  } else if (layout != nullptr) {
    if (!same_name(trim(layout->as_text()), "best")) {
      layout->fail(R"(write "best" or a table such as { tp = 4, pp = 2 })");
    }
    served.search_layouts = true;
  }
  return served;
}

Workload read_lengths(const Value& value) {
  if (value.is(Value::Kind::table)) {
    return {value.at("input").as_count(1, most_tokens),
            value.at("output").as_count(1, most_tokens)};
  }
  const std::string text = value.as_text();
  const std::vector<std::string_view> lengths = split(text, '/');
  if (lengths.size() != 2) {
    value.fail(
        fmt::format(R"(write input and output tokens as in "128/1024", not {})", in_quotes(text)));
  }
  return {parse_count(lengths[0], value.place(), 1, most_tokens),
          parse_count(lengths[1], value.place(), 1, most_tokens)};
}

Workload read_traffic(const Value& table, const StudyFile& file) {
  const Value* log = table.is(Value::Kind::table) ? table.find("requests") : nullptr;
  if (log == nullptr) {
    return read_lengths(table);
  }
  if (table.find("input") != nullptr || table.find("output") != nullptr) {
    log->fail("a request log has its own lengths; leave input and output out");
  }
  return logged_lengths(path_beside(file.path, log->as_text()));
}

std::string lengths_text(const Workload& workload) {
  return fmt::format("{}/{}", workload.input_tokens, workload.output_tokens);
}

std::vector<Workload> read_loads(const Value& value, Loads kind) {
  std::vector<Workload> loads;
  for (const Value& item : one_or_more(value)) {
    const std::string text = item.as_text();
    for (const std::string_view piece : words(text, ", \t")) {
      loads.push_back(read_load(piece, item.place(), kind));
    }
  }
  if (loads.empty() || loads.size() > most_loads) {
    value.fail(fmt::format("list from 1 to {} figures, such as {}", most_loads,
                           kind == Loads::any ? "[1, 8, 64]" : "1,8,64"));
  }
  return loads;
}

Workload combined(const Workload& lengths, const Workload& load) {
  return {lengths.input_tokens, lengths.output_tokens, load.clients,
          load.requests_per_s,  lengths.log,           load.as_logged};
}

}  // namespace fabricast
