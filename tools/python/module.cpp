// fabricast._core: the commands' declarations, and one call that runs any of them.
#include <chrono>
#include <future>
#include <sstream>

#include <pybind11/pybind11.h>

#include "api/fields.hpp"
#include "api/run.hpp"
#include "base/json.hpp"
#include "base/stop.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

namespace py = pybind11;

Value flag_fields(const Flag& flag) {
  return Value::table({{"name", flag.long_name()},
                       {"value", flag.value},
                       {"help", flag.help},
                       {"required", flag.required},
                       {"repeatable", flag.repeatable}});
}

std::string declarations() {
  return to_json(list_of(all_commands(), [](const Command& command) {
    return Value::table({{"name", command.name},
                         {"summary", command.summary},
                         {"flags", list_of(command.flags, flag_fields)},
                         {"formats", command.formats()}});
  }));
}

/// What the program would print.
std::string output_of(const Arguments& arguments, const std::stop_token& token) {
  stop_token = &token;
  const std::unique_ptr<Result> result = run_command(arguments);
  add_drawn_files(arguments, *result);
  stop_if_asked();
  write_files(arguments, *result);
  if (!result->failure.empty()) {
    throw std::runtime_error(result->failure);
  }
  std::ostringstream out;
  print(arguments, *result, out);
  return out.str();
}

/// Works on another thread, because Python handles Ctrl-C only on the caller's, and only when
/// asked.
py::tuple run(const std::string& command, const std::string& keywords) {
  const Arguments arguments =
      keyword_arguments(all_commands(), command, parse_json(keywords, "the keywords"));
  std::stop_source stop;  // NOLINT(misc-const-correctness): request_stop is not const everywhere.
  auto output = std::async(std::launch::async, output_of, arguments, stop.get_token());
  const auto is_ready = [&] {
    const py::gil_scoped_release others_may_run;
    return output.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!is_ready()) {
    if (PyErr_CheckSignals() != 0) {
      stop.request_stop();
      while (!is_ready()) {
      }
      throw py::error_already_set();
    }
  }
  return py::make_tuple(arguments.format(), output.get());
}

}  // namespace
}  // namespace fabricast

PYBIND11_MODULE(_core, core) {
  using namespace fabricast;
  py::register_exception<InputError>(core, "InputError", PyExc_ValueError).attr("__doc__") =
      "The input is wrong. The message names the cause and the fix.";
  py::register_exception<DoesNotFit>(core, "DoesNotFit").attr("__doc__") =
      "The workload does not fit in GPU memory.";
  // So that they print and unpickle under the names that users know.
  core.attr("InputError").attr("__module__") = "fabricast";
  core.attr("DoesNotFit").attr("__module__") = "fabricast";
  core.attr("version") = FABRICAST_VERSION;
  core.def("declarations", declarations);
  core.def("run", run);
}
