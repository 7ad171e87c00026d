#include "core/net/hub.hpp"

#include <map>
#include <mutex>

#include "core/net/mock_server.hpp"
#include "helpers/program.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

const std::string commit(40, 'a');
// From `printf weights | sha256sum`.
const std::string weights_sha256 = "9a129038d9a00aed0cf6a7ea059ca50a813449061ab87848cf1a13eafdf33b2c";

// Like the hub, it answers for small files itself, and sends the download of weights on to another server.
class Hub : public Program {
 protected:
  std::string serve_weights(const std::string& request) {
    const std::scoped_lock lock(mutex);
    downloads.push_back(request);
    const std::size_t range = request.find("Range: bytes=");
    const std::size_t first =
        range == std::string::npos || !serves_ranges ? 0 : std::stoul(request.substr(range + 13));
    const std::string whole =
        first == 0 ? MockServer::reply(200, "", weights)
                   : MockServer::reply(206, fmt::format("Content-Range: bytes {}-6/7\r\n", first),
                                       weights.substr(first));
    return std::exchange(breaks_off, false) ? whole.substr(0, whole.size() - 3) : whole;
  }

  std::string serve_hub(const std::string& request) {
    const std::scoped_lock lock(mutex);
    requests.push_back(request);
    if (!refusals.empty()) {
      std::string refusal = refusals.back();
      refusals.pop_back();
      return refusal;
    }
    const std::string target = request.substr(0, request.find(" HTTP/"));
    const std::string name = target.substr(target.rfind('/') + 1);
    const std::string revision = "X-Repo-Commit: " + commit + "\r\n";
    if (!mentions(request, {"Authorization: Bearer secret"})) return MockServer::reply(401);
    if (small_files.contains(name) && !mentions(target, {"/api/"}))
      return MockServer::reply(307, "Location: /api/" + name + "\r\n");
    if (small_files.contains(name))
      return MockServer::reply(200, revision + "ETag: W/\"" + name + "0\"\r\n", small_files.at(name));
    if (!target.ends_with("/org/net/resolve/" + commit + "/" + weights_name)) return MockServer::reply(404);
    return MockServer::reply(
        302, fmt::format("{}X-Linked-ETag: \"{}\"\r\nX-Linked-Size: 7\r\nLocation: {}/blob\r\n", revision,
                         weights_sha256, files.url()));
  }

  fs::path fetch(const std::string& id) const {
    HubRepository repository(id, hub);
    repository.fetch_config();
    repository.fetch_weights();
    return repository.folder();
  }

  Finished inspect(const std::string& variables) const {
    return shell(
        here, fmt::format("env -u HF_HUB_CACHE HF_TOKEN=secret HF_ENDPOINT={} HOME=$PWD HF_HOME='~/hf' {} {}",
                          server.url(), variables, command("inspect hf:org/net")));
  }

  std::mutex mutex;
  std::map<std::string, std::string> small_files = {{"config.json", "{}"}};
  std::string weights_name = "model.safetensors";
  std::string weights = "weights";
  bool breaks_off = false;
  bool serves_ranges = true;
  Names refusals;
  Names requests;
  Names downloads;
  MockServer files{[this](const std::string& request) { return serve_weights(request); }};
  MockServer server{[this](const std::string& request) { return serve_hub(request); }};
  HubSettings hub{.endpoint = server.url(), .cache = here.path(), .token = "secret"};
  const fs::path blob = here / "models--org--net/blobs" / weights_sha256;
};

TEST_F(Hub, DownloadsOnceIntoTheUsualLayout) {
  const fs::path folder = fetch("org/net");
  EXPECT_EQ(folder, here / "models--org--net/snapshots" / commit);
  EXPECT_EQ(read_bytes(folder / "model.safetensors"), "weights");
  EXPECT_EQ(fs::read_symlink(folder / "model.safetensors"), "../../blobs/" + weights_sha256);
  EXPECT_EQ(read_bytes(here / "models--org--net/blobs/config.json0"), "{}");
  EXPECT_EQ(read_bytes(here / "models--org--net/refs/main"), commit);

  EXPECT_EQ(fetch("org/net"), folder);
  refusals = {MockServer::reply(503)};
  EXPECT_EQ(fetch("org/net"), folder);
  hub.offline = true;
  EXPECT_EQ(fetch("org/net@" + commit), folder);
  ASSERT_EQ(downloads.size(), 1);
  EXPECT_FALSE(mentions(downloads[0], {"secret"}));
}

TEST_F(Hub, ResumesADownloadThatBrokeOffOrWasKilled) {
  breaks_off = true;
  EXPECT_EQ(read_bytes(fetch("org/net") / weights_name), "weights");
  EXPECT_TRUE(mentions(downloads.at(1), {"Range: bytes=4-"}));

  for (const bool ranges : {true, false}) {
    serves_ranges = ranges;
    fs::remove(blob);
    write_atomically(blob.string() + ".partial", "we");
    downloads.clear();
    EXPECT_EQ(read_bytes(fetch("org/net") / weights_name), "weights");
    ASSERT_EQ(downloads.size(), 1);
    EXPECT_TRUE(mentions(downloads[0], {"Range: bytes=2-"}));
  }
}

