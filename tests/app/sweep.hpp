#pragma once

#include <cstring>

#include "app/stripes.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {

// A job whose model is the glob ckpt/step_*.safetensors.
class OnASweep : public Program {
 protected:
  OnASweep() {
    keeps_rows = true;
    write_synthetic_videos(here.path(), videos / 8, 0);
    here.write("job.toml", R"(shard_seconds = 0.05
[models.net]
weights = "ckpt/step_*.safetensors"
frames = 4
stride = 1
clips = 1
resize = 32
crop = 32
[datasets.clips]
format = "csv"
annotations = "clips.csv"
[evaluations.probe]
task = "linear"
train_samples = [16, "all"]
weight_decay = 0.01
standardise = true
[evaluations.episodes]
task = "few_shot"
split = "all"
shots = [1, 5]
episodes = 2000
)");
    checkpoint(1, 1);
    checkpoint(2, 1.01F);
  }

  // The fixture's network with its first layer scaled. With 0 it sees nothing.
  fs::path checkpoint(int step, float scale) const {
    std::string bytes = read_bytes(fixture("models/r2plus1d/model.safetensors"));
    std::size_t length = 0;
    std::memcpy(&length, bytes.data(), sizeof(length));
    const Json offsets = Json::parse(bytes.substr(8, length))["stem.0.weight"]["data_offsets"];
    for (std::size_t at = offsets[0]; at < offsets[1]; at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &bytes[8 + length + at], sizeof(value));
      value *= scale;
      std::memcpy(&bytes[8 + length + at], &value, sizeof(value));
    }
    return here.write(fmt::format("ckpt/step_{}.safetensors", step), bytes);
  }

  static constexpr std::size_t rows_each = 4;
  static constexpr int videos = 240;
};

}  // namespace reelmark::test
