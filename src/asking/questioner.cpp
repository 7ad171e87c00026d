#include "reelmark/asking/questioner.hpp"
#include <spdlog/spdlog.h>
#include <set>
#include "dispatch.hpp"
#include "reply_log.hpp"

namespace reelmark {

void Questioner::count(const char* key, std::int64_t more) {
  work_[key] = work_.value(key, std::int64_t{0}) + more;
}

std::vector<std::size_t> Questioner::unanswered(std::span<const Request> requests, const Group& group) {
  std::unordered_map<std::string, std::pair<Digest, std::size_t>> wanted;  // By the key in hex.
  std::set<const Endpoint*> endpoints;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Digest key = requests[i].key();
    if (!replies_.contains(key) && wanted.try_emplace(key.hex(), key, i).second)
      endpoints.insert(requests[i].endpoint);
  }
  Json saved = Json::array();
  for (const Endpoint* endpoint : group.is_root() ? endpoints : std::set<const Endpoint*>()) {
    ReplyLog(cache_, *endpoint).read([&](const std::string& key, const Json& reply) {
      if (wanted.contains(key)) saved.push_back({key, reply});
    });
  }
  const std::size_t before = replies_.size();
  for (const Json& entry : Json::parse(group.broadcast(to_text(saved))))
    replies_.emplace(wanted.at(entry[0]).first, entry[1]);
  count("requests_reused", static_cast<std::int64_t>(replies_.size() - before));
  std::vector<std::size_t> places;
  for (const auto& [hex, request] : wanted) {
    if (!replies_.contains(request.first)) places.push_back(request.second);
  }
  std::ranges::sort(places);
  return places;
}

void Questioner::ask(std::span<const Request> requests, const Cluster& cluster) {
  std::vector<const Request*> due;
  for (const std::size_t place : unanswered(requests, cluster.world)) due.push_back(&requests[place]);
  spdlog::info("asking: {}, of which {} to send", counted(requests.size(), "request"), due.size());
  for (const char* key : {"requests_answered", "requests_failed", "prompt_tokens", "completion_tokens"})
    count(key, 0);
  if (due.empty()) return;
  const Dispatched own = dispatch(due, cache_, cluster);
  for (const std::string& text :
       cluster.world.all_gather(to_text(Json::array({own.videos_decoded, own.replies})))) {
    const Json part = Json::parse(text);
    count("videos_decoded", part[0]);
    for (const Json& entry : part[1]) {
      const Reply& reply = replies_[due[entry[0]]->key()] = entry[1];
      count(reply.failed() ? "requests_failed" : "requests_answered", 1);
      count("prompt_tokens", reply.prompt_tokens);
      count("completion_tokens", reply.completion_tokens);
    }
  }
}

std::vector<Reply> Questioner::replies_to(std::span<const Request> requests) const {
  std::vector<Reply> replies;
  for (const Request& request : requests) replies.push_back(replies_.at(request.key()));
  return replies;
}

}  // namespace reelmark
