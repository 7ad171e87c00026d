#pragma once

#include "data/made_scenes.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {

// Repetition counting, on videos of a sweeping bar.
class Counting : public Program {
 protected:
  void film(const std::string& split, int frames, int period) const {
    const std::string id = fmt::format("{}_{}_{}", split, frames, period);
    write_sweeps(here / "videos" / (id + ".mp4"), here / "annotations" / split / (id + ".mat"), frames,
                 period);
  }

  void write(const std::string& evaluation) const {
    here.write("job.toml", fmt::format(R"([models.tiny]
weights = '{}'
frames = 16
resize = 8
crop = 8
[datasets.sweeps]
format = 'ucfrep'
annotations = 'annotations'
videos = 'videos'
[evaluations.e]
task = 'repetition_count'
batch_size = 16
micro_batch = 8
{})",
                                       fixture("models/r2plus1d").string(), evaluation));
  }
};

}  // namespace reelmark::test
