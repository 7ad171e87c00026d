#include "engine/ask/revisions.hpp"
#include <fmt/format.h>

namespace reelmark {
namespace {

// The text stands in where no answer can be read.
std::string gist_of(const Request& request, const Reply& reply) {
  const std::string answer = request.reader(reply.text);
  return answer.empty() ? reply.text : answer;
}

}  // namespace

void Revision::add(const Digest& key, const Request& request, Reply reply) {
  addresses.insert(reply.origin.addresses.begin(), reply.origin.addresses.end());
  if (!reply.origin.weights.empty()) weights.insert(reply.origin.weights);
  if (!reply.origin.model.empty()) models.insert(reply.origin.model);
  const auto lack = [&](const Reply& each) { return std::pair(each.is_void(request), each.halvings); };
  if (!replies.contains(key) || lack(reply) < lack(replies.at(key))) replies[key] = std::move(reply);
}

std::string Revision::conflict_with(const Origin& present) const {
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
          (saved->second.frames > 0 || !needs_frames) && !saved->second.is_void(*request))
        chosen.emplace(key, request);
    }
  }
  return chosen;
}

Names addresses_of(const Endpoint& endpoint) {
  Names hashes;
  // A query's key may change.
  for (const std::string& url : endpoint.urls)
    hashes.push_back(digest_of(url.substr(0, url.find('?'))).hex().substr(0, 8));
  return hashes;
}

std::size_t changed_answers(const RequestsByKey& probes, const RepliesByKey& saved,
                            const RepliesByKey& fresh) {
  return std::ranges::count_if(probes, [&](const auto& probe) {
    const auto& [key, request] = probe;
    return !fresh.at(key).failed() && gist_of(*request, fresh.at(key)) != gist_of(*request, saved.at(key));
  });
}

Likeness likeness_of(const RequestsByKey& probes, const RepliesByKey& saved, const RepliesByKey& first,
                     const RepliesByKey& second) {
  std::size_t asked = 0;
  std::size_t changed = 0;  // In the same way both times.
  bool samples = false;
  for (const auto& [key, request] : probes) {
    if (first.at(key).failed()) continue;
    ++asked;
    const Reply& again = second.at(key).failed() ? first.at(key) : second.at(key);
    const std::string gist = gist_of(*request, first.at(key));
    changed += gist == gist_of(*request, again) && gist != gist_of(*request, saved.at(key)) ? 1 : 0;
    // A reasoning model's thoughts, which may be hidden, vary even where its last word does not.
    samples |= first.at(key).text != again.text ||
               first.at(key).completion_tokens != again.completion_tokens ||
               (request->endpoint->reasoning && saved.at(key).origin.addresses.empty());
  }
  // A model that samples may repeat an unusual answer by chance, and rounding may tip any model's close call.
  if (8 * changed <= (samples ? asked : 0)) return Likeness::same;
  return (samples ? 2 : 4) * changed >= asked ? Likeness::other : Likeness::unsure;
}

}  // namespace reelmark
