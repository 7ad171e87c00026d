#pragma once

#include "helpers/program.hpp"

namespace reelmark::test {

// A small V-JEPA 2 in Meta's form and 14 small videos, with what Meta's code makes of them.
class OnVjepaClips : public Program {
 protected:
  // `rest` starts within the model's table.
  void write_vjepa_job(const std::string& rest) const {
    here.write("job.toml", fmt::format("[datasets.clips]\nformat = 'csv'\nannotations = '{}'\n"
                                       "[models.vjepa]\nweights = '{}'\nconfig.num_attention_heads = 2\n"
                                       "config.crop_size = 16\n{}\n",
                                       fixture("attentive/clips.csv").string(),
                                       fixture("golden/vjepa2_meta.pt").string(), rest));
  }

  // With `frames = 4` and `stride = 2`, these keys give the middle one of the authors' three crops.
  static constexpr const char* one_crop = "starts = 'segments'\nclips = 2\nresize = 16\n";

  const Json expected = read_json_object(fixture("attentive/expected.json"));
};

}  // namespace reelmark::test
