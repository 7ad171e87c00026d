#include "engine/ask/revisions.hpp"
#include <fmt/format.h>

namespace reelmark::engine {
namespace {

std::string answer_or_text(const Request& request, const Reply& reply) {
  const std::string answer = request.reader(reply.text);
  return answer.empty() ? reply.text : answer;
}

}  // namespace

void Revision::add(const Digest& key, const Request& request, Reply reply) {
  addresses.insert(reply.origin.addresses.begin(), reply.origin.addresses.end());
  if (!reply.origin.weights.empty()) weights.insert(reply.origin.weights);
  if (!reply.origin.model.empty()) models.insert(reply.origin.model);
  const auto badness = [&](const Reply& each) {
    return std::pair(each.is_incomplete(request), each.halvings);
  };
  if (!replies.contains(key) || badness(reply) < badness(replies.at(key))) replies[key] = std::move(reply);
}

std::string Revision::conflict_with(const ReplyOrigin& present) const {
  const auto is_known = [&](const std::string& address) { return addresses.contains(address); };
  if (!addresses.empty() && std::ranges::none_of(present.addresses, is_known))
    return "they came from another address";
  for (const auto& [known, now] : {std::pair(&weights, present.weights), {&models, present.model}}) {
    if (!known->empty() && !now.empty() && !known->contains(now))
      return fmt::format("they came from {}, and the server now has {}", *known->begin(), now);
  }
  return "";
}

RequestsByKey Revision::probes(const RequestsByKey& requests) const {
  RequestsByKey chosen;
  for (const bool needs_frames : {true, false}) {
    for (const auto& [key, request] : requests) {
      const auto saved = replies.find(key);
      if (chosen.size() < max_probes && saved != replies.end() &&
          (saved->second.frames > 0 || !needs_frames) && !saved->second.is_incomplete(*request))
        chosen.emplace(key, request);
    }
  }
  return chosen;
}

Names addresses_of(const Endpoint& endpoint) {
  Names hashes;
  // An API key in the query string may change while the server stays the same.
  for (const std::string& url : endpoint.urls)
    hashes.push_back(digest_of(url.substr(0, url.find('?'))).hex().substr(0, 8));
  return hashes;
}

std::size_t changed_answers(const RequestsByKey& probes, const RepliesByKey& saved,
                            const RepliesByKey& fresh) {
  return std::ranges::count_if(probes, [&](const auto& probe) {
    const auto& [key, request] = probe;
    return !fresh.at(key).failed() &&
           answer_or_text(*request, fresh.at(key)) != answer_or_text(*request, saved.at(key));
  });
}

ModelMatch match_model(const RequestsByKey& probes, const RepliesByKey& saved, const RepliesByKey& first,
                       const RepliesByKey& second) {
  std::size_t asked = 0;
  std::size_t changed = 0;  // Answers that differ from the saved one in the same way in both rounds.
  bool samples = false;
  for (const auto& [key, request] : probes) {
    if (first.at(key).failed()) continue;
    ++asked;
    const Reply& again = second.at(key).failed() ? first.at(key) : second.at(key);
    const std::string answer = answer_or_text(*request, first.at(key));
    changed += answer == answer_or_text(*request, again) && answer != answer_or_text(*request, saved.at(key))
                   ? 1
                   : 0;
    // A reasoning model's thoughts, which may be hidden, vary even where its last word does not.
    samples |= first.at(key).text != again.text ||
               first.at(key).completion_tokens != again.completion_tokens ||
               (request->endpoint->reasoning && saved.at(key).origin.addresses.empty());
  }
  // A model that samples may repeat a rare answer by chance, and rounding may tip any close call.
  if (8 * changed <= (samples ? asked : 0)) return ModelMatch::same;
  return (samples ? 2 : 4) * changed >= asked ? ModelMatch::other : ModelMatch::unsure;
}

}  // namespace reelmark::engine
