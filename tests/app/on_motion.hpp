#pragma once

#include "helpers/program.hpp"

namespace reelmark::test {

// Classes that differ only in motion, with a narrow backbone.
class OnMotion : public Program {
 protected:
  void write_motion_job(int videos_per_class, const std::string& evaluation) const {
    here.write("job.toml", fmt::format(R"([models.narrow]
architecture = "dinov2"
weights = "random"
config = {{ hidden_size = 32, num_hidden_layers = 1, num_attention_heads = 2, patch_size = 8, image_size = 32 }}
resize = [32, 32]
crop = 32
[datasets.motion]
format = "synthetic"
kind = "motion"
videos_per_class = {}
[evaluations.e]
task = "few_shot"
{})",
                                       videos_per_class, evaluation));
  }

  fs::path track_file(const std::string& id) const {
    return here / "cache/synthetic/motion-3-0/tracks" / (id + ".safetensors");
  }
};

}  // namespace reelmark::test
