#pragma once

#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"

// Keeps keys out of logs, caches and results, wherever in a model's table they were written.
namespace reelmark {

// The values in an address's query, in each spelling that a server may echo.
Names secrets_in_address(const std::string& address);
// The strings that look like an API key, or whose name suggests one.
Names secrets_in_body(const Json& body);
// The keys that a command line gives to a model's table or to an environment variable.
Names secrets_in_arguments(const Names& arguments);

// Replaces each secret, and each value in a URL's query, with "[key]".
std::string redacted(std::string text, const Names& secrets);
// The job without its API keys, so that it can be saved with the results.
Json redacted_job(Json job);

}  // namespace reelmark
