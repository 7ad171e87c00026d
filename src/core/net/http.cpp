#include "core/net/http.hpp"

#include <cpr/session.h>
#include <spdlog/spdlog.h>

#include <fstream>
#include <functional>
#include <thread>

#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/pattern.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark {
namespace {

bool is_loopback(const std::string& url) {
  static const Pattern form(
      R"((?i)^https?://(([\w\-]+\.)*localhost\.?|127(\.[0-9]+){1,3}|0\.0\.0\.0|\[::1?\])(:\d*)?([/?#]|\z))");
  return form.search(url).has_value();
}

using namespace std::chrono_literals;

// The hub's quotas last five minutes.
constexpr int max_quota_seconds = 600;

// From `Retry-After: 55`, or from the hub's `RateLimit: "resolvers";r=0;t=55`.
std::optional<int> seconds_until_quota(const HttpReply& reply) {
  const std::string limit = reply.header("ratelimit");
  const std::size_t reset = limit.rfind("t=");
  return parse_number<int>(
      trimmed(reset == std::string::npos ? reply.header("retry-after") : limit.substr(reset + 2)));
}

void pause_before_retry(const HttpReply& reply, int failures) {
  std::chrono::milliseconds pause = 250ms * (1 << failures);
  if (reply.status == 429) {
    const int seconds = std::clamp(seconds_until_quota(reply).value_or(20 * failures), 0, max_quota_seconds);
    spdlog::info("the hub limits its requests; waiting {} s", seconds);
    pause = std::chrono::seconds(seconds);
  }
  for (; pause > 0ms; pause -= 100ms) {
    stop_if_requested();
    std::this_thread::sleep_for(100ms);
  }
}

HttpReply send_once(const HttpRequest& request, const std::function<cpr::Response(cpr::Session&)>& send) {
  cpr::Session session;
  configure(session, request.url, request.token);
  session.SetLowSpeed({1, 120s});
  // Compression changes the ETag and the size.
  session.SetAcceptEncoding({cpr::AcceptEncodingMethods::identity});
  // This is called even while the server is silent.
  session.SetProgressCallback(
      cpr::ProgressCallback([](auto, auto, auto, auto, std::intptr_t) { return !stop_requested(); }));
  const cpr::Response response = send(session);
  stop_if_requested();
  HttpReply reply{.status = response.error ? 0 : response.status_code};
  reply.problem = response.error ? response.error.message : fmt::format("HTTP {}", reply.status);
  spdlog::debug("{}: {} after {:.2f} s", request.url, reply.problem, response.elapsed);
  for (const auto& [name, value] : response.header) reply.headers[lower_case(name)] = value;
  return reply;
}

bool is_transient(const HttpReply& reply) {
  return reply.status == 0 || reply.status == 429 || reply.status >= 500;
}

// Each byte is written at its own offset, so two jobs that download into one file do no harm.
cpr::Response download_from(cpr::Session& session, const fs::path& file, std::uintmax_t offset,
                            const std::function<void(std::size_t)>& on_write) {
  std::fstream stream(file, std::ios::binary | std::ios::in | std::ios::out);
  if (offset > 0) session.SetRange(cpr::Range(offset, std::nullopt));
  bool has_begun = false;
  cpr::Response response = session.Download(cpr::WriteCallback([&](std::string_view bytes, std::intptr_t) {
    long status = 0;
    curl_easy_getinfo(session.GetCurlHolder()->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200 && status != 206) return true;
    // A server that ignores the range sends the whole file, with status 200.
    if (!std::exchange(has_begun, true) && status == 206) stream.seekp(static_cast<std::streamoff>(offset));
    if (!(stream << bytes << std::flush)) return false;
    on_write(static_cast<std::size_t>(stream.tellp()));
    return true;
  }));
  stream.close();
  if (!stream) fail("cannot write {}: {}", file.string(), std::generic_category().message(errno));
  return response;
}

}  // namespace

void configure(cpr::Session& session, const std::string& url, const std::string& token) {
  session.SetUrl(url);
  session.SetUserAgent("reelmark");
  session.SetConnectTimeout(cpr::ConnectTimeout(std::chrono::seconds(10)));
  // A proxy would see the API key, and would connect to its own loopback address.
  if (is_loopback(url)) session.SetProxies({{"http", ""}, {"https", ""}});
  if (!token.empty()) session.SetBearer(cpr::Bearer(token));
  // Sites that inspect TLS traffic name their certificate authority in one of these variables.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (auto bundle = environment(variable)) session.SetSslOptions(cpr::Ssl(cpr::ssl::CaInfo{*bundle}));
  }
}

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpReply http_head(const HttpRequest& request) {
  for (int failures = 1;; ++failures) {
    HttpReply reply = send_once(request, [](cpr::Session& session) {
      session.SetRedirect(cpr::Redirect(false));
      return session.Head();
    });
    if (!is_transient(reply) || failures >= request.attempts) return reply;
    pause_before_retry(reply, failures);
  }
}

HttpReply http_download(const HttpRequest& request, const fs::path& file,
                        const std::function<void(std::size_t)>& on_write) {
  for (int failures = 0;;) {
    const std::uintmax_t had = fs::file_size(file);
    HttpReply reply = send_once(
        request, [&](cpr::Session& session) { return download_from(session, file, had, on_write); });
    if (!is_transient(reply)) return reply;
    failures = fs::file_size(file) > had ? 1 : failures + 1;
    if (failures >= request.attempts) return reply;
    pause_before_retry(reply, failures);
  }
}

}  // namespace reelmark
