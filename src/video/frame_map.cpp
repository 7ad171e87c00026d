#include "video/frame_map.hpp"

#include <algorithm>
#include <numeric>

namespace reelmark::video {

FrameMap::FrameMap(const AVStream& stream) : delay_(stream.codecpar->video_delay) {
  if (stream.codecpar->codec_id != AV_CODEC_ID_H264) return;
  context_ = ffmpeg::own(avcodec_alloc_context3(nullptr));
  ffmpeg::check(avcodec_parameters_to_context(context_.get(), stream.codecpar), "cannot be decoded");
  parser_.reset(av_parser_init(AV_CODEC_ID_H264));
  if (parser_) parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
}

void FrameMap::add(const AVPacket& packet) {
  if (!parser_) return;
  constexpr int unparsed = -1;
  parser_->output_picture_number = unparsed;
  std::uint8_t* data = nullptr;
  int size = 0;
  av_parser_parse2(parser_.get(), context_.get(), &data, &size, packet.data, packet.size, AV_NOPTS_VALUE,
                   AV_NOPTS_VALUE, 0);
  const int order = parser_->output_picture_number;
  const bool restart = parser_->key_frame == 1 && parser_->pict_type == AV_PICTURE_TYPE_I && order == 0;
  if (order < 0 || (pictures_.empty() && !restart) ||
      parser_->picture_structure != AV_PICTURE_STRUCTURE_FRAME || (packet.flags & AV_PKT_FLAG_CORRUPT) != 0) {
    parser_.reset();
    return;
  }
  pictures_.push_back(
      {.order = order, .restart = restart, .hidden = (packet.flags & AV_PKT_FLAG_DISCARD) != 0});
}

// Numbers the pictures from one restart to the next in display order.
bool FrameMap::number_frames(std::size_t begin, std::size_t end, std::int64_t& next,
                             std::vector<Step>& steps) const {
  std::vector<std::size_t> shown(end - begin);
  std::iota(shown.begin(), shown.end(), begin);
  std::ranges::sort(shown, {}, [&](std::size_t packet) { return pictures_[packet].order; });
  std::size_t latest = begin;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const Picture& picture = pictures_[shown[i]];
    latest = std::max(latest, shown[i]);
    // The decoder drops a picture that arrives too late for its reorder buffer.
    const bool late = latest > begin + i + delay_;
    if (late || (i > 0 && picture.order == pictures_[shown[i - 1]].order)) return false;
    if (!picture.hidden) steps[shown[i]].frame = next++;
  }
  return true;
}

std::optional<std::vector<FrameMap::Step>> FrameMap::steps_for(std::span<const std::size_t> wanted) const {
  if (!parser_) return std::nullopt;
  std::vector<Step> steps(pictures_.size());
  std::int64_t frames = 0;
  for (std::size_t begin = 0, end = 1; end <= pictures_.size(); ++end) {
    if (end < pictures_.size() && !pictures_[end].restart) continue;
    if (!number_frames(begin, end, frames, steps)) return std::nullopt;
    begin = end;
  }
  bool needed_later = false;
  for (std::size_t i = steps.size(); i-- > 0;) {
    const bool is_wanted =
        steps[i].frame >= 0 && std::ranges::binary_search(wanted, static_cast<std::size_t>(steps[i].frame));
    if (is_wanted || needed_later) steps[i].skip = is_wanted ? AVDISCARD_DEFAULT : AVDISCARD_NONREF;
    needed_later = (needed_later || is_wanted) && !pictures_[i].restart;
  }
  return steps;
}

}  // namespace reelmark::video
