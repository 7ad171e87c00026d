#pragma once

#include "helpers/files.hpp"

namespace reelmark::test {

// In AVA's layout, under annotations/ and videos/, with a detector's boxes.csv. Every two seconds three
// quarters of the frame get a square. Action 1 is being red, 2 being blue, and 3 blinking. The detector finds
// the empty quarter too. The last of the videos is for validation.
void write_squares(const fs::path& folder, int videos, int seconds);

// One of UCFRep's MATLAB files. The bounds count from 1.
void write_cycles(const fs::path& file, const std::vector<int>& bounds);
// A bar that sweeps over the frame once in each `period` frames, with its MATLAB file.
void write_sweeps(const fs::path& video, const fs::path& file, int frames, int period);

// Writes stand-ins for the tasks other than recognition, where jobs/site.toml looks for them. UCF-101's
// videos must already be there.
void write_untrimmed_stand_ins(const fs::path& root);

}  // namespace reelmark::test
