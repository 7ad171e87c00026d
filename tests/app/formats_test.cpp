// fixtures/formats/N holds files as the release of that format version wrote them. They are never rewritten.
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "helpers/faults.hpp"
#include "helpers/hdf5.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_file.hpp"
#include "store/rows.hpp"
#include "video/synthetic.hpp"

namespace reelmark::test {
namespace {

class Formats : public Program {
 protected:
  Formats() {
    keeps_rows = true;
    fs::copy(fixture("formats/1"), here.path(), fs::copy_options::recursive);
  }

  // The first place where the file says 1 after `before`.
  void raise_version(const fs::path& file, const std::string& before, const std::string& one = "1",
                     const std::string& two = "2") const {
    const std::string bytes = read_bytes(file);
    ASSERT_TRUE(mentions(bytes, {before + one})) << file;
    here.write(file, boost::replace_first_copy(bytes, before + one, before + two));
  }

  void expect_refusal(const std::string& arguments, const fs::path& file, int format = 2) const {
    const Finished finished = reelmark(arguments);
    EXPECT_EQ(finished.code, 2) << file;
    EXPECT_TRUE(mentions(finished.log, {fmt::format("{}: has format {}", file.filename().string(), format),
                                        "upgrade Reelmark"}));
    fs::remove(file);
  }
};

TEST_F(Formats, TheFirstCacheOpensWhole) {
  const Json verified = Json::parse(reelmark("cache verify --json").out);
  EXPECT_EQ(verified["damaged"].size(), 0);
  const auto is_file = [](const fs::path& path) { return is_regular_file(path); };
  EXPECT_EQ(verified["files"], std::ranges::count_if(files_under(here / "cache", ""), is_file));

  const fs::path folder = *fs::directory_iterator(here / "cache/features");
  const fs::path shard = files_in(folder, ".h5").at(0);
  std::multiset<std::vector<float>> cached;
  const FeatureIndex index(folder, "features", FeatureIndex::Mode::update);
  for (const auto& [high, low] : read_hdf5<std::vector<std::array<std::uint64_t, 2>>>(shard, "videos"))
    cached.insert(index.read({.high = high, .low = low}).values);
  std::multiset<std::vector<float>> exported;
  for (const auto& views : read_hdf5<Floats3>(here / "features.h5", "features")) exported.insert(views[0]);
  EXPECT_EQ(cached, exported);
  EXPECT_EQ(files_in(folder, ".index").size(), 1) << "the index was not understood, and has been built again";
}

TEST_F(Formats, TheFirstResultsFeaturesAndWeightsOpenWhole) {
  const Json stored = read_json_object(here / "run/results.json")["results"];
  const Json compared = Json::parse(reelmark("compare run run --json").out)["comparisons"];
  ASSERT_EQ(compared.size(), stored.size());
  for (const Json& pair : compared) EXPECT_EQ(pair["difference"], 0);
  EXPECT_EQ(occurrences(reelmark("report run --format html").out, "Classes and confusions"), stored.size());
  EXPECT_EQ(reelmark("inspect " + files_under(here / "run/weights", ".safetensors").at(0).string()).code, 0);

  here.write("job.toml", fmt::format("[datasets.d]\nformat = 'features'\nannotations = "
                                     "'features.h5'\n[evaluations.e]\ntask = 'few_shot'\n"
                                     "episode_file = 'run/{}'",
                                     to_plain_text(stored[0]["episode_file"])));
  EXPECT_EQ(run()["results"][0]["metrics"]["accuracy"]["value"], stored[0]["metrics"]["accuracy"]["value"]);
}

// A training's folder depends on FFmpeg's version, so a first run shows where the old files belong.
TEST_F(Formats, AJobUsesTheFirstWeightsAndResumesTheFirstTrainingState) {
  const fs::path old_folder = here / "old";
  fs::rename(*fs::directory_iterator(here / "cache/trained"), old_folder);
  const Json stored = read_json_object(here / "run/results.json")["results"][1];

  write_synthetic_videos(here.path(), 6, 0);
  std::string list = "path,label,split\n";
  for (const fs::path& video : files_under(here.path(), "000.mp4"))
    list +=
        fmt::format("{0}/000.mp4,{0},train\n{0}/005.mp4,{0},test\n", video.parent_path().filename().string());
  here.write("clips.csv", list);
  here.write("job.toml",
             fmt::format(
                 R"(models.net = {{weights = '{}', frames = 4, stride = 1, clips = 1, resize = 32, crop = 32}}
datasets.clips = {{format = 'csv', annotations = 'clips.csv'}}
evaluations.tuned = {{task = 'augmented_linear', batch_size = 4, micro_batch = 4, clips_per_epoch = 1, epochs = 1, best_epoch = false}})",
                 fixture("models/r2plus1d").string()));
  fs::remove_all(here / "cache");
  run("--set seed=1");
  const fs::path folder = *fs::directory_iterator(here / "cache/trained");

