#include "reelmark/net/hub.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "reelmark/net/http.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/support/json.hpp"
#include "reelmark/support/text.hpp"

namespace reelmark {
namespace {

// Ids, revisions, ETags and file names all become parts of a path in the cache.
bool is_plain_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, allowed);
}

class Repository {
 public:
  Repository(const std::string& id, HubSettings hub) : hub_(std::move(hub)), id_(id) {
    const std::size_t at = id.find('@');
    name_ = id.substr(0, at);
    const std::string revision = at == std::string::npos ? "main" : id.substr(at + 1);
    const std::string flat = boost::replace_first_copy(name_, "/", "--");
    if (!is_plain_name(flat) || !is_plain_name(revision))
      reject("expected owner/name or owner/name@revision");
    folder_ = hub_.cache / ("models--" + flat);
    commit_ = resolve(revision);
  }

  fs::path snapshot() const { return folder_ / "snapshots" / commit_; }

  // False if the repository has no such file.
  bool fetch(const std::string& file) const {
    if (!is_plain_name(file)) reject(fmt::format("'{}' is not a plain file name", file));
    if (fs::exists(snapshot() / file)) return true;
    if (hub_.offline) return false;
    const HttpReply reply = locate(commit_, file);
    if (reply.status == 404) return false;
    std::string tag = reply.header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
    if (tag.starts_with("W/")) tag.erase(0, 2);
    std::erase(tag, '"');
    if (!found(reply) || !is_plain_name(tag))
      reject(fmt::format("cannot fetch {} ({})", file, reply.problem));

    const fs::path blob = folder_ / "blobs" / tag;
    if (!fs::exists(blob)) {
      spdlog::info("hf:{}: downloading {}", id_, file);
      const HttpReply download = http_download({.url = url(commit_, file), .token = hub_.token}, blob);
      if (download.status != 200) fail("hf:{}: cannot download {} ({})", id_, file, download.problem);
    }
    const AtomicFile link(snapshot() / file);
    fs::create_symlink(fs::path("../../blobs") / tag, link.temporary());
    fs::rename(link.temporary(), snapshot() / file);
    return true;
  }

  void require(const std::string& file) const {
    if (fetch(file)) return;
    reject(hub_.offline ? fmt::format("{} is not in {}, and the hub is offline", file, hub_.cache.string())
                        : fmt::format("the repository has no {}", file));
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const { fail<InputError>("hf:{}: {}", id_, cause); }

  static bool found(const HttpReply& reply) { return reply.status >= 200 && reply.status < 400; }

  std::string url(const std::string& revision, const std::string& file) const {
    return fmt::format("{}/{}/resolve/{}/{}", hub_.endpoint, name_, revision, file);
  }

  // The hub's own reply has the commit and the ETag; the file server that it redirects to has not.
  HttpReply locate(const std::string& revision, const std::string& file, int attempts = 4) const {
    HttpReply reply = http_head({.url = url(revision, file), .token = hub_.token, .attempts = attempts});
    for (int hops = 0; hops < 5 && reply.header("location").starts_with('/'); ++hops) {
      reply = http_head({.url = hub_.endpoint + reply.header("location"), .token = hub_.token});
    }
    return reply;
  }

  std::string resolve(const std::string& revision) {
    if (revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == std::string::npos) {
      return revision;
    }
    const fs::path reference = folder_ / "refs" / revision;
    std::string known = fs::exists(reference) ? trimmed(read_text(reference)) : "";
    if (hub_.offline) {
      if (known.empty()) reject(fmt::format("not in {}, and HF_HUB_OFFLINE is set", hub_.cache.string()));
      return known;
    }
    const HttpReply reply = locate(revision, "config.json", known.empty() ? 4 : 1);
    std::string commit = reply.header("x-repo-commit");
    if (found(reply) && is_plain_name(commit)) {
      if (commit != known) write_atomically(reference, commit);
      return commit;
    }
    if (known.empty()) {
      const bool refused = reply.status >= 400 && reply.status < 500;
      reject(fmt::format("{} ({})",
                         refused ? "no such model, or it needs a token in HF_TOKEN" : "cannot reach the hub",
                         reply.problem));
    }
    spdlog::warn("hf:{}: using the cached copy, as the hub cannot be asked ({})", id_, reply.problem);
    hub_.offline = true;
    return known;
  }

  HubSettings hub_;
  std::string id_;
  std::string name_;
  fs::path folder_;
  std::string commit_;
};

}  // namespace

HubSettings HubSettings::from_environment() {
  const std::string caches =
      environment("XDG_CACHE_HOME").value_or(environment("HOME").value_or(".") + "/.cache");
  const std::string home = environment("HF_HOME").value_or(caches + "/huggingface");
  const std::string token_file = environment("HF_TOKEN_PATH").value_or(home + "/token");
  const std::string offline = lower_case(environment("HF_HUB_OFFLINE").value_or(""));
  HubSettings hub{
      .endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co"),
      .cache =
          environment("HF_HUB_CACHE").value_or(environment("HUGGINGFACE_HUB_CACHE").value_or(home + "/hub")),
      .token = trimmed(environment("HF_TOKEN").value_or("")),
      .offline = offline == "1" || offline == "true" || offline == "yes" || offline == "on"};
  if (hub.token.empty() && fs::exists(token_file)) hub.token = trimmed(read_text(token_file));
  while (hub.endpoint.ends_with('/')) hub.endpoint.pop_back();
  return hub;
}

fs::path fetch_hub_model(const std::string& id, const HubSettings& hub) {
  const std::string index = "model.safetensors.index.json";
  const Repository repository(id, hub);
  repository.require("config.json");
  if (!repository.fetch("video_preprocessor_config.json")) repository.fetch("preprocessor_config.json");
  if (!repository.fetch("model.safetensors") && repository.fetch(index)) {
    std::set<std::string> parts;
    for (const Json& part :
         read_json_object(repository.snapshot() / index).value("weight_map", Json::object())) {
      parts.insert(to_plain_text(part));
    }
    for (const std::string& part : parts) repository.require(part);
  } else {
    repository.require("model.safetensors");
  }
  return repository.snapshot();
}

}  // namespace reelmark