TEST_F(Hub, KeepsNoFileOfAnotherSizeOrHash) {
  for (const auto& [served, cause] : {std::pair{"weigh", "5 bytes in place of 7"}, {"weighTs", "SHA-256"}}) {
    weights = served;
    EXPECT_TRUE(mentions(message_of<std::runtime_error>([&] { fetch("org/net"); }), {cause}));
    EXPECT_FALSE(exists(blob));
  }
  weights = "weights";
  write_atomically(blob.string() + ".partial", "WE");
  EXPECT_EQ(read_bytes(fetch("org/net") / weights_name), "weights");
}

TEST_F(Hub, WaitsAsLongAsAQuotaAsks) {
  small_files["config.json"] = R"({"model_type": "llama"})";
  refusals = {MockServer::reply(429, "Retry-After: 2\r\n"),
              MockServer::reply(429, "RateLimit: \"resolvers\";r=0;t=1\r\n")};
  EXPECT_TRUE(mentions(inspect("").log, {"waiting 1 s", "waiting 2 s", "downloading config.json"}));
}

TEST_F(Hub, TakesPickledWeightsAndARevisionWithSlashes) {
  weights_name = "pytorch_model.bin";
  EXPECT_EQ(read_bytes(fetch("org/net@refs/pr/1") / weights_name), "weights");
  EXPECT_TRUE(mentions(requests.at(0), {"/org/net/resolve/refs%2Fpr%2F1/config.json"}));
  EXPECT_EQ(read_bytes(here / "models--org--net/refs/refs/pr/1"), commit);
}

TEST_F(Hub, RefusesAnUnknownTypeBeforeItsWeightsAndObeysTheClientsVariables) {
  small_files["config.json"] = R"({"model_type": "llama"})";
  const Finished unknown = inspect("");
  EXPECT_EQ(unknown.code, 2);
  EXPECT_TRUE(mentions(unknown.log, {"the model type 'llama' is not one of"}));
  EXPECT_EQ(downloads.size(), 0);
  EXPECT_TRUE(exists(here / "hf/hub/models--org--net/refs/main"));

  requests.clear();
  inspect("HF_HUB_DISABLE_IMPLICIT_TOKEN=1");
  EXPECT_FALSE(mentions(requests.at(0), {"secret"}));
}

TEST_F(Hub, OfflineAModelsColoursAreKnownOrAskedFor) {
  for (const char* name : {"config.json", "model.safetensors"})
    small_files[name] = read_bytes(fixture("models/dinov2") / name);
  ASSERT_EQ(inspect("").code, 0);
  EXPECT_EQ(inspect("HF_HUB_OFFLINE=1").code, 0);

  // As another program leaves the cache when it has loaded only the weights.
  fs::remove_all(here / "hf/hub/models--org--net/.no_exist");
  const Finished unknown = inspect("HF_HUB_OFFLINE=1");
  EXPECT_EQ(unknown.code, 2);
  EXPECT_TRUE(mentions(unknown.log, {"set mean and std"}));

  here.write("clips.csv", "path,label,split\n" + fixture("reordered.mp4").string() + ",a,test\n");
  here.write(
      "job.toml",
      R"(models.net = {weights = "hf:org/net", mean = [0.5, 0.5, 0.5], std = [0.5, 0.5, 0.5], frames = 1, crop = 28}
datasets.clips = {format = "csv", annotations = "clips.csv"})");
  const Finished stated =
      shell(here, "env -u HF_HUB_CACHE HF_HOME=hf HF_HUB_OFFLINE=1 " + command("extract job.toml"));
  EXPECT_EQ(stated.code, 0) << stated.log;
}

TEST_F(Hub, TimmsConfigIsAllThatItsViewNeedsOffline) {
  for (const char* name : {"config.json", "model.safetensors"})
    small_files[name] = read_bytes(fixture("resnets/timm") / name);
  ASSERT_EQ(inspect("").code, 0);
  fs::remove_all(here / "hf/hub/models--org--net/.no_exist");
  const Finished offline = inspect("HF_HUB_OFFLINE=1");
  EXPECT_EQ(offline.code, 0) << offline.log;
  EXPECT_FALSE(mentions(offline.out, {"assumed"}));
}

TEST_F(Hub, APinnedCommitInTheCacheNeedsNoHub) {
  small_files["preprocessor_config.json"] = "{}";
  fetch("org/net");
  HubRepository("org/net", hub).fetch_preprocessor();
  fs::remove_all(here / "models--org--net/.no_exist");
  refusals.assign(20, MockServer::reply(503));
  HubRepository pinned("org/net@" + commit, hub);
  EXPECT_TRUE(pinned.fetch_preprocessor());
  EXPECT_NO_THROW(pinned.fetch_weights());
}

TEST_F(Hub, SaysWhyAModelCannotBeHad) {
  const auto message = [&](const std::string& id) { return message_of<InputError>([&] { fetch(id); }); };
  EXPECT_TRUE(mentions(message("org/other"), {"hf:org/other", "no model.safetensors"}));
  for (const char* id : {"../../up", "org/net@refs/../../up", "org/net@/up"})
    EXPECT_TRUE(mentions(message(id), {"expected owner/name"}));
  refusals = {MockServer::reply(403, "X-Error-Code: GatedRepo\r\n")};
  EXPECT_TRUE(mentions(message("org/net"), {"gated", server.url() + "/org/net", "HF_TOKEN"}));
  hub.token = "wrong";
  EXPECT_TRUE(mentions(message("org/net"), {"HF_TOKEN", "401"}));
  hub.offline = true;
  EXPECT_TRUE(mentions(message("org/net"), {"HF_HUB_OFFLINE"}));
}

}  // namespace
}  // namespace reelmark::test
