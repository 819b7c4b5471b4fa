#include "tools/serve/jobs.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <sstream>
#include <system_error>

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/run.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

constexpr int most_running = 8;
constexpr rlim_t most_memory_gib = 4;
constexpr std::size_t largest_reply_mib = 64;
const std::string use_the_program = "; ask for less, or use the command line";

/// The memory that a job's process shares with the server. Only the pages in use cost anything.
struct Mailbox {
  std::atomic<std::size_t> done;
  std::atomic<std::size_t> total;
  /// Zero until the reply is whole.
  int status;
  bool json;
  std::size_t size;
  std::array<char, (largest_reply_mib << 20U)> body;
};

/// Text, or {"base64": text} for a file that is not UTF-8.
std::string content_of(const Value& file) try {
  if (!file.is(Value::Kind::table)) {
    return file.as_text();
  }
  namespace boost_iterators = boost::archive::iterators;
  using Decoder =
      boost_iterators::transform_width<boost_iterators::binary_from_base64<const char*>, 8, 6>;
  const std::string text = file.at("base64").as_text();
  std::string content;
  const std::size_t digits = text.find_last_not_of('=') + 1;
  std::copy_n(Decoder(text.data()), digits * 6 / 8, std::back_inserter(content));
  return content;
} catch (const boost::archive::iterators::dataflow_exception&) {
  file.fail("this is not base64");
}

Reply run_request(const std::string& command, const std::string& request,
                  const Progress& progress) {
  Value keywords = parse_json(request, "the request");
  only_files.emplace();
  if (const Value* files = keywords.find("files")) {
    for (const auto& [name, file] : files->entries()) {
      (*only_files)[file_key(name)] = content_of(file);
    }
  }
  keywords.erase("files");
  const Arguments arguments = keyword_arguments(all_commands(), command, keywords, progress);
  const std::unique_ptr<Result> result = run_command(arguments);
  add_drawn_files(arguments, *result);
  if (arguments.format() != "json") {
    std::ostringstream text;
    print(arguments, *result, text);
    return {.json = false, .body = text.str()};
  }
  Value document = document_of(result->fields(), result->warnings);
  if (!result->files.empty()) {
    Value& files = document.set("output_files", Value::table());
    for (const OutputFile& file : result->files) {
      files.append(file.path, file.content);
    }
  }
  return {.body = to_json(document)};
}

Reply reply_to(const std::string& command, const std::string& request,
               const Progress& progress) try {
  Reply reply = run_request(command, request, progress);
  if (reply.body.size() > sizeof(Mailbox::body)) {
    return refusal(
        400, fmt::format("the answer is larger than {} MiB{}", largest_reply_mib, use_the_program),
        "limit");
  }
  return reply;
} catch (const InputError& error) {
  return refusal(400, error.what());
} catch (const DoesNotFit& error) {
  return refusal(400, error.what(), "does_not_fit");
} catch (const std::bad_alloc&) {
  return refusal(
      400, fmt::format("this needs more than {} GiB of memory{}", most_memory_gib, use_the_program),
      "limit");
} catch (const std::exception& error) {
  return refusal(500, error.what(), "failure");
}

/// The whole life of a job's process. The server itself never runs a command, so none of its
/// threads held a lock of ours at the fork.
[[noreturn]] void work(const std::string& command, const std::string& request,
                       std::chrono::seconds time_limit, Mailbox& mailbox) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(static_cast<unsigned>(time_limit.count()));
  for (const auto& [resource, most] :
       {std::pair{RLIMIT_DATA, most_memory_gib << 30U}, {RLIMIT_NOFILE, 0}, {RLIMIT_CORE, 0}}) {
    const rlimit limit{most, most};
    setrlimit(resource, &limit);
  }
  const Reply reply = reply_to(command, request, [&](std::size_t done, std::size_t total) {
    mailbox.done = done;
    mailbox.total = total;
  });
  mailbox.size = reply.body.copy(mailbox.body.data(), mailbox.body.size());
  mailbox.json = reply.json;
  mailbox.status = reply.status;
  _exit(0);
}

}  // namespace

Reply refusal(int status, const std::string& message, const std::string& kind) {
  return {.status = status, .body = to_json(Value::table({{"error", message}, {"kind", kind}}))};
}

struct Jobs::Job {
  Job()
      : mailbox(static_cast<Mailbox*>(mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE,
                                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (mailbox == MAP_FAILED) {
      throw std::bad_alloc();
    }
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { munmap(mailbox, sizeof(Mailbox)); }

  Mailbox* mailbox;
  pid_t process = 0;
  bool replaced = false;
};

Reply Jobs::answer(const std::string& command, const std::string& request,
                   const std::string& name) {
  Job job;
  std::unique_lock lock(mutex_);
  if (admitted_ >= most_jobs) {
    return refusal(503, "the server has too many requests; try again", "busy");
  }
  ++admitted_;
  if (Job* const earlier = name.empty() ? nullptr : std::exchange(named_[name], &job)) {
    earlier->replaced = true;
    if (earlier->process > 0) {
      kill(earlier->process, SIGKILL);
    }
    changed_.notify_all();
  }
  changed_.wait(lock, [&] { return job.replaced || running_ < most_running; });
  siginfo_t end{};
  job.process = job.replaced ? -1 : fork();
  if (job.process == 0) {
    work(command, request, time_limit_, *job.mailbox);
  }
  if (job.process > 0) {
    ++running_;
    lock.unlock();
    // It is reaped only under the lock, so that no other process can have its id when it is killed.
    waitid(P_PID, job.process, &end, WEXITED | WNOWAIT);
    lock.lock();
    waitpid(job.process, nullptr, 0);
    --running_;
  }
  --admitted_;
  if (!job.replaced) {
    named_.erase(name);
  }
  changed_.notify_all();
  lock.unlock();
  return reply_of(job, end.si_status);
}

Reply Jobs::reply_of(const Job& job, int signal) const {
  if (const Mailbox& mailbox = *job.mailbox; mailbox.status != 0) {
    return {mailbox.status, mailbox.json, {mailbox.body.data(), mailbox.size}};
  }
  if (job.replaced) {
    return refusal(409, "a newer request took this one's place", "replaced");
  }
  if (signal == SIGALRM) {
    return refusal(400,
                   fmt::format("this takes longer than the server's --time-limit of {} s{}",
                               time_limit_.count(), use_the_program),
                   "limit");
  }
  return refusal(500,
                 job.process < 0 ? "no process could be started for the command"
                                 : fmt::format("the command was ended by signal {}", signal),
                 "failure");
}

Reply Jobs::progress(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto found = named_.find(name);
  const Mailbox* const mailbox = found == named_.end() ? nullptr : found->second->mailbox;
  return {.body =
              to_json(Value::table({{"done", mailbox != nullptr ? mailbox->done.load() : 0},
                                    {"total", mailbox != nullptr ? mailbox->total.load() : 0}}))};
}

}  // namespace fabricast
