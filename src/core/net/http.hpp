#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace cpr {
class Session;
}

namespace reelmark {

// Sets what all requests share: the user agent, the bearer token and the site's certificate authority.
void configure(cpr::Session& session, const std::string& url, const std::string& token);

struct HttpReply {
  long status = 0;                             // 0 if the server was not reached.
  std::string problem;                         // The cause, unless the request succeeded.
  std::map<std::string, std::string> headers;  // Names in lower case.

  std::string header(const std::string& name) const;
};

struct HttpRequest {
  std::string url;
  std::string token;  // Sent as a bearer token, and never to a host that we are redirected to.
  int attempts = 4;   // For lost connections, 429 and 5xx. Any progress resets the count.
};

// Does not follow redirects.
HttpReply http_head(const HttpRequest& request);

// Follows redirects, and continues from the bytes that `file`, which must exist, already has. The file is
// whole if the status is 200 or 206. `on_write` is told how far the file has been written.
HttpReply http_download(const HttpRequest& request, const std::filesystem::path& file,
                        const std::function<void(std::size_t bytes)>& on_write);

}  // namespace reelmark
