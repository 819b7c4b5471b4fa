#include "tools/serve/server.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <ostream>

#include <fmt/core.h>
#include <httplib.h>

#include "base/embedded.hpp"
#include "base/text.hpp"
#include "tools/serve/jobs.hpp"

namespace fabricast {

/// Those of tools/page/ and the chart library, which the build embeds.
std::vector<EmbeddedFile> page_files();

namespace {

using httplib::Request;
using httplib::Response;

const std::string loopback = "127.0.0.1";
constexpr int default_time_limit_s = 30;
constexpr std::size_t largest_request_mib = 32;
/// Enough for the page's own files and for progress, however many jobs wait.
constexpr int threads = Jobs::most_jobs + 16;

/// Through a provider, since the library would otherwise spend longer compressing than we simulate.
void send(Response& response, std::string body, const std::string& type) {
  const std::size_t size = body.size();
  if (size > 0) {
    response.set_content_provider(
        size, type + "; charset=utf-8",
        [text = std::move(body)](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
          return offset < text.size() &&
                 sink.write(&text[offset], std::min(length, text.size() - offset));
        });
  }
}

void send(Response& response, Reply reply) {
  response.status = reply.status;
  send(response, std::move(reply.body), reply.json ? "application/json" : "text/plain");
}

/// Another site's page can make a browser send requests here. They carry its Origin, or its Host
/// if it has pointed its own name at this machine. The port may be any, as behind an SSH tunnel.
bool is_foreign(const Request& request) {
  const std::string host = lower_case(request.get_header_value("Host"));
  const std::string name = host.substr(0, host.rfind(':'));
  return (name != loopback && name != "localhost") ||
         (request.has_header("Origin") &&
          lower_case(request.get_header_value("Origin")) != "http://" + host);
}

Reply foreign_refusal() {
  return refusal(403, "only this server's own page, at 127.0.0.1 or localhost, may ask", "foreign");
}

Reply answer_post(const Request& request, const httplib::ContentReader& read, Jobs& jobs) {
  if (request.is_multipart_form_data()) {
    return refusal(400, "send a JSON object, not a form");
  }
  // The library's own limit leaves out bodies that are compressed or come in chunks. One that is a
  // little too large is read to its end, because its sender may not look for an answer before.
  constexpr std::size_t largest = largest_request_mib << 20U;
  std::string body;
  std::size_t received = 0;
  const bool has_body =
      request.has_header("Content-Length") || request.has_header("Transfer-Encoding");
  const bool whole = !has_body || read([&](const char* data, std::size_t size) {
    received += size;
    body.append(data, received <= largest ? size : 0);
    return received <= 8 * largest;
  });
  if (is_foreign(request)) {
    return foreign_refusal();
  }
  if (received > largest) {
    return refusal(
        413,
        fmt::format("the request is larger than {} MiB; use the command line", largest_request_mib),
        "limit");
  }
  if (!whole) {
    return refusal(400, "the request's body is cut short or cannot be unpacked");
  }
  const std::string command = request.matches[1];
  return jobs.answer(command == "import_fabric" ? "import" : command, body,
                     request.get_header_value("Fabricast-Job"));
}

void answer_get(const Request& request, Response& response, Jobs& jobs) {
  if (is_foreign(request)) {
    send(response, foreign_refusal());
    return;
  }
  if (request.method != "GET" && request.method != "HEAD") {
    send(response, refusal(405, "commands are asked for with POST /api/COMMAND"));
    return;
  }
  if (request.path == "/progress") {
    send(response, jobs.progress(request.get_header_value("Fabricast-Job")));
    return;
  }
  const std::map<std::string_view, std::string> types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}};
  const std::string wanted = request.path == "/" ? "/index.html" : request.path;
  for (const EmbeddedFile& file : page_files()) {
    if (file.path.substr(file.path.rfind('/')) == wanted) {
      send(response, std::string(file.text), types.at(file.path.substr(file.path.rfind('.'))));
      return;
    }
  }
  send(response, refusal(404, "the page is at /, and commands at POST /api/COMMAND"));
}

void add_routes(httplib::Server& server, Jobs& jobs) {
  using Handled = httplib::Server::HandlerResponse;
  // Ahead of the routes, the library has not yet read a body of any size.
  server.set_pre_routing_handler([&](const Request& request, Response& response) {
    if (request.method == "POST" && request.path.starts_with("/api/")) {
      return Handled::Unhandled;
    }
    answer_get(request, response, jobs);
    return Handled::Handled;
  });
  server.Post(R"(/api/([\s\S]*))",
              [&](const Request& request, Response& response, const httplib::ContentReader& read) {
                send(response, answer_post(request, read, jobs));
              });
  server.set_default_headers({{"Content-Security-Policy",
                               "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
                               "form-action 'none'; frame-ancestors 'none'"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"Cache-Control", "no-store"}});
}

/// Returns the port.
int bind_to_loopback(httplib::Server& server, int wanted) {
  int listener = -1;
  // The library's default lets a second server share the port.
  server.set_socket_options([&](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    listener = socket;
  });
  const int port = wanted == 0                             ? server.bind_to_any_port(loopback)
                   : server.bind_to_port(loopback, wanted) ? wanted
                                                           : -1;
  if (port < 0) {
    throw InputError(
        "--port", fmt::format("cannot listen on port {}: {}; choose another, or leave the flag out",
                              wanted, std::strerror(errno)));
  }
  // Its queue of five connections would keep a burst of clients waiting for seconds.
  listen(listener, SOMAXCONN);
  return port;
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "Open a workbench for the browser, on this machine only",
          .examples = {"fabricast serve", "fabricast serve --port 8320"},
          .flags = {{"--port", "N", "The port on 127.0.0.1 (default: any that is free)"},
                    {"--time-limit", "SECONDS",
                     fmt::format("For each request (default: {})", default_time_limit_s)}}};
}

void serve(const Arguments& arguments, std::ostream& out) {
  Jobs jobs(std::chrono::seconds(
      arguments.count("--time-limit", 1, 86'400).value_or(default_time_limit_s)));
  httplib::Server server;
  server.new_task_queue = [] { return new httplib::ThreadPool(threads); };
  // The unread body of a refused request must not be taken for the next request.
  server.set_keep_alive_max_count(1);
  add_routes(server, jobs);
  const int port = bind_to_loopback(server, arguments.count("--port", 0, 65'535).value_or(0));
  out << fmt::format("http://{}:{}/\nOpen this address in a browser. Ctrl-C stops the server.\n",
                     loopback, port)
      << std::flush;
  if (!server.listen_after_bind()) {
    throw std::runtime_error("the server can accept no more connections");
  }
}

}  // namespace fabricast
