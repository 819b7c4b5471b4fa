// embed OUTPUT FUNCTION FILE...: writes a FUNCTION that returns the files. A slip in a TOML file
// fails the build.
#include <cstdio>
#include <span>

#include <fmt/os.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"

int main(int count, char** arguments) try {
  using namespace fabricast;
  std::string table;
  for (const std::string path : std::span(arguments, count).subspan(3)) {
    const std::string indented = path.ends_with(".toml") ? to_json(read_toml_file(path)) : "";
    std::string json;
    for (const std::string_view line : split(indented, '\n')) {
      json += trim(line);
    }
    table +=
        fmt::format("{{\"{}\"sv, R\"embedded({})embedded\"sv, R\"embedded({})embedded\"sv}},\n",
                    path, read_text_file(path), json);
  }
  fmt::output_file(arguments[1])
      .print(R"(#include "base/embedded.hpp"
using namespace std::literals;
namespace fabricast {{ std::vector<EmbeddedFile> {}() {{ return {{{}}}; }} }}
)",
             arguments[2], table);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
