#include "data/finegym_times.hpp"

#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

constexpr const char* events_file = "event_annotation.json";

std::optional<int> whole_start_of(std::string_view event) {
  return parse_number<int>(event.substr(2, event.find('_', 2) - 2));
}

}  // namespace

GymClip gym_clip_in(const std::string& name, const std::string& place) {
  const std::size_t event = name.rfind("_E_");
  const std::size_t element = name.rfind("_A_");
  if (event != std::string::npos && element != std::string::npos && event > 0 && event + 3 < element) {
    GymClip clip{.video = name.substr(0, event),
                 .event = name.substr(event + 1, element - event - 1),
                 .element = name.substr(element + 1)};
    if (whole_start_of(clip.event)) return clip;
  }
  fail<InputError>("{}: expected a clip named like abcdefghijk_E_000100_000130_A_0003_0005; found '{}'",
                   place, name);
}

const Names& GymTimes::file_names() {
  static const Names names = {"finegym_annotation_info_v1.0.json", "finegym_annotation_info_v1.1.json",
                              "annotation.json", events_file};
  return names;
}

GymTimes::GymTimes(const fs::path& file)
    : file_name_(file.filename().string()), all_(read_json(file)), by_video_(file_name_ != events_file) {
  if (!all_.is_object()) fail<InputError>("{}: expected a JSON object", file.string());
}

// From the start of the first stage to the end of the last.
Segment GymTimes::span_at(const std::string& pointer, const GymClip& clip, const std::string& place) const {
  try {
    const Records& stages = all_.at(Records::json_pointer(pointer + "/timestamps"));
    const Segment span{.start = stages.at(0).at(0).get<double>(),
                       .end = stages.at(stages.size() - 1).at(1).get<double>()};
    if (span.start >= 0 && span.start < span.end) return span;
    fail<InputError>("{}: {} has the times {} to {} at {}", place, file_name_, span.start, span.end, pointer);
  } catch (const Records::exception&) {
    fail<InputError>("{}: {} has no timestamps for {}_{}_{}", place, file_name_, clip.video, clip.event,
                     clip.element);
  }
}

Segment GymTimes::in_event(const GymClip& clip, const std::string& place) const {
  return span_at(by_video_ ? fmt::format("/{}/{}/segments/{}", clip.video, clip.event, clip.element)
                           : fmt::format("/{}_{}/{}", clip.video, clip.event, clip.element),
                 clip, place);
}

Segment GymTimes::in_video(const GymClip& clip, const std::string& place) const {
  const Segment element = in_event(clip, place);
  if (!by_video_) {
    fail<InputError>("{}: {} does not say when events start, so it cannot cut a whole video; add {}", place,
                     file_name_, file_names()[0]);
  }
  const double start = span_at(fmt::format("/{}/{}", clip.video, clip.event), clip, place).start;
  return {.start = start + element.start, .end = start + element.end};
}

}  // namespace reelmark::data
