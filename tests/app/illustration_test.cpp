// The pictures and maps that a run stores for its page.
#include <turbojpeg.h>

#include <numeric>

#include "app/stripes.hpp"
#include "core/base64.hpp"
#include "core/random.hpp"
#include "helpers/faults.hpp"
#include "helpers/hdf5.hpp"
#include "report/results/exhibit_files.hpp"
#include "report/results/stored_run.hpp"
#include "video/pictures.hpp"
#include "video/writer.hpp"

namespace reelmark::test {
namespace {

constexpr const char* embedded_picture = "data:image/jpeg";

// Frame n of these videos has the grey level 6 n, between white bars that a centre crop leaves out.
class SeenFrames : public Program {
 protected:
  static constexpr Size size = {.height = 32, .width = 64};
  static double grey_at(int frame, int x) { return x < 16 || x >= 48 ? 255 : 6 * frame; }

  // The number of each frame on a sheet, from the left edge of its crop, which must agree with the right.
  std::vector<long> frames_in(const fs::path& file) const {
    const std::string jpeg = read_bytes(file);
    EXPECT_TRUE(read_bytes(here / "runs/job/report.html").find(base64(jpeg)) != std::string::npos);
    const std::unique_ptr<void, void (*)(void*)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
    const auto* bytes = reinterpret_cast<const unsigned char*>(jpeg.data());
    tj3DecompressHeader(decoder.get(), bytes, jpeg.size());
    const std::size_t width = tj3Get(decoder.get(), TJPARAM_JPEGWIDTH);
    std::vector<unsigned char> greys(width * tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT));
    EXPECT_EQ(tj3Decompress8(decoder.get(), bytes, jpeg.size(), greys.data(), 0, TJPF_GRAY), 0);
    std::vector<long> frames;
    for (std::size_t left = 16 * width; left < 17 * width; left += 34) {
      const double mean = std::accumulate(&greys[left + 8], &greys[left + 24], 0.0) / 16;
      for (const std::size_t edge : {left + 1, left + 30}) EXPECT_NEAR(greys[edge], mean, 15);
      frames.push_back(std::lround(mean / 6));
    }
    return frames;
  }
};

TEST_F(SeenFrames, AreThoseOfTheViewInFilesSegmentsFoldersAndAlteredOrders) {
  write_video(here / "count.mp4", size, 40, 25, [](int frame, int x, int) {
    return std::array{16 + grey_at(frame, x) * 219 / 255, 128.0, 128.0};
  });
  for (int frame = 0; frame < 31; ++frame) {
    std::vector<std::uint8_t> pixels(size.bytes());
    for (std::size_t i = 0; i < pixels.size(); ++i)
      pixels[i] = static_cast<std::uint8_t>(grey_at(frame, static_cast<int>(i / 3 % size.width)));
    here.write(fmt::format("folder/{}.jpg", frame),
               JpegEncoder(32)({.pixels = pixels.data(), .size = size, .stride = rgb_bytes * size.width}));
  }
  write_synthetic_videos(here.path(), 3, 0);
  std::string job =
      "[models.tiny]\narchitecture = 'r2plus1d_18'\nweights = 'random'\nconfig.width = 8\n"
      "[views.spread]\nframes = 4\nspread = 'endpoints'\nclips = 1\nresize = 32\ncrop = 32\n"
      "[evaluations.knn]\ntask = 'knn'\nview = 'spread'\nshortcuts = true\n";
  // The one scored video is of a class that has no training video, so it is an error.
  for (const auto& [name, video] :
       {std::pair{"file", "count.mp4,,"}, {"segment", "count.mp4,0.4,1.2"}, {"folder", "folder,,"}}) {
    here.write(
        fmt::format("{}.csv", name),
        fmt::format(
            "id,path,start,end,label,split\n"
            "a,north/000.mp4,,,a,train\nb,east/000.mp4,,,b,train\nc,east/001.mp4,,,b,test\nv,{},new,test\n",
            video));
    job += fmt::format("[datasets.{0}]\nformat = 'csv'\nannotations = '{0}.csv'\n", name);
  }
  here.write("job.toml", job);
  run();

  // NumPy's linspace over 40 frames, over frames 10 to 29, and over 31.
  const std::map<std::string, std::vector<long>> expected = {
      {"file", {0, 13, 26, 39}}, {"segment", {10, 16, 22, 29}}, {"folder", {0, 10, 20, 30}}};
  const std::vector<Row> rows = read_runs(here / "runs/job")[0].rows;
  ASSERT_EQ(rows.size(), 3);
  for (const Row& row : rows) {
    SCOPED_TRACE(row.dataset);
    const std::vector<long>& frames = expected.at(row.dataset);
    EXPECT_EQ(frames_in(strip_file(row, "v")), frames);
    EXPECT_EQ(frames_in(sample_picture(row, 1)), frames);
    EXPECT_EQ(frames_in(sample_picture(row, 2)), std::vector(4, frames[2]));
    const std::vector<long> shuffled = frames_in(sample_picture(row, 3));
    EXPECT_TRUE(shuffled != frames && std::ranges::is_permutation(shuffled, frames));
    EXPECT_EQ(frames_in(sample_picture(row, 4)), std::vector(frames.rbegin(), frames.rend()));
    EXPECT_EQ(read_json_object(sample_file(row))["crops"], Json({{0.25, 0, 0.5, 1}}));
  }
}

class Illustrated : public OnStripes {
 protected:
  Illustrated() { keeps_rows = true; }

