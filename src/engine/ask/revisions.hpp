#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include "engine/ask/request.hpp"

// Several models may have been served under one name. Where the job gives no revision, these tell them apart.
namespace reelmark {

using RepliesByKey = std::unordered_map<Digest, Reply>;
// A run's requests to one model, each once.
using RequestsByKey = std::map<Digest, const Request*>;

// The saved replies of one model to some requests.
struct Revision {
  std::string name;
  RepliesByKey replies;
  // All that their origins tell.
  std::set<std::string> addresses;
  std::set<std::string> weights;
  std::set<std::string> models;

  // Of several replies to a request, the first counts that has an answer to the most frames.
  void add(const Digest& key, const Request& request, Reply reply);
  // Why they cannot be those of the model at `present`, if so.
  std::string conflict_with(const Origin& present) const;
  // A few requests to ask again: those with frames first, since they tell the most.
  RequestsByKey probes(const RequestsByKey& requests) const;
};

constexpr std::size_t max_probes = 8;

Names addresses_of(const Endpoint& endpoint);

// These two compare the replies to the probes, less those that have failed.
std::size_t changed_answers(const RequestsByKey& probes, const RepliesByKey& saved,
                            const RepliesByKey& fresh);

enum class Likeness : std::uint8_t { same, unsure, other };
// `first` and `second` are both fresh, so they show how far the server differs from itself.
Likeness likeness_of(const RequestsByKey& probes, const RepliesByKey& saved, const RepliesByKey& first,
                     const RepliesByKey& second);

}  // namespace reelmark
