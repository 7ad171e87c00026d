#pragma once

#include "app/stripes.hpp"

namespace reelmark::test {

// The shipped job that compares today's backbones, with small seeded networks in place of the released ones.
class OnBackbones : public OnStripes {
 protected:
  OnBackbones() {
    std::string job = fmt::format(
        "include = ['{}']\ndatasets.clips.annotations = 'clips.csv'\n"
        "evaluations.five_way.episodes = 200\n"
        "[models.mine]\nweights = '{}'\n",
        (source_folder() / "jobs/backbones.toml").string(), fixture("exported/tokens.pt2").string());
    for (const auto& [name, weights] : {std::pair{"vjepa2", "classifiers/vjepa2"},
                                        {"dinov2", "models/dinov2"},
                                        {"vit", "backbones/vit"},
                                        {"resnet50", "resnets/timm"}})
      job += fmt::format("[models.{}]\nweights = '{}'\nframes = 4\ncrop = 24\n", name,
                         fixture(weights).string());
    here.write("job.toml", job);
  }
};

}  // namespace reelmark::test
