#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace fabricast {

struct Reply {
  int status = 200;
  /// False for a command's own formats, such as SVG.
  bool json = true;
  std::string body;
};

/// {"error": message, "kind": kind}.
Reply refusal(int status, const std::string& message, const std::string& kind = "input");

/// Runs each request's command in a process of its own, which can open no file and is limited in
/// time and memory. Whatever a request does, the server and the other requests go on.
class Jobs {
 public:
  explicit Jobs(std::chrono::seconds time_limit) : time_limit_(time_limit) {}

  /// Waits for its turn and for the answer. It ends any earlier job of the same `name`, unless that
  /// is empty.
  Reply answer(const std::string& command, const std::string& request, const std::string& name);
  /// {"done": items, "total": items}, both zero where nothing is known.
  Reply progress(const std::string& name);

  /// Running or waiting. Further requests are refused.
  static constexpr int most_jobs = 48;

 private:
  struct Job;
  [[nodiscard]] Reply reply_of(const Job& job, int signal) const;

  std::chrono::seconds time_limit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Job*> named_;
  int admitted_ = 0;
  int running_ = 0;
};

}  // namespace fabricast
