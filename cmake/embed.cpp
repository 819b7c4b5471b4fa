// embed OUTPUT FILE...: writes the table of embedded_files(). A slip in a TOML file fails the
// build.
#include <cstdio>
#include <span>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"

int main(int count, char** arguments) try {
  using namespace fabricast;
  std::string table;
  for (const std::string path : std::span(arguments, count).subspan(2)) {
    const std::string indented = path.ends_with(".toml") ? to_json(read_toml_file(path)) : "";
    std::string json;
    for (const std::string_view line : split(indented, '\n')) {
      json += trim(line);
    }
    table +=
        fmt::format("{{\"{}\"sv, R\"embedded({})embedded\"sv, R\"embedded({})embedded\"sv}},\n",
                    path, read_text_file(path), json);
  }
  write_file_atomically(arguments[1], fmt::format(R"(#include "base/embedded.hpp"
using namespace std::literals;
std::vector<fabricast::EmbeddedFile> fabricast::embedded_files() {{ return {{{}}}; }}
)",
                                                  table));
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
