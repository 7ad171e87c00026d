#include "core/net/hub.hpp"

#include <openssl/sha.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <set>
#include <thread>

#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "core/saved_work.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark {
namespace {

// Variables that are set in quotes, in a Dockerfile or in a .env file keep their tilde.
std::optional<std::string> path_variable(const std::string& name) {
  std::optional<std::string> path = environment(name);
  if (path && (*path + '/').starts_with("~/")) path->replace(0, 1, environment("HOME").value_or("."));
  return path;
}

bool is_switched_on(const std::string& name) {
  const std::string value = lower_case(environment(name).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string saved_token(const std::string& home) {
  if (const std::optional<std::string> token = environment("HF_TOKEN")) return trimmed(*token);
  const std::string file = path_variable("HF_TOKEN_PATH").value_or(home + "/token");
  return fs::exists(file) ? trimmed(read_text(file)) : "";
}

// Ids, revisions, ETags and file names all become parts of a path in the cache.
bool is_plain_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, allowed);
}

// Such as main, v1.0 or refs/pr/1.
bool is_revision(const fs::path& revision) {
  return !revision.empty() &&
         std::ranges::all_of(revision, [](const fs::path& part) { return is_plain_name(part.native()); });
}

bool is_hex_of_length(std::string_view text, std::size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_found(const HttpReply& reply) { return reply.status >= 200 && reply.status < 400; }

std::string etag_of(const HttpReply& head) {
  std::string tag = head.header(head.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

// A redirect's own length is not the file's.
std::optional<std::size_t> stated_size(const HttpReply& head) {
  const bool is_direct = head.status == 200 && !head.headers.contains("x-linked-size");
  return parse_number<std::size_t>(head.header(is_direct ? "content-length" : "x-linked-size"));
}

// How `file` differs from the size and hash that the hub states, if it does. The ETag of a large file is its
// SHA-256.
std::optional<std::string> mismatch_with(const HttpReply& head, const fs::path& file) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  if (const std::size_t size = stated_size(head).value_or(bytes.size()); size != bytes.size())
    return fmt::format("it has {} bytes in place of {}", bytes.size(), size);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (!is_hex_of_length(etag_of(head), 2 * digest.size())) return std::nullopt;
  const Progress progress("verifying the download");
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  if (fmt::format("{:02x}", fmt::join(digest, "")) == etag_of(head)) return std::nullopt;
  return "its SHA-256 is not the one that the hub gives";
}

fs::path touched(const fs::path& file) {
  fs::create_directories(file.parent_path());
  if (!std::ofstream(file, std::ios::app))
    fail<InputError>("cannot write {}: {}", file.string(), std::generic_category().message(errno));
  return file;
}

// A file system may have no locks, and then two downloads write the same bytes.
void wait_for_lock(const InputFile& lock, const std::string& file) {
  const Progress progress("waiting for another job's download of " + file);
  while (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    stop_if_requested();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const std::string caches =
      path_variable("XDG_CACHE_HOME").value_or(environment("HOME").value_or(".") + "/.cache");
  const std::string home = path_variable("HF_HOME").value_or(caches + "/huggingface");
  HubSettings hub{.endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co"),
                  .cache = path_variable("HF_HUB_CACHE")
                               .value_or(path_variable("HUGGINGFACE_HUB_CACHE").value_or(home + "/hub")),
                  .token = is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") ? "" : saved_token(home),
                  .offline = is_switched_on("HF_HUB_OFFLINE")};
  while (hub.endpoint.ends_with('/')) hub.endpoint.pop_back();
  return hub;
}

HubRepository::HubRepository(std::string id, HubSettings hub) : hub_(std::move(hub)), id_(std::move(id)) {
  hide_in_log({hub_.token});
  const std::size_t at = id_.find('@');
  name_ = id_.substr(0, at);
  const std::string revision = at == std::string::npos ? "main" : id_.substr(at + 1);
  const std::string flat = boost::replace_first_copy(name_, "/", "--");
  if (!is_plain_name(flat) || !is_revision(revision)) reject("expected owner/name or owner/name@revision");
  root_ = hub_.cache / ("models--" + flat);
  commit_ = resolve(revision);
}

fs::path HubRepository::fetch_config() {
  require("config.json");
  return folder() / "config.json";
}

bool HubRepository::fetch_preprocessor() {
  // transformers 5 nests the video and image configurations in processor_config.json. Earlier versions keep
  // the mean and std only in the separate files.
  const Presence nested = fetch("processor_config.json");
  const Presence of_videos = fetch("video_preprocessor_config.json");
  const Presence of_images = fetch("preprocessor_config.json");
  if (of_videos == Presence::present || of_images == Presence::present) return true;
  return nested != Presence::unknown && of_videos == Presence::absent && of_images == Presence::absent;
}

void HubRepository::fetch_weights() {
  for (const std::string weights : {"model.safetensors", "pytorch_model.bin"}) {
    if (fetch(weights) == Presence::present) return;
    const std::string index = weights + ".index.json";
    if (fetch(index) != Presence::present) continue;
    std::set<std::string> parts;
    for (const Json& part : read_json_object(folder() / index).value("weight_map", Json::object()))
      parts.insert(to_plain_text(part));
    for (const std::string& part : parts) require(part);
    return;
  }
  reject(hub_.offline ? fmt::format("its weights are not in {}, and the hub is offline", hub_.cache.string())
                      : "the repository has no model.safetensors or pytorch_model.bin");
}

HubRepository::Presence HubRepository::fetch(const std::string& file) {
  if (!is_plain_name(file)) reject(fmt::format("'{}' is not a plain file name", file));
  if (fs::exists(folder() / file)) return Presence::present;
  const fs::path absence = root_ / ".no_exist" / commit_ / file;
  if (fs::exists(absence)) return Presence::absent;
  if (hub_.offline) return Presence::unknown;

  const HttpReply head = locate(commit_, file);
  // With a pinned commit this is the first request to the hub, and the cache may be enough without it.
  if (head.status == 0 || head.status >= 500) {
    spdlog::warn("hf:{}: going on offline: {}", id_, cause_of(head));
    hub_.offline = true;
    return Presence::unknown;
  }
  const std::string code = head.header("x-error-code");
  if (head.status == 404 && (code.empty() || code == "EntryNotFound")) {
    std::error_code read_only;  // A shared, read-only cache works without this marker.
    fs::create_directories(absence.parent_path(), read_only);
    std::ofstream(absence).close();
    return Presence::absent;
  }
  const std::string tag = etag_of(head);
  if (!is_found(head) || !is_plain_name(tag))
    reject(fmt::format("cannot fetch {}: {}", file, cause_of(head)));
  download(file, head, root_ / "blobs" / tag);
  const AtomicFile link(folder() / file);
  fs::create_symlink(fs::path("../../blobs") / tag, link.temporary());
  fs::rename(link.temporary(), folder() / file);
  return Presence::present;
}

void HubRepository::require(const std::string& file) {
  const Presence presence = fetch(file);
  if (presence == Presence::absent) reject(fmt::format("the repository has no {}", file));
  if (presence == Presence::unknown)
    reject(fmt::format("{} is not in {}, and the hub is offline", file, hub_.cache.string()));
}

void HubRepository::download(const std::string& file, const HttpReply& head, const fs::path& blob) const {
  // The hub's client takes the same lock, so the tasks of a job array download once.
  const InputFile lock(touched(hub_.cache / ".locks" / root_.filename() / (blob.filename() += ".lock")));
  wait_for_lock(lock, file);
  if (fs::exists(blob) && !mismatch_with(head, blob)) return;

  const fs::path partial = fs::path(blob) += ".partial";
  for (int tries = 1;; ++tries) {
    const std::uintmax_t had = fs::file_size(touched(partial));
    spdlog::info("hf:{}: downloading {}{}", id_, file, had > 0 ? fmt::format(", from byte {}", had) : "");
    const HttpReply reply = transfer(file, stated_size(head).value_or(0), partial);
    const bool had_it_all = reply.status == 416;
    if (reply.status != 200 && reply.status != 206 && !had_it_all)
      fail("hf:{}: cannot download {}: {}; the same command resumes it", id_, file, cause_of(reply));
    const std::optional<std::string> mismatch = mismatch_with(head, partial);
    if (!mismatch) break;
    fs::remove(partial);
    if (tries == 2) fail("hf:{}: {} has arrived damaged twice: {}", id_, file, *mismatch);
  }
  if (::fsync(InputFile(partial).descriptor()) != 0)
    fail("cannot write {}: {}", blob.string(), std::generic_category().message(errno));
  fs::rename(partial, blob);
}

HttpReply HubRepository::transfer(const std::string& file, std::size_t size, const fs::path& partial) const {
  constexpr std::size_t worth_mentioning = 1'000'000;
  Progress progress("downloading " + file, "bytes", size, fs::file_size(partial));
  const std::string name = fmt::format("{} of hf:{}", file, id_);
  const auto on_write = [&](std::size_t bytes) {
    progress.update(bytes);
    if (size >= worth_mentioning) note_saved(name, bytes, size, "bytes");
  };
  on_write(fs::file_size(partial));
  return http_download({.url = url(commit_, file), .token = hub_.token}, partial, on_write);
}

std::string HubRepository::url(const std::string& revision, const std::string& file) const {
  return fmt::format("{}/{}/resolve/{}/{}", hub_.endpoint, name_,
                     boost::replace_all_copy(revision, "/", "%2F"), file);
}

// Only the hub's own reply has the commit and the ETag, so redirects to a file server are not followed.
HttpReply HubRepository::locate(const std::string& revision, const std::string& file, int attempts) const {
  const Progress progress("asking the hub for " + file);
  HttpReply reply = http_head({.url = url(revision, file), .token = hub_.token, .attempts = attempts});
  for (int hops = 0; hops < 5 && reply.header("location").starts_with('/'); ++hops) {
    reply = http_head({.url = hub_.endpoint + reply.header("location"), .token = hub_.token});
  }
  return reply;
}

std::string HubRepository::resolve(const std::string& revision) {
  if (is_hex_of_length(revision, 40)) return revision;
  const fs::path reference = root_ / "refs" / revision;
  std::string known = fs::is_regular_file(reference) ? trimmed(read_text(reference)) : "";
  if (hub_.offline) {
    if (known.empty()) reject(fmt::format("not in {}, and HF_HUB_OFFLINE is set", hub_.cache.string()));
    return known;
  }
  HttpReply reply = locate(revision, "config.json", known.empty() ? 4 : 1);
  // A rate-limited hub is still up, and may have a newer commit than the cache, so wait for it.
  if (reply.status == 429 && !known.empty()) reply = locate(revision, "config.json");
  std::string commit = reply.header("x-repo-commit");
  if (is_found(reply) && is_plain_name(commit)) {
    if (commit != known) write_atomically(reference, commit);
    return commit;
  }
  if (known.empty()) reject(cause_of(reply));
  spdlog::warn("hf:{}: using the cached copy: {}", id_, cause_of(reply));
  hub_.offline = true;
  return known;
}

std::string HubRepository::cause_of(const HttpReply& reply) const {
  const std::string code = reply.header("x-error-code");
  std::string cause = "cannot reach the hub";
  if (code == "GatedRepo") {
    cause = fmt::format(
        "the model is gated; accept its terms at {}/{}, and put a token of that account in HF_TOKEN",
        hub_.endpoint, name_);
  } else if (code == "RevisionNotFound") {
    cause = "the repository has no such revision";
  } else if (code == "EntryNotFound") {
    cause = "the repository has no config.json; download its checkpoint, and give that file as the weights";
  } else if (reply.status == 429) {
    cause = "the hub still limits our requests; a token in HF_TOKEN raises the limit";
  } else if (reply.status >= 400 && reply.status < 500) {
    cause = "no such model, or it needs a token in HF_TOKEN";
  }
  return fmt::format("{} ({})", cause, reply.problem);
}

void HubRepository::reject(std::string_view cause) const { fail<InputError>("hf:{}: {}", id_, cause); }

}  // namespace reelmark
