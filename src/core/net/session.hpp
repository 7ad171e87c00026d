#pragma once

#include <cpr/session.h>
#include <string>

namespace reelmark {

// What every request of ours has: our name, the token as a bearer's, and the site's certificate authority.
void configure(cpr::Session& session, const std::string& url, const std::string& token);

}  // namespace reelmark
