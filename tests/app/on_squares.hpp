#pragma once

#include "data/made_scenes.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {

// Action detection, on the videos of write_squares().
class ActionDetection : public Program {
 protected:
  void write(const std::string& model, const std::string& evaluation, const std::string& dataset = "") const {
    here.write("job.toml", fmt::format(R"([models.tiny]
weights = '{}'
frames = 4
stride = 3
resize = 64
crop = 64
[datasets.squares]
format = 'ava'
annotations = 'annotations'
videos = 'videos'
boxes = 'annotations/boxes.csv'
{}
[evaluations.e]
task = 'action_detection'
batch_size = 8
augment.scales = [1, 1.2]
{})",
                                       fixture("models/" + model).string(), dataset, evaluation));
  }

  std::string submission(const Json& row) const {
    return read_text(here / "runs/job" / to_plain_text(row["submission_file"]));
  }
};

}  // namespace reelmark::test
