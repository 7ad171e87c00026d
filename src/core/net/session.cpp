#include "core/net/session.hpp"
#include "core/pattern.hpp"

namespace reelmark {
namespace {

bool is_loopback(const std::string& url) {
  static const Pattern form(
      R"((?i)^https?://(([\w\-]+\.)*localhost\.?|127(\.[0-9]+){1,3}|0\.0\.0\.0|\[::1?\])(:\d*)?([/?#]|\z))");
  return form.search(url).has_value();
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

}  // namespace reelmark
