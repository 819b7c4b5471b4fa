#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "scenarios/workloads/models/model_config.hpp"

// Each file of catalog/ has the keys of a model's config.json that fabricast reads, and as `source`
// the Hugging Face repository that they come from.
namespace fabricast {
namespace {

std::vector<EmbeddedFile> catalog_files() {
  return embedded_folder("scenarios/workloads/models/catalog");
}

Model catalog_model(const EmbeddedFile& file) {
  const Value config = file.document();
  Model model = read_model(ModelConfig(config));
  model.id = file_stem(file.path);
  model.source = config.at("source").as_text();
  return model;
}

}  // namespace

std::vector<Model> catalog_models() {
  std::vector<Model> models;
  for (const EmbeddedFile& file : catalog_files()) {
    models.push_back(catalog_model(file));
  }
  return models;
}

Model load_model(const std::string& name, const std::string& place, const std::string& written_in) {
  std::vector<std::string> ids;
  for (const EmbeddedFile& file : catalog_files()) {
    if (same_name(trim(name), ids.emplace_back(file_stem(file.path)))) {
      return catalog_model(file);
    }
  }
  const std::string path = path_beside(written_in, name);
  if (is_folder(path)) {
    const std::string config = path + (path.ends_with('/') ? "" : "/") + "config.json";
    if (!is_file(config)) {
      throw InputError(place, fmt::format("the folder {} holds no config.json; give the model's "
                                          "own folder, or the file itself",
                                          in_quotes(path)));
    }
    return load_model_config(config);
  }
  if (is_file(path)) {
    return load_model_config(path);
  }
  for (const Model& model : catalog_models()) {
    if (same_name(trim(name), model.source)) {
      return model;
    }
  }
  if (name.ends_with(".json") || name.find('/') != std::string::npos) {
    throw InputError(place, fmt::format("there is no file or folder {}; give the path of a "
                                        "downloaded config.json, or an id from 'fabricast list "
                                        "models'",
                                        in_quotes(path)));
  }
  throw InputError(place, unknown_name("model", name, ids));
}

}  // namespace fabricast
