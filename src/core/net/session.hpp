#pragma once

#include <cpr/session.h>
#include <string>

namespace reelmark {

// Sets what all requests share: the user agent, the bearer token and the site's certificate authority.
void configure(cpr::Session& session, const std::string& url, const std::string& token);

}  // namespace reelmark
