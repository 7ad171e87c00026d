#pragma once

#include <cpr/response.h>
#include "core/net/chat.hpp"

namespace reelmark {

struct ChatResponse {
  Completion completion;
  std::optional<double> retry_after;  // In seconds.
  bool was_reached = true;
  bool may_be_too_large = false;
  bool is_rate_limit = false;
  bool is_timeout = false;
  bool is_from_gateway = false;  // A gateway timed out, so a longer timeout_seconds would not help.
  Names refused;                 // The optional parameters that the server rejected.
};

// Classifies the response to a request that had these optional parameters. Throws InputError if every request
// would fail in the same way, as with a wrong API key.
ChatResponse classify_response(const cpr::Response& response, const Endpoint& endpoint, const Json& optional);

// The weights that a reply from /models gives for the endpoint's model. Empty if it names none.
std::string weights_in_list(const std::string& list, const Endpoint& endpoint);

}  // namespace reelmark
