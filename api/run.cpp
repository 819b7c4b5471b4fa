#include "api/run.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "api/idle_settings.hpp"
#include "api/write_file.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "topologies/spec/doubtful_figures.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

namespace fs = std::filesystem;

/// Sets `before_read` for as long as it lives.
struct ReadWatch {
  explicit ReadWatch(decltype(before_read) watcher) { before_read = std::move(watcher); }
  ~ReadWatch() { before_read = nullptr; }
};

void check_folder_writable(const std::string& path) {
  for (fs::path nearest = fs::current_path() / path; access((nearest / ".").c_str(), W_OK) != 0;
       nearest = nearest.parent_path()) {
    if (errno != ENOENT) {
      throw InputError(path, fmt::format("cannot make the folder: {}", std::strerror(errno)));
    }
  }
}

/// By any path or link. A device or a pipe holds nothing that could be lost.
bool same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return !only_files && fs::is_regular_file(a, absent) && fs::equivalent(a, b, absent);
}

void refuse_if_input(const Arguments& arguments, const OutputFile& file, const std::string& input) {
  if (!same_file(file.path, input)) {
    return;
  }
  const Flag& flag = *std::ranges::find(arguments.command().flags, file.flag, &Flag::long_name);
  const std::string fabric = flag.may_replace.empty() ? "" : *arguments.text(flag.may_replace);
  const auto is_preset = [&](const std::string& id) { return same_name(id, fabric); };
  if (!same_file(file.path, fabric) || std::ranges::any_of(preset_names(), is_preset)) {
    throw InputError(
        file.flag,
        fmt::format("this would overwrite the input {}; choose another name", in_quotes(input)));
  }
}

void check_targets(const std::vector<OutputFile>& files) {
  std::vector<std::string> targets;
  for (const OutputFile& file : files) {
    const std::string target = writable_target(file.path);
    const auto twin = std::ranges::find_if(targets, [&](const std::string& other) {
      return same_file(other, target) || (other == target && !is_file(file.path));
    });
    if (twin != targets.end()) {
      throw InputError(file.flag,
                       fmt::format("{} also writes {}; choose another name",
                                   files[twin - targets.begin()].flag, in_quotes(file.path)));
    }
    targets.push_back(target);
  }
}

/// The files or folders that the arguments ask for.
std::vector<OutputFile> outputs_of(const Arguments& arguments, Writes kind) {
  std::vector<OutputFile> outputs;
  for (const Flag& flag : arguments.command().flags) {
    if (flag.writes == kind && arguments.has(flag.long_name())) {
      outputs.push_back({flag.long_name(), *arguments.text(flag.long_name())});
    }
  }
  return outputs;
}

}  // namespace

std::unique_ptr<Result> run_command(const Arguments& arguments) {
  const std::vector<OutputFile> outputs = outputs_of(arguments, Writes::file);
  if (!only_files) {
    check_targets(outputs);
    for (const OutputFile& folder : outputs_of(arguments, Writes::folder)) {
      check_folder_writable(folder.path);
    }
  }
  std::vector<std::string> inputs;
  const ReadWatch watch([&](const std::string& path) {
    for (const OutputFile& output : outputs) {
      refuse_if_input(arguments, output, path);
    }
    inputs.push_back(path);
  });
  std::unique_ptr<Result> result = arguments.command().run(arguments);
  result->inputs = inputs;
  result->warnings.add(doubtful_figures(arguments.keys()));
  warn_of_idle_settings(arguments, *result);
  return result;
}

void write_files(const Arguments& arguments, const Result& result) {
  for (const OutputFile& folder : outputs_of(arguments, Writes::folder)) {
    if (std::error_code error; !fs::create_directories(folder.path, error) && error) {
      throw InputError(folder.path, "cannot make the folder: " + error.message());
    }
  }
  check_targets(result.files);
  for (const OutputFile& file : result.files) {
    for (const std::string& input : result.inputs) {
      refuse_if_input(arguments, file, input);
    }
  }
  for (const OutputFile& file : result.files) {
    write_file_atomically(file.path, file.content);
  }
}

Arguments keyword_arguments(const std::vector<Command>& commands, const std::string& name,
                            Value keywords, Progress progress) {
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  if (const Value* format = keywords.find("format");
      format == nullptr || format->is(Value::Kind::null)) {
    keywords.set("format", "json");
  }
  return {commands[index_of_name("command", name, names, "")], keywords, std::move(progress)};
}

Value document_of(Value fields, const Warnings& warnings) {
  Value document = Value::table({{"format", 1}, {"warnings", warnings.messages()}});
  for (const Value::Entry& entry : fields.entries()) {
    document.set(entry.key, std::move(*fields.find(entry.key)));
  }
  return document;
}

}  // namespace fabricast
