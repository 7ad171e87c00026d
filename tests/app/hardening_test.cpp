#include <atomic>

#include "app/stripes.hpp"
#include "core/net/mock_server.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_F(OnStripes, InputPastALimitIsRefusedUnderAMemoryCap) {
  const auto huge = [&](const char* name) {
    fs::resize_file(here.write(name, "path,label\n"), std::size_t{100} << 30);
  };
  huge("huge.csv");
  huge("huge.toml");
  here.write("keys.toml", repeated("a.", 1'000'000) + "a = 1");
  here.write("lists.toml", "a = " + repeated("[", 1'000'000));
  for (int i = 0; i < 40; ++i)
    here.write(fmt::format("{}.toml", i), fmt::format("include = ['{0}.toml', './{0}.toml']", i + 1));
  here.write("40.toml", "");
  const std::string deep = repeated("[", 1'000'000) + repeated("]", 1'000'000);
  here.write("deep/results.json", R"({"results": )" + deep + "}");
  here.write("deep/Diving48_V2_test.json", deep);
  here.write("large.y4m", "YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n");
  fs::resize_file(here / "large.y4m", 15'000LL * 15'000 * 3 / 2 + 41);

  const std::vector<std::pair<std::string, std::string>> cases = {
      {"run job.toml --set datasets.clips.annotations=huge.csv", "the limit is 2048 MiB"},
      {"run huge.toml", "the limit is 16 MiB"},
      {"run keys.toml", "nested over 100 levels"},
      {"run lists.toml", "nested"},
      {"run 0.toml", "over 1000 files"},
      {"report deep", "nested over 100 levels"},
      {"run job.toml --set datasets.clips.format=diving48 --set datasets.clips.annotations=deep",
       "nested over 100 levels"},
      {"run job.toml --set models.tiny.frames=4096 --set models.tiny.clips=1024", "over 4 GiB"},
      {"inspect large.y4m", "15000x15000"}};
  for (const auto& [arguments, cause] : cases) {
    const Finished finished = shell(here, "ulimit -d 2000000 && " + command(arguments));
    EXPECT_EQ(finished.code, 2) << arguments;
    EXPECT_TRUE(mentions(finished.log, {cause}));
  }
}

TEST_F(OnStripes, NoNameOrIdWritesOutsideTheFolders) {
  for (const std::string name : {"..", "../up", "/tmp/up", R"(..\\up)"}) {
    for (const char* section : {"models", "views", "datasets", "evaluations"})
      EXPECT_TRUE(
          mentions(reelmark(fmt::format(R"(extract job.toml --set '{}."{}".a=1')", section, name)).log,
                   {"no slash and no leading dot"}));
  }
  here.write("a/b/c/w.safetensors", read_bytes(fixture("models/r2plus1d/model.safetensors")));
  fs::create_directories(here / "a/b/c/d/e/f");
  here.write("clips.csv", "id,path,label\n../../../up,east/000.mp4,../../../up\n");
  const std::vector<fs::path> before = files_under(here.path(), "");
  EXPECT_EQ(reelmark("extract job.toml --out runs").code, 0);
  EXPECT_EQ(
      reelmark("extract job.toml --out runs --only up --model 'up=a/b/c/d/e/f/.*/.*/.*/w.safetensors'").code,
      2);
  std::vector<fs::path> after = files_under(here.path(), "");
  std::erase_if(after, [&](const fs::path& file) {
    return file.native().starts_with((here / "runs").native()) ||
           file.native().starts_with((here / "cache").native());
  });
  EXPECT_EQ(after, before);
}

TEST_F(Program, AVideosPathOrContentOpensNoUrl) {
  std::atomic<int> requests = 0;
  const MockServer server([&](const std::string&) {
    ++requests;
    return MockServer::reply(404);
  });
  const std::string url = server.url() + "/a.mp4";
  here.write("list.mp4", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n" + url + "\n#EXT-X-ENDLIST\n");
  here.write("joined.mp4", "ffconcat version 1.0\nfile " + url + "\n");
  here.write(url, "a file whose path spells the address");
  here.write("clips.csv", fmt::format("path,label\n{0},a\nconcat:{0},a\nlist.mp4,a\njoined.mp4,a\n", url));
  write_job("");
  EXPECT_TRUE(mentions(reelmark("extract job.toml").log, {"4 of 4 videos failed"}));
  EXPECT_EQ(requests, 0);
}

TEST_F(OnStripes, CheckFetchesWeightsForOfflineNodesAndTheTokenIsNeverWritten) {
  std::atomic<int> requests = 0;
  const MockServer hub([&](const std::string& request) {
    ++requests;
    if (occurrences(request, "Bearer hf_secret") == 0 || occurrences(request, "/org/net/") == 0)
      return MockServer::reply(401, "", request);
    for (const std::string name : {"config.json", "model.safetensors"}) {
      if (occurrences(request, "/" + name + " ") == 0) continue;
      return MockServer::reply(200,
                               fmt::format("X-Repo-Commit: {}\r\nETag: {}\r\n", std::string(40, 'a'), name),
                               read_bytes(fixture("models/dinov2") / name));
    }
    return MockServer::reply(404);
  });
  here.write("job.toml",
             "[datasets.clips]\nformat = 'csv'\nannotations = 'clips.csv'\n[evaluations.e]\ntask = 'knn'\n"
             "[models.m]\nweights = 'hf:org/net'\nresize = 28\ncrop = 28\n");
  const auto with_token = [&](const std::string& offline, const std::string& arguments) {
    return shell(here,
                 fmt::format(
                     "HF_ENDPOINT={} HF_HUB_CACHE=hub HF_TOKEN=hf_secret HF_HUB_OFFLINE={} {} >>all.txt 2>&1",
                     hub.url(), offline, command(arguments)))
        .code;
  };
  EXPECT_EQ(with_token("1", "run job.toml"), 2);
  EXPECT_EQ(with_token("0", "run job.toml --model m=hf:org/private"), 2);
  EXPECT_EQ(with_token("0", "check job.toml --device cuda"), 0);
  const int so_far = requests;
  EXPECT_EQ(with_token("1", "run job.toml"), 0) << read_text(here / "all.txt");
  EXPECT_EQ(requests, so_far);
  EXPECT_EQ(shell(here, "grep -rl hf_secret .").out, "");
}

}  // namespace
}  // namespace reelmark::test
