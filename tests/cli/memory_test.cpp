#include "helpers/peak.hpp"
#include "reelmark/video/synthetic.hpp"

namespace reelmark::test {
namespace {

class Memory : public Program {
 protected:
  // The peak, in KiB, of extracting one video under `count` names.
  long peak_for(int count) const {
    std::string list = "path,label,split,start,end\n";
    for (int i = 0; i < count; ++i) list += fmt::format("video.mp4,a,test,0,{}\n", 1 + i * 1e-5);
    here.write("clips.csv", list);
    return peak_memory_of(here, command(fmt::format("extract job.toml --threads 2 --cache {}", count)));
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

}  // namespace
}  // namespace reelmark::test
