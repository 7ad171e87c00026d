#include "app/on_perception.hpp"
#include "data/made_scenes.hpp"
#include "helpers/peak.hpp"
#include "video/synthetic.hpp"

namespace reelmark::test {
namespace {

class Memory : public OnPerception {
 protected:
  // The peak, in KiB, of extracting one video under `count` names.
  long peak_for(int count) const {
    std::string list = "path,label,split,start,end\n";
    for (int i = 0; i < count; ++i) list += fmt::format("video.mp4,a,test,0,{}\n", 1 + i * 1e-5);
    here.write("clips.csv", list);
    return peak_of(fmt::format("extract job.toml --threads 2 --cache {}", count));
  }

  long peak_of(const std::string& arguments) const { return peak_memory_of(here, command(arguments)); }
};

TEST_F(Memory, DoesNotGrowWithTheDataset) {
  write_synthetic_videos(here / "stripes", 3, 0);
  fs::copy_file(here / "stripes/east/000.mp4", here / "video.mp4");
  here.write("job.toml", R"([models.dino]
architecture = "dinov2"
weights = "random"
config = {hidden_size = 64, num_hidden_layers = 1, patch_size = 32}
[datasets.clips]
format = "csv"
annotations = "clips.csv"
)");
  EXPECT_LT(peak_for(600), peak_for(60) + 30 * 1024);
}

TEST_F(Memory, DoesNotGrowWithATrackedVideo) {
  // The boxes are followed both ways from the middle. The hour's frames would take 88 MB, and their
  // features 29.
  write_perception_job("[evaluations.e]\ntask = 'grounded_question'\nboxes = 'data/grounded_boxes.csv'");
  const auto peak_at = [&](int minutes) {
    PerceptionStandIn{.validation = 1,
                      .training = 0,
                      .test = 0,
                      .frames = 120 * minutes,
                      .fps = 2,
                      .size = {.height = 16, .width = 16}}
        .write(here / "data");
    return peak_of(
        "run job.toml --set models.narrow.config.patch_size=16 --set models.narrow.config.hidden_size=64");
  };
  EXPECT_LT(peak_at(60), peak_at(5) + 16 * 1024);
}

TEST_F(Memory, DoesNotGrowWithAFilmOrACountedVideo) {
  // An hour's frames would take over 100 MB in either.
  const auto peak_at = [&](int minutes) {
    const std::string folder = std::to_string(minutes);
    write_squares(here / folder, 2, 60 * minutes);
    EXPECT_EQ(
        shell(here, fmt::format("sed -i -n '1~{}p' {}/annotations/*.csv", 10 * minutes + 1, folder)).code, 0);
    write_sweeps(here / folder / "sweeps/a.mp4", here / folder / "cycles/train/a.mat", 60, 10);
    write_sweeps(here / folder / "sweeps/b.mp4", here / folder / "cycles/val/b.mat", 600 * minutes, 10);
    here.write("job.toml",
               fmt::format(R"(models.tiny = {{weights = '{1}', frames = 4, resize = 32, crop = 32}}
datasets.squares = {{format = 'ava', annotations = '{0}/annotations', videos = '{0}/videos', boxes = 'truth'}}
datasets.sweeps = {{format = 'ucfrep', annotations = '{0}/cycles', videos = '{0}/sweeps'}}
evaluations.boxes = {{task = 'action_detection', epochs = 1, batch_size = 4}}
evaluations.counts = {{task = 'repetition_count', epochs = 1, clips_per_epoch = 1}})",
                           folder, fixture("models/r2plus1d").string()));
    return peak_of("run job.toml --threads 2");
  };
  EXPECT_LT(peak_at(60), peak_at(2) + 30 * 1024);
}

}  // namespace
}  // namespace reelmark::test
