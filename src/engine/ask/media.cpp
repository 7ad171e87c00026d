#include "engine/ask/media.hpp"
#include <map>
#include "core/base64.hpp"
#include "video/pictures.hpp"
#include "video/sound.hpp"

namespace reelmark::engine {
namespace {

constexpr double max_sound_seconds = 3600;

Media::Part picture_part(const std::string& jpeg) {
  return std::make_shared<std::string>(R"({"type":"image_url","image_url":{"url":"data:image/jpeg;base64,)" +
                                       base64(jpeg) + R"("}},)");
}

Media::Part sound_part(const VideoSource& source, double seconds) {
  return std::make_shared<std::string>(R"({"type":"input_audio","input_audio":{"format":"wav","data":")" +
                                       base64(wav_file(read_sound(source, seconds), sound_rate)) + R"("}},)");
}

}  // namespace

PreparedVideo prepare_video(std::span<const VideoInput* const> inputs) {
  std::map<Digest, const VideoInput*> distinct;
  for (const VideoInput* input : inputs) distinct.emplace(input->digest(), input);
  std::map<std::size_t, std::map<int, Media::Part>> pictures;  // By frame and short side.
  std::map<int, JpegEncoder> encoders;
  FrameTimes length;
  PreparedVideo prepared;
  const auto choose = [&](const FrameTimes& scan) {
    length = scan;
    pictures.clear();
    prepared.bytes = 0;
    for (const auto& [digest, input] : distinct) {
      for (const std::size_t frame : input->frames.frames(scan)) pictures[frame][input->short_side];
    }
    std::vector<std::size_t> wanted;
    for (const auto& [frame, sizes] : pictures) wanted.push_back(frame);
    return wanted;
  };
  const VideoInput& first = *inputs[0];
  const std::size_t damaged =
      read_chosen_frames(first.source, choose, [&](std::size_t frame, ImageView image) {
        for (auto& [side, part] : pictures.at(frame)) {
          part = picture_part(encoders.try_emplace(side, side).first->second(image));
          prepared.bytes += part->size();
        }
      });
  if (damaged > 0 && !first.allows_damage) throw VideoError(cause_of_damage(damaged));

  for (const auto& [digest, input] : distinct) {
    Media& media = prepared.media[digest];
    for (const std::size_t frame : input->frames.frames(length))
      media.pictures.push_back(pictures.at(frame).at(input->short_side));
    if (!input->with_sound) continue;
    const auto& cut = input->frames.cut_at;
    try {
      media.sound = sound_part(first.source, cut ? length.start_of(*cut) : max_sound_seconds);
      prepared.bytes += media.sound->size();
    } catch (const VideoError& error) {
      media.fault = error.what();
    }
  }
  return prepared;
}

}  // namespace reelmark::engine
