#include "tools/cli/command.hpp"

#include <utility>

namespace fabricast {

Arguments::Arguments(std::map<std::string, std::vector<std::string>> given, Progress progress)
    : given_(std::move(given)), progress_(std::move(progress)) {}

bool Arguments::has(const std::string& flag) const { return given_.contains(flag); }

std::string Arguments::text(const std::string& flag, const std::string& fallback) const {
  return has(flag) ? given_.at(flag).back() : fallback;
}

std::vector<std::string> Arguments::all(const std::string& flag) const {
  return has(flag) ? given_.at(flag) : std::vector<std::string>();
}

std::optional<int> Arguments::count(const std::string& flag, int lowest, int highest) const {
  if (!has(flag)) {
    return std::nullopt;
  }
  return parse_count(text(flag), flag, lowest, highest);
}

Value Arguments::value(const std::string& flag) const { return Value(text(flag)).written_at(flag); }

Workers Arguments::workers() const {
  return {.threads = count("--threads", 1, 1024).value_or(0), .progress = progress_};
}

Flag threads_flag() { return {"--threads", "N", "Threads to use (default: every core)"}; }

}  // namespace fabricast