  // Another seed trains other weights, so only the old files can give the old ones.
  ASSERT_NE(results()["results"][0]["weights_file"], stored["weights_file"]);
  for (const char* file : {"weights.safetensors", "state.safetensors"}) {
    for (const fs::path& each : {folder, here / "cache/rows"}) fs::remove_all(each);
    here.write(folder / file, read_bytes(old_folder / file));
    const Finished finished = reelmark("run job.toml --set seed=1");
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_EQ(occurrences(finished.log, "resuming after step 2"), file[0] == 's' ? 1 : 0);
    for (const char* key : {"weights_file", "training"})
      EXPECT_EQ(results()["results"][0][key], stored[key]) << file;
  }
}

TEST_F(Formats, ALaterOneIsRefusedByName) {
  const fs::path outcomes = files_in(here / "run/outcomes", ".json").at(0);
  raise_version(outcomes, R"("format":)");
  expect_refusal("compare run run", outcomes);
  raise_version(here / "run/results.json", R"("format": )");
  expect_refusal("report run", here / "run/results.json");
  const fs::path finetuned = files_under(here / "run/weights", ".safetensors").at(0);
  raise_version(finetuned, R"("reelmark_format":")");
  expect_refusal("inspect " + finetuned.string(), finetuned);

  for (const fs::path& file : files_under(here / "cache", ".safetensors")) {
    raise_version(file, R"("reelmark_format":")");
    expect_refusal("cache verify", file);
  }
  for (const char* ending : {".index", ".memo", ".row"}) {
    const fs::path file = files_under(here / "cache", ending).at(0);
    raise_version(file, "format", "\x01", "\x02");
    const std::string content = read_bytes(file).substr(0, fs::file_size(file) - 32);
    here.write(file, content + digest_of(content).hex());
    expect_refusal("cache verify", file);
  }
  for (const auto& [file, arguments] : {std::pair{files_under(here / "cache", ".h5").at(0), "cache verify"},
                                        {here / "features.h5", "inspect features.h5"}}) {
    HighFive::File(file.string(), HighFive::File::ReadWrite).getAttribute("format").write(3);
    expect_refusal(arguments, file, 3);
  }
}

TEST(Shards, NoFlippedBitGivesOtherValues) {
  const Scratch here;
  Matrix values(2, 3);
  values.values = {1, 2, 3, 4, 5, 6};
  const Digest video = digest_of("a");
  write_shard(here / "a.h5", std::vector<VideoArrays>{
                                 {.video = video, .damaged_frames = 7, .arrays = {{"features", values}}}});
  const std::string sound = read_bytes(here / "a.h5");
  int noticed = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string bytes = sound;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << at % 8));
    const fs::path file = here.write(fmt::format("{}.h5", at), bytes);
    try {
      const ShardContents contents = read_shard_contents(file);
      read_shard_rows(
          file, "features", std::vector<ShardRow>{{.video = contents.videos.at(0)}},
          [&](std::size_t, const Matrix& found) { EXPECT_EQ(found.values, values.values) << at; });
      EXPECT_EQ(contents.damaged_frames.at(0), 7) << at;
    } catch (const DamagedShard&) {
      ++noticed;
    }
    fs::remove(file);
  }
  EXPECT_GT(noticed, 1000);
}

}  // namespace
}  // namespace reelmark::test
