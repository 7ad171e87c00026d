#pragma once

#include "helpers/program.hpp"
#include "video/synthetic.hpp"

namespace reelmark::test {

// The program, beside clips.csv and its 48 videos: 8 classes, each with 4 for training and 2 for testing.
class OnStripes : public Program {
 protected:
  OnStripes() {
    write_synthetic_videos(here.path(), 6, 0);
    write_job(both_tasks);
  }

  static constexpr const char* both_tasks = R"([evaluations.probe]
task = "linear"
[evaluations.episodes]
task = "few_shot"
split = "all"
shots = [1, 5]
)";
};

}  // namespace reelmark::test