  std::string page() const { return read_bytes(here / "runs/job/report.html"); }
};

TEST_F(Illustrated, ThePageNeedsNeitherVideosNorCacheLaterAndARerunDecodesNothing) {
  EXPECT_EQ(work_of(run("--only probe", 2)), (std::vector{48, 48, 0}));
  EXPECT_GT(occurrences(page(), embedded_picture), 3);
  EXPECT_TRUE(mentions(page(), {"All 16 scored videos"}));

  const Finished again = reelmark("run job.toml --only probe");
  EXPECT_EQ(occurrences(again.log, "pictures"), 0) << again.log;
  const std::string expected = page();
  Scratch elsewhere;
  fs::rename(here / "runs", elsewhere / "runs");
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(here.path()), {}))
    fs::remove_all(entry);
  ASSERT_EQ(shell(elsewhere, command("report runs/job --out later.html")).code, 0);
  EXPECT_TRUE(read_bytes(elsewhere / "later.html") == expected);
}

TEST_F(Illustrated, PicturesThatCannotBeMadeFailNothing) {
  const Fault vanish = {.action = "rm -r north* east* south* west* cache/features", .on = "results.csv"};
  const Finished finished = shell(here, vanish.variables() + command("run job.toml --only probe"));
  EXPECT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(
      mentions(finished.log, {"the report lacks the pictures of", "the report lacks the map of tiny"}));
  EXPECT_EQ(results()["results"][0]["status"], "ok");
  EXPECT_TRUE(mentions(page(), {"The most confident errors"}));
}

TEST_F(Illustrated, APrivateRunLeavesNoPixelNotEvenAnEarlierRuns) {
  run("--only probe");
  ASSERT_EQ(reelmark("report runs/job --out runs/job/paper --format html").code, 0);
  ASSERT_TRUE(mentions(read_bytes(here / "runs/job/paper/report.html"), {embedded_picture}));
  const fs::path own = here.write("runs/job/pictures/1/own.jpg", "the user's");

  run("--only probe --set pictures=false --set evaluations.probe.epochs=1");
  ASSERT_EQ(reelmark("report runs/job --out runs/job/joint.html").code, 0);
  for (const fs::path& file : files_under(here / "runs", "")) {
    if (is_directory(file)) continue;
    for (const char* sign : {"JFIF", embedded_picture})
      EXPECT_EQ(occurrences(read_bytes(file), sign), 0) << file;
  }
  EXPECT_TRUE(exists(own));
  EXPECT_TRUE(mentions(page(), {"The most confident errors", "All 16 scored videos", "pictures = false"}));

  run("--only probe");
  EXPECT_EQ(occurrences(page(), embedded_picture), 0) << "the folder stays private";
  run("--only probe --set pictures=true");
  EXPECT_GT(occurrences(page(), embedded_picture), 0);
}

TEST_F(Program, AMapOfManyFeaturesIsASampleThatKeepsClassesTogether) {
  std::vector<std::vector<float>> features;
  std::vector<int> labels;
  Names ids;
  Names splits;
  RandomStream random(0, "features");
  for (int i = 0; i < 30 * 61; ++i) {
    std::vector<float>& row = features.emplace_back(30);
    for (float& value : row) value = static_cast<float>(0.1 * random.uniform());
    row[labels.emplace_back(i % 30)] = 1;
    ids.push_back(std::to_string(i));
    splits.emplace_back(i < 30 ? "train" : "test");
  }
  {
    HighFive::File file((here / "features.h5").string(), HighFive::File::Create);
    file.createDataSet("features", features);
    file.createDataSet("labels", labels);
    file.createDataSet("ids", ids);
    file.createDataSet("split", splits);
  }
  here.write(
      "job.toml",
      "[datasets.d]\nformat = 'features'\nannotations = 'features.h5'\n[evaluations.k]\ntask = 'knn'\n");
  run();
  EXPECT_FALSE(exists(here / "runs/job/pictures"));
  EXPECT_TRUE(mentions(read_bytes(here / "runs/job/report.html"),
                       {"A sample of 1000 of the 1800 scored videos, from 20 of their 30 classes"}));
  const Json map = read_json_object(files_in(here / "runs/job/maps", ".json").at(0));
  std::vector<std::tuple<double, double, std::string>> points;
  for (const Json& video : map["videos"]) {
    EXPECT_EQ(video["label"], std::to_string(std::stoi(to_plain_text(video["id"])) % 30));
    points.emplace_back(video["x"], video["y"], video["label"]);
  }
  for (const auto& own : points) {
    const auto distance = [&](const auto& other) {
      return &other == &own ? INFINITY : std::hypot(get<0>(other) - get<0>(own), get<1>(other) - get<1>(own));
    };
    EXPECT_EQ(get<2>(*std::ranges::min_element(points, {}, distance)), get<2>(own));
  }
}

}  // namespace
}  // namespace reelmark::test
