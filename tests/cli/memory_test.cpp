#include "cli/on_perception.hpp"
#include "helpers/peak.hpp"
#include "reelmark/video/synthetic.hpp"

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
    ::wait4(child, &status, 0, &usage);
    EXPECT_EQ(status, 0) << read_bytes(here / "log");
    return usage.ru_maxrss;
>>>>>>> ac08c3c (Describe the Perception Test's tasks)
  }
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
  EXPECT_LT(peak_at(60), peak_at(5) + 12 * 1024);
}

}  // namespace
}  // namespace reelmark::test
