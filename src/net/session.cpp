#include "session.hpp"
#include "reelmark/support/text.hpp"

namespace reelmark {

void configure(cpr::Session& session, const std::string& url, const std::string& token) {
  session.SetUrl(url);
  session.SetUserAgent("reelmark");
  session.SetConnectTimeout(cpr::ConnectTimeout(std::chrono::seconds(10)));
  if (!token.empty()) session.SetBearer(cpr::Bearer(token));
  // Sites that inspect TLS name their authority in these, as the hub's own client expects.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (auto bundle = environment(variable)) session.SetSslOptions(cpr::Ssl(cpr::ssl::CaInfo{*bundle}));
  }
}

}  // namespace reelmark
