#include "reelmark/net/hub.hpp"

#include <atomic>

#include "helpers/files.hpp"
#include "net/mock_server.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark::test {
namespace {

const std::string commit(40, 'a');

// Like the hub, it sends the weights' download on to another server.
class Hub : public ::testing::Test {
 protected:
  std::string serve_weights(const std::string& request) {
    leaked_token = leaked_token || request.find("secret") != std::string::npos;
    const std::string whole = MockServer::reply(200, "", "weights");
    return downloads++ == 0 ? whole.substr(0, whole.size() - 3) : whole;  // The first breaks off.
  }

  std::string serve_hub(const std::string& request) const {
    const auto asks_for = [&](const std::string& part) { return request.find(part) != std::string::npos; };
    const std::string revision = "X-Repo-Commit: " + commit + "\r\n";
    if (down) return MockServer::reply(503);
    if (!asks_for("Authorization: Bearer secret")) return MockServer::reply(401);
    if (asks_for("/api/moved")) return MockServer::reply(200, revision + "ETag: W/\"c0\"\r\n", "{}");
    if (asks_for("/config.json")) return MockServer::reply(307, "Location: /api/moved\r\n");
    if (!asks_for("/org/net/resolve/" + commit + "/model.safetensors ")) return MockServer::reply(404);
    return MockServer::reply(302,
                             revision + "X-Linked-ETag: \"w1\"\r\nLocation: " + files.url() + "/blob\r\n");
  }

  std::atomic<int> downloads = 0;
  std::atomic<bool> leaked_token = false;
  std::atomic<bool> down = false;
  Scratch here;
  MockServer files{[this](const std::string& request) { return serve_weights(request); }};
  MockServer server{[this](const std::string& request) { return serve_hub(request); }};
  HubSettings hub{.endpoint = server.url(), .cache = here.path(), .token = "secret"};
};

TEST_F(Hub, DownloadsOnceIntoTheUsualLayout) {
  const fs::path folder = fetch_hub_model("org/net", hub);
  EXPECT_EQ(folder, here / "models--org--net/snapshots" / commit);
  EXPECT_EQ(read_bytes(folder / "model.safetensors"), "weights");
  EXPECT_EQ(fs::read_symlink(folder / "model.safetensors"), "../../blobs/w1");
  EXPECT_EQ(read_bytes(here / "models--org--net/blobs/c0"), "{}");
  EXPECT_EQ(read_bytes(here / "models--org--net/refs/main"), commit);
  EXPECT_FALSE(leaked_token);

  EXPECT_EQ(fetch_hub_model("org/net", hub), folder);
  down = true;
  EXPECT_EQ(fetch_hub_model("org/net", hub), folder);
  hub.offline = true;
  EXPECT_EQ(fetch_hub_model("org/net@" + commit, hub), folder);
  EXPECT_EQ(downloads, 2);
}

TEST_F(Hub, SaysWhyAModelCannotBeHad) {
  const auto message = [&](const std::string& id) {
    return message_of<InputError>([&] { fetch_hub_model(id, hub); });
  };
  EXPECT_TRUE(mentions(message("org/other"), {"hf:org/other", "no model.safetensors"}));
  EXPECT_TRUE(mentions(message("../../up"), {"expected owner/name"}));
  hub.token = "wrong";
  EXPECT_TRUE(mentions(message("org/net"), {"HF_TOKEN", "401"}));
  hub.offline = true;
  EXPECT_TRUE(mentions(message("org/net"), {"HF_HUB_OFFLINE"}));
}

}  // namespace
}  // namespace reelmark::test
