#pragma once

#include "data/perception_stand_in.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {

// Jobs on a Perception Test in the folder `data`.
class OnPerception : public Program {
 protected:
  // Random and narrow, so a patch's feature is little more than its colours.
  static constexpr std::string_view narrow_model = R"([models.narrow]
architecture = "dinov2"
weights = "random"
config = { hidden_size = 32, num_hidden_layers = 1, num_attention_heads = 2, patch_size = 4, image_size = 64 }
resize = 64
crop = 64
)";

  void write_perception_job(const std::string& evaluations) const {
    here.write("job.toml", fmt::format(R"({}[datasets.pt]
format = "perception_test"
annotations = "data/annotations"
videos = "data/videos"
{})",
                                       narrow_model, evaluations));
  }

  static double headline(const Json& row) {
    return row.at("metrics").at(to_plain_text(row["primary_metric"]))["value"];
  }
  fs::path submission_of(const Json& row) const {
    return here / "runs/job" / to_plain_text(row.at("submission_file"));
  }
};

}  // namespace reelmark::test
