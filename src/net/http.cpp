#include "reelmark/net/http.hpp"

#include <cpr/session.h>

#include <fstream>
#include <functional>
#include <thread>

#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/support/text.hpp"
#include "session.hpp"

namespace reelmark {
namespace {

using namespace std::chrono_literals;

HttpReply with_retries(const HttpRequest& request, const std::function<cpr::Response(cpr::Session&)>& send) {
  for (int attempt = 1;; ++attempt) {
    cpr::Session session;
    configure(session, request.url, request.token);
    session.SetLowSpeed({1, 120s});
    const cpr::Response response = send(session);
    HttpReply reply{.status = response.error ? 0 : response.status_code};
    reply.problem = response.error ? response.error.message : fmt::format("HTTP {}", reply.status);
    for (const auto& [name, value] : response.header) reply.headers[lower_case(name)] = value;
    const bool transient = reply.status == 0 || reply.status == 429 || reply.status >= 500;
    if (!transient || attempt >= request.attempts) return reply;
    std::this_thread::sleep_for(250ms * (1 << attempt));
  }
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpReply http_head(const HttpRequest& request) {
  return with_retries(request, [](cpr::Session& session) {
    session.SetRedirect(cpr::Redirect(false));
    session.SetAcceptEncoding({cpr::AcceptEncodingMethods::identity});  // Compression changes the ETag.
    return session.Head();
  });
}

HttpReply http_download(const HttpRequest& request, const fs::path& file) {
  AtomicFile atomic(file);
  HttpReply reply = with_retries(request, [&](cpr::Session& session) {
    std::ofstream stream(atomic.temporary(), std::ios::binary);
    cpr::Response response = session.Download(stream);
    stream.close();
    if (!stream) fail("cannot write {}: {}", file.string(), std::generic_category().message(errno));
    return response;
  });
  if (reply.status == 200) atomic.commit();
  return reply;
}

}  // namespace reelmark
