#include "engine/ask/reply_cache.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <random>

#include "core/limits.hpp"
#include "core/net/chat.hpp"
#include "dist/messages.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_cache.hpp"
#include "store/gc.hpp"

namespace reelmark::engine {
namespace {

constexpr int replies_format = 2;
constexpr std::size_t max_probes = 8;

std::string checksum(const Json& key, const Json& reply) {
  return digest_of(to_text(Json::array({key, reply}))).hex().substr(0, 16);
}

void send_missing_probes(const RequestsByKey& probes, const ReplyCache::Probe& probe, RepliesByKey& replies) {
  RequestsByKey pending = probes;
  std::erase_if(pending, [&](const auto& entry) { return replies.contains(entry.first); });
  if (!pending.empty()) replies.merge(probe(pending));
}

std::string answer_or_text(const Request& request, const Reply& reply) {
  const std::string answer = request.reader(reply.text);
  return answer.empty() ? reply.text : answer;
}

Names addresses_of(const Endpoint& endpoint) {
  Names hashes;
  // An API key in the query string may change while the server stays the same.
  for (const std::string& url : endpoint.urls)
    hashes.push_back(digest_of(url.substr(0, url.find('?'))).hex().substr(0, 8));
  return hashes;
}

// How many of the probes got another answer than the saved one. Failed probes do not count.
std::size_t changed_answers(const RequestsByKey& probes, const RepliesByKey& saved,
                            const RepliesByKey& fresh) {
  return std::ranges::count_if(probes, [&](const auto& probe) {
    const auto& [key, request] = probe;
    return !fresh.at(key).failed() &&
           answer_or_text(*request, fresh.at(key)) != answer_or_text(*request, saved.at(key));
  });
}

enum class ModelMatch : std::uint8_t { same, unsure, other };

// `first` and `second` are two fresh rounds of replies, which show how much the server varies by itself.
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
    if (answer == answer_or_text(*request, again) && answer != answer_or_text(*request, saved.at(key)))
      ++changed;
    // A reasoning model's thoughts, which may be hidden, vary even where its last word does not.
    samples |= first.at(key).text != again.text ||
               first.at(key).completion_tokens != again.completion_tokens ||
               (request->endpoint->reasoning && saved.at(key).origin.addresses.empty());
  }
  // A model that samples may repeat a rare answer by chance, and rounding may tip any close call.
  if (8 * changed <= (samples ? asked : 0)) return ModelMatch::same;
  return (samples ? 2 : 4) * changed >= asked ? ModelMatch::other : ModelMatch::unsure;
}

}  // namespace

ReplyLog::ReplyLog(const fs::path& cache, const Endpoint& endpoint)
    : recipe_(endpoint.identity()), folder_(recipe_folder(cache, recipe_, "replies")) {}

void ReplyLog::read(const std::function<void(const std::string& key, const Json& reply)>& take) const {
  mark_used(folder_);
  for (const fs::path& file : files_in(folder_, ".jsonl")) {
    std::ifstream lines(file);
    for (std::string text; std::getline(lines, text);) {
      Json line = Json::parse(text, nullptr, false);
      if (!line.is_object() || line["checksum"] != checksum(Json(line["key"]), line.value("reply", Json())))
        continue;
      require_format(file, line.value("format", 0), replies_format);
      take(line.at("key"), line.at("reply"));
    }
  }
}

void ReplyLog::add(const Digest& key, const Reply& reply) {
  const Json line = {{"format", replies_format},
                     {"key", key.hex()},
                     {"reply", reply},
                     {"checksum", checksum(key.hex(), reply)}};
  const std::scoped_lock lock(mutex_);
  if (!file_.is_open()) {
    write_atomically(folder_ / "recipe.json", to_text(recipe_, 2) + '\n');
    file_.open(folder_ / (unique_name() + ".jsonl"));
  }
  if (!(file_ << to_text(line) + '\n' << std::flush))
    fail("cannot save a reply in {}: {}", folder_.string(), std::generic_category().message(errno));
}

ReplyCache::ReplyCache(const fs::path& cache, const Endpoint& endpoint)
    : endpoint_(endpoint),
      log_(cache, endpoint),
      origin_{.revision = endpoint.pinned, .addresses = addresses_of(endpoint)} {}

