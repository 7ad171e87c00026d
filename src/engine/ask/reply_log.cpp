#include "engine/ask/reply_log.hpp"
#include "store/feature_cache.hpp"
#include "store/gc.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"

namespace reelmark {
namespace {

constexpr int replies_format = 2;

std::string checksum(const Json& key, const Json& reply) {
  return digest_of(to_text(Json::array({key, reply}))).hex().substr(0, 16);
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

}  // namespace reelmark
