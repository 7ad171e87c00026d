#pragma once

#include "core/json.hpp"
#include "core/text.hpp"

// Keeps keys out of logs, caches and results, wherever in a model's table they were written.
namespace reelmark {

// The values in an address's query, in each spelling that a server may echo.
Names secrets_in_address(const std::string& address);
// The strings whose name or look is a key's.
Names secrets_in_body(const Json& body);

// With "[key]" for each of them, and for the values in any address's query.
std::string redacted(std::string text, const Names& secrets);
// A job as it may be recorded.
Json redacted_job(Json job);

}  // namespace reelmark
