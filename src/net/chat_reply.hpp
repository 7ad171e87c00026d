#pragma once

#include <cpr/response.h>
#include "reelmark/net/chat.hpp"

namespace reelmark {

struct Judged {
  Completion completion;
  std::optional<double> retry_after;  // In seconds.
  bool may_be_too_large = false;
};

// What a server's response means. Throws InputError where no request could fare better.
Judged judge(const cpr::Response& response, const Endpoint& endpoint);

}  // namespace reelmark
