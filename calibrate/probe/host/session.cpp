#include "session.hpp"

#include <cstring>
#include <map>
#include <set>
#include <type_traits>

#include "../measure/plan.hpp"
#include "../measure/report.hpp"
#include "files.hpp"
#include "worker.hpp"

namespace fabricast::probe {
namespace {

/// Each hang costs a whole timeout, so a feature that keeps failing is given up.
constexpr int most_failures = 3;

static_assert(std::is_trivially_copyable_v<Layout>);

class Supervisor {
 public:
  explicit Supervisor(const Session& session)
      : session_(session), report_{.quick = session.quick} {}

  Outcome run() {
    try {
      describe_machine();
      ask_nccl();
      plan_ = make_plan(layout_, session_.quick);
      for (std::size_t next = 0; next < plan_.tests.size();) {
        next = run_batch(next);
      }
      report_.complete = true;
      save();
    } catch (const Interrupted&) {
      outcome_.interrupted = true;
    }
    return outcome_;
  }

 private:
  void save() const { replace_file(session_.output, report_.text()); }

  /// The device is never destroyed, since that could wait for ever on a hung GPU.
  [[nodiscard]] Worker start(const Environment& environment,
                             const std::function<void(Device&, const Worker::Send&)>& job) const {
    return {environment,
            [&](const Worker::Send& send) { job(*session_.make_device().release(), send); }, stop_};
  }

  void describe_machine() {
    session_.progress(0, 0, "starting CUDA");
    Worker worker = start({}, [](Device& device, const Worker::Send& send) {
      const Machine machine = device.describe();
      const Layout layout = layout_of(machine);
      send(to_json(machine).text());
      send({reinterpret_cast<const char*>(&layout), sizeof layout});
    });
    report_.machine = Json::verbatim(worker.receive(session_.timeout));
    std::memcpy(&layout_, worker.receive(session_.timeout).data(), sizeof layout_);
    // An earlier run may have cost an hour, and this one may not get as far.
    if (const std::string earlier = contents_of(session_.output); !earlier.empty()) {
      replace_file(session_.output + ".old", earlier);
    }
    save();
  }

  void ask_nccl() {
    session_.progress(0, 0, "starting NCCL");
    Worker worker = start({}, [](Device& device, const Worker::Send& send) {
      const NcclView view = device.nccl_view();
      send(to_json(view).text());
      send(view.nvswitch ? "nvswitch" : "");
      send(view.nvls ? "nvls" : "");
    });
    try {
      report_.nccl = Json::verbatim(worker.receive(session_.timeout));
      layout_.nvswitch = !worker.receive(session_.timeout).empty();
      layout_.nvls = !worker.receive(session_.timeout).empty();
    } catch (const WorkerFailed& error) {
      record_failure({.series = "nccl_topology", .what = Collective{}}, error.what());
    }
    save();
  }

  void record_failure(const Test& test, std::string cause) {
    const std::string feature = feature_of(test);
    if (++failures_[feature] == most_failures) {
      cause += "; the remaining " + feature + " tests were left out";
    }
    // The other sizes of a sweep would fail in the same way.
    if (std::holds_alternative<Collective>(test.what)) {
      failed_sweeps_.insert(test.series);
    }
    ++outcome_.failed;
    report_.results.push_back(failure(test.series, cause));
    session_.warn(test.series + ": " + cause);
  }

  bool given_up(const Test& test) {
    return failed_sweeps_.contains(test.series) || failures_[feature_of(test)] >= most_failures;
  }

  /// Runs the tests from `first` that can share a process, until one fails. Gives the next to run.
  std::size_t run_batch(std::size_t first) {
    const std::vector<Test>& tests = plan_.tests;
    std::vector<std::size_t> batch;
    std::size_t end = first;
    for (; end < tests.size() && tests[end].environment == tests[first].environment; ++end) {
      if (!given_up(tests[end])) {
        batch.push_back(end);
      }
    }
    if (batch.empty()) {
      return end;
    }
    Worker worker = start(tests[first].environment, [&](Device& device, const Worker::Send& send) {
      for (const std::size_t index : batch) {
        send(measure(device, tests[index], plan_.rounds).text());
      }
    });
    for (const std::size_t index : batch) {
      session_.progress(index, tests.size(), tests[index].series);
      try {
        record_result(tests[index], Json::verbatim(worker.receive(session_.timeout)));
      } catch (const WorkerFailed& error) {
        record_failure(tests[index], error.what());
        save();
        return index + 1;
      }
      save();
    }
    return end;
  }

  void record_result(const Test& test, const Json& result) {
    ++outcome_.measured;
    report_.results.push_back(result);
    if (shows_wrong_bytes(result)) {
      ++outcome_.failed;
      session_.warn(test.series + ": the wrong bytes arrived");
    }
  }

  const Session& session_;
  StopSignals stop_;
  Report report_;
  Layout layout_;
  Plan plan_;
  Outcome outcome_;
  std::map<std::string, int> failures_;
  std::set<std::string> failed_sweeps_;
};

}  // namespace

Outcome run_session(const Session& session) { return Supervisor(session).run(); }

}  // namespace fabricast::probe
