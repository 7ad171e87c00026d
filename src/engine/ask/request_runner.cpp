#include "engine/ask/request_runner.hpp"
#include <spdlog/spdlog.h>
#include <unordered_set>
#include "core/saved_work.hpp"
#include "dist/messages.hpp"
#include "engine/ask/dispatch.hpp"
#include "engine/ask/reply_cache.hpp"

namespace reelmark::engine {
namespace {

// The distinct requests that have no reply yet, by endpoint name so that all ranks take them in one order.
std::map<std::string, RequestsByKey> group_new_requests(std::span<const Request> requests,
                                                        const RepliesByKey& known) {
  std::map<std::string, RequestsByKey> groups;
  std::unordered_set<Digest> seen;
  for (const Request& request : requests) {
    const Digest key = request.key();
    if (!known.contains(key) && seen.insert(key).second)
      groups[request.endpoint->name].emplace(key, &request);
  }
  return groups;
}

const Endpoint& endpoint_of(const RequestsByKey& group) { return *group.begin()->second->endpoint; }

// A reply with no answer or with halved frames is asked for again, since another try or server may do better.
bool is_final(const RepliesByKey& saved, const Digest& key, const Request& request) {
  return saved.contains(key) && saved.at(key).halvings == 0 && !saved.at(key).is_incomplete(request);
}

// Only a saved reply has addresses, though one that was saved in format 1 does not.
bool is_saved(const Reply& reply) { return !reply.origin.addresses.empty(); }

}  // namespace

void RequestRunner::count(const char* key, std::int64_t more) {
  work_[key] = work_.value(key, std::int64_t{0}) + more;
}

// Two tables of a job may name one model.
ReplyCache& RequestRunner::reply_cache(const Endpoint& endpoint) {
  auto& found = reply_caches_[to_text(Json::array({endpoint.identity(), endpoint.pinned, endpoint.urls}))];
  if (!found) found = std::make_shared<ReplyCache>(cache_, endpoint);
  return *found;
}

std::string RequestRunner::revision_of(const Endpoint& endpoint) { return reply_cache(endpoint).revision(); }

std::vector<std::size_t> RequestRunner::unanswered(std::span<const Request> requests, const Group& group) {
  std::vector<std::size_t> indices;
  for (const auto& [name, wanted] : group_new_requests(requests, replies_)) {
    const RepliesByKey saved = reply_cache(endpoint_of(wanted)).peek(wanted, group);
    for (const auto& [key, request] : wanted) {
      if (!is_final(saved, key, *request)) indices.push_back(request - requests.data());
    }
  }
  std::ranges::sort(indices);
  return indices;
}

RepliesByKey RequestRunner::send(std::span<const Request* const> requests, const ReplyHooks& hooks,
                                 const Cluster& cluster) {
  RepliesByKey replies;
  if (requests.empty()) return replies;
  for (const DispatchResult& part : all_gather(cluster.world, dispatch(requests, hooks, cluster))) {
    count("videos_decoded", static_cast<std::int64_t>(part.videos_decoded));
    for (const auto& [index, reply] : part.replies) {
      replies[requests[index]->key()] = reply;
      if (is_saved(reply)) {
        count("requests_reused", 1);
        continue;
      }
      count(reply.failed() ? "requests_failed" : "requests_answered", 1);
      count("prompt_tokens", reply.prompt_tokens);
      count("completion_tokens", reply.completion_tokens);
    }
  }
  return replies;
}

void RequestRunner::ask(std::span<const Request> requests, const Cluster& cluster) {
  for (const char* key :
       {"requests_reused", "requests_answered", "requests_failed", "prompt_tokens", "completion_tokens"})
    count(key, 0);
  std::unordered_set<Digest> probed;
  const auto probe = [&](const RequestsByKey& probes) {
    spdlog::info("the model {} has no revision, so it is asked {} again", endpoint_of(probes).name,
                 counted(probes.size(), "saved request"));
    std::vector<const Request*> pending;
    for (const auto& [key, request] : probes) {
      pending.push_back(request);
      probed.insert(key);
    }
    const ReplyHooks uncached{.find = [](const Request&, std::size_t) { return nullptr; },
                              .save = [](const Request&, const Reply&) {},
                              .was_asked = [](const Request&) { return true; }};
    return send(pending, uncached, cluster);
  };
  RepliesByKey provisional;
  std::map<const Endpoint*, ReplyCache*> reply_caches;
  std::vector<const Request*> pending;
  for (const auto& [name, wanted] : group_new_requests(requests, replies_)) {
    ReplyCache& model = *(reply_caches[&endpoint_of(wanted)] = &reply_cache(endpoint_of(wanted)));
    RepliesByKey saved = model.load(wanted, cluster.world, probe);
    for (const auto& [key, request] : wanted) {
      if (is_final(saved, key, *request)) {
        replies_.insert(saved.extract(key));
        count("requests_reused", probed.contains(key) ? 0 : 1);
      } else {
        pending.push_back(request);
      }
    }
    provisional.merge(saved);
  }
  std::ranges::sort(pending);
  spdlog::info("asking: {}, of which {} to send", counted(requests.size(), "request"), pending.size());
  note_saved("replies", requests.size() - pending.size(), requests.size());

  const auto find = [&](const Request& request, std::size_t halvings) -> const Reply* {
    const auto saved = provisional.find(request.key());
    const bool fits = saved != provisional.end() && saved->second.halvings == halvings;
    return fits && !saved->second.is_incomplete(request) ? &saved->second : nullptr;
  };
  const auto save = [&](const Request& request, const Reply& reply) {
    reply_caches.at(request.endpoint)->save(request.key(), reply);
    add_saved("replies");
  };
  const auto was_asked = [&](const Request& request) { return provisional.contains(request.key()); };
  for (auto& [key, reply] : send(pending, {.find = find, .save = save, .was_asked = was_asked}, cluster)) {
    // If the retry failed, keep the saved reply, unless format 1 halved its frames, as after a timeout.
    const bool falls_back = reply.failed() && !reply.is_video_error && provisional.contains(key) &&
                            (is_saved(provisional.at(key)) || provisional.at(key).halvings == 0);
    replies_[key] = std::move(falls_back ? provisional.at(key) : reply);
  }
}

std::vector<Reply> RequestRunner::replies_to(std::span<const Request> requests) const {
  std::vector<Reply> replies;
  for (const Request& request : requests) replies.push_back(replies_.at(request.key()));
  return replies;
}

}  // namespace reelmark::engine
