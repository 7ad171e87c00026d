#pragma once

#include "data/rows.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

// The parts of a clip's name, such as abcdefghijk_E_000100_000130_A_0003_0005.
struct GymClip {
  std::string video;    // abcdefghijk
  std::string event;    // E_000100_000130
  std::string element;  // A_0003_0005
};

GymClip gym_clip_in(const std::string& name, const std::string& place);

// The times of FineGym's elements, from the publisher's annotation JSON or MMAction2's event_annotation.json.
// The numbers in a clip's name are only whole seconds. A missing time is an InputError at `place`.
class GymTimes {
 public:
  static const Names& file_names();
  explicit GymTimes(const fs::path& file);

  Segment in_event(const GymClip& clip, const std::string& place) const;
  Segment in_video(const GymClip& clip, const std::string& place) const;

  // Whole videos can be cut only if the file gives the events' start times.
  bool has_event_starts() const { return by_video_; }

 private:
  Segment span_at(const std::string& pointer, const GymClip& clip, const std::string& place) const;

  std::string file_name_;
  Records all_;
  bool by_video_;
};

}  // namespace reelmark::data
