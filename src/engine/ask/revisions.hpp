#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include "engine/ask/request.hpp"

// Several models may have been served under one name. Where the job gives no revision, these tell them apart.
namespace reelmark::engine {

using RepliesByKey = std::unordered_map<Digest, Reply>;
// A run's requests to one model, each once.
using RequestsByKey = std::map<Digest, const Request*>;

// The saved replies of one model to some requests.
struct Revision {
  std::string name;
  RepliesByKey replies;
  // The values seen in the replies' origins.
  std::set<std::string> addresses;
  std::set<std::string> weights;
  std::set<std::string> models;

  // Of several replies to one request, this prefers one with an answer, then more frames, then the first.
  void add(const Digest& key, const Request& request, Reply reply);
  // Why the replies cannot be from the model at `present`, or empty if they can.
  std::string conflict_with(const ReplyOrigin& present) const;
  // A few requests to send again. Those with frames come first, since they tell models apart best.
  RequestsByKey probes(const RequestsByKey& requests) const;
};

constexpr std::size_t max_probes = 8;

Names addresses_of(const Endpoint& endpoint);

// How many of the probes got another answer than the saved one. Failed probes do not count.
std::size_t changed_answers(const RequestsByKey& probes, const RepliesByKey& saved,
                            const RepliesByKey& fresh);

enum class ModelMatch : std::uint8_t { same, unsure, other };
// `first` and `second` are two fresh rounds of replies, which show how much the server varies by itself.
ModelMatch match_model(const RequestsByKey& probes, const RepliesByKey& saved, const RepliesByKey& first,
                       const RepliesByKey& second);

}  // namespace reelmark::engine