// The saved revisions, those with the most replies first. One that the job names has a folder of its own.
std::vector<Revision> ReplyCache::candidates(const RequestsByKey& requests, const Group& group) const {
  const auto read_log = [&] {
    std::unordered_map<std::string, Digest> keys;
    for (const auto& [key, request] : requests) keys.emplace(key.hex(), key);
    std::vector<std::pair<Digest, Reply>> found;
    log_.read([&](const std::string& key, const Json& reply) {
      if (keys.contains(key)) found.emplace_back(keys.at(key), reply.get<Reply>());
    });
    return found;
  };
  std::map<std::string, Revision> by_name;
  for (auto& [key, reply] : from_root(group, read_log)) {
    open_unfinished_thoughts(*requests.at(key), reply);
    const std::string name = reply.origin.revision.empty() ? derived_revision(0) : reply.origin.revision;
    if (endpoint_.pinned.empty() || endpoint_.pinned == name)
      by_name.try_emplace(name, Revision{.name = name})
          .first->second.add(key, *requests.at(key), std::move(reply));
  }
  std::vector<Revision> all;
  for (auto& [name, revision] : by_name) all.push_back(std::move(revision));
  std::ranges::stable_sort(all, std::greater{}, [](const Revision& each) { return each.replies.size(); });
  return all;
}

RepliesByKey ReplyCache::peek(const RequestsByKey& requests, const Group& group) const {
  RepliesByKey replies;
  for (Revision& saved : candidates(requests, group)) {
    if (has_stated_revision() || saved.conflict_with(origin_).empty()) replies.merge(saved.replies);
  }
  return replies;
}

// Why the saved replies are another model's, or empty. `rounds` caches the two rounds of replies to probes.
std::string ReplyCache::conflict_with(const Revision& saved, const RequestsByKey& probes, const Probe& probe,
                                      std::array<RepliesByKey, 2>& rounds) const {
  if (std::string conflict = saved.conflict_with(origin_); !conflict.empty()) return conflict;
  const auto stop = [&](const std::string& cause) {
    fail<InputError>(
        "the model {} has no revision, and it cannot be told whether the replies that are saved under its "
        "name are its own: {}. Set models.{}.revision to \"{}\" if they are, and to a new name if not",
        endpoint_.name, cause, endpoint_.name, saved.name);
  };
  send_missing_probes(probes, probe, rounds[0]);
  std::size_t failed = 0;
  for (const auto& [key, request] : probes) {
    const Reply& reply = rounds[0].at(key);
    if (reply.failed() && 2 * ++failed > probes.size())
      stop("asking some again failed with " + reply.failure);
    ReplyOrigin present = origin_;
    present.model = reply.origin.model;
    if (std::string conflict = saved.conflict_with(present); !conflict.empty()) return conflict;
  }
  const std::size_t changed = changed_answers(probes, saved.replies, rounds[0]);
  if (changed == 0) return "";
  send_missing_probes(probes, probe, rounds[1]);
  const ModelMatch match = match_model(probes, saved.replies, rounds[0], rounds[1]);
  const std::string finding =
      fmt::format("it now answers {} of {} differently", changed, probes.size() - failed);
  if (match == ModelMatch::unsure) stop(finding);
  return match == ModelMatch::same ? "" : finding;
}

RepliesByKey ReplyCache::load(const RequestsByKey& requests, const Group& group, const Probe& probe) {
  if (has_stated_revision()) return peek(requests, group);
  if (!std::exchange(has_listed_, true))
    origin_.weights = from_root(group, [&] { return listed_weights(endpoint_); });
  Revision own;
  std::array<RepliesByKey, 2> rounds;
  std::string refusal;
  for (const Revision& saved : candidates(requests, group)) {
    RequestsByKey missing = requests;
    std::erase_if(missing, [&](const auto& entry) { return own.replies.contains(entry.first); });
    const RequestsByKey probes = saved.probes(missing);
    if (probes.empty()) continue;
    const std::string conflict =
        confirmations_[saved.name] >= max_probes ? "" : conflict_with(saved, probes, probe, rounds);
    if (!conflict.empty()) {
      if (origin_.revision == saved.name) origin_.revision.clear();
      if (refusal.empty())
        refusal =
            fmt::format("the saved replies of the revision \"{}\" are not used, as {}", saved.name, conflict);
      continue;
    }
    confirmations_[saved.name] += probes.size();
    if (origin_.revision.empty()) origin_.revision = saved.name;
    for (const auto& [key, reply] : saved.replies) {
      // Copy them to the current revision, so that later runs find them all in one.
      if (group.is_root() && saved.name != origin_.revision && missing.contains(key)) save(key, reply);
      own.add(key, *requests.at(key), reply);
    }
  }
  if (own.replies.empty() && !refusal.empty()) spdlog::warn("the model {}: {}", endpoint_.name, refusal);
  if (origin_.revision.empty()) origin_.revision = broadcast(group, derived_revision(std::random_device()()));
  for (const auto& [key, reply] : rounds[0]) {
    if (reply.failed()) continue;
    if (group.is_root()) save(key, reply);
    own.add(key, *requests.at(key), reply);
  }
  return std::move(own.replies);
}

void ReplyCache::save(const Digest& key, Reply reply) {
  const std::string model = std::exchange(reply.origin, origin_).model;
  reply.origin.model = model;
  log_.add(key, reply);
}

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

}  // namespace reelmark::engine
