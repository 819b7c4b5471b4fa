#include "tools/render/progress_bar.hpp"

#include <ostream>
#include <string>

#include <fmt/core.h>

namespace fabricast {

Progress progress_bar(std::ostream& terminal) {
  return [&terminal](std::size_t done, std::size_t total) {
    constexpr std::size_t width = 30;
    const std::string line =
        fmt::format("[{:<{}}] {}/{}", std::string(done * width / total, '#'), width, done, total);
    terminal << '\r' << (done < total ? line : std::string(line.size(), ' ') + '\r') << std::flush;
  };
}

}  // namespace fabricast
