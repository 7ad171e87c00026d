#pragma once

#include <cpr/response.h>
#include "core/net/chat.hpp"

namespace reelmark {

struct Judged {
  Completion completion;
  std::optional<double> retry_after;  // In seconds.
  bool may_be_too_large = false;
  bool is_rate_limit = false;
  bool is_timeout = false;
  bool is_from_gateway = false;  // Of a timeout: a longer timeout_seconds would not help.
  Names refused;                 // Of the optional parameters.
};

// What a server's response means, to a request with these optional parameters. Throws InputError where no
// request could fare better.
Judged judge(const cpr::Response& response, const Endpoint& endpoint, const Json& optional);

// The weights that a server's list of models has for the endpoint's. Empty if it does not tell.
std::string weights_in_list(const std::string& list, const Endpoint& endpoint);

}  // namespace reelmark
