#include <fmt/format.h>

#include <algorithm>

#include "reelmark/core/text.hpp"
#include "reelmark/video/frames.hpp"
#include "reelmark/video/reader.hpp"
#include "video/readers.hpp"
#include "video/sampling.hpp"

namespace reelmark::video {

void VideoSource::require_frames(std::size_t count) const {
  if (count == 0)
    throw VideoError(segment.whole() ? "has no frame that decodes" : "has no frame in the segment");
}

std::string cause_of_damage(std::size_t frames) {
  return fmt::format("has {}; allow_damaged = true uses it as FFmpeg repairs it",
                     counted(frames, "damaged frame"));
}

std::unique_ptr<FrameReader> open_video(const VideoSource& source) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(source.path, error);
  if (error) throw VideoError(error.message());
  if (is_directory(status)) return open_frame_folder(source);
  if (!is_regular_file(status)) throw VideoError("not a file or a folder");
  return open_video_file(source);
}

void read_frames(const VideoSource& source, std::size_t count, std::span<const std::size_t> wanted,
                 const std::function<void(std::size_t place, ImageView image)>& take) {
  std::size_t taken = 0;
  const auto offer = [&](std::size_t frame, ImageView image) {
    for (; taken < wanted.size() && wanted[taken] == frame; ++taken) take(taken, image);
  };
  std::vector distinct(wanted.begin(), wanted.end());
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const std::unique_ptr<FrameReader> reader = open_video(source);
  if (reader->scan().frames == count && reader->pick(distinct, offer)) return source.require_unchanged();
  taken = 0;
  for (std::size_t frame = 0; taken < wanted.size(); ++frame) {
    if (!reader->advance()) throw VideoError("changed while it was being read");
    if (wanted[taken] == frame) offer(frame, reader->rgb());
  }
  source.require_unchanged();
}

std::size_t read_chosen_frames(const VideoSource& source, const FrameChooser& choose,
                               const FrameReader::Take& take) {
  std::unique_ptr<FrameReader> reader = open_video(source);
  const auto decode = [&](const FrameTimes& times) {
    const std::vector<std::size_t> wanted = choose(times);
    for (std::size_t frame = 0; reader->advance(); ++frame) {
      if (std::ranges::binary_search(wanted, frame)) take(frame, reader->rgb());
    }
    return reader->decoded();
  };
  const FrameTimes scan = reader->scan();
  const std::vector<std::size_t> wanted = choose(scan);
  const FrameTimes found = !wanted.empty() && reader->pick(wanted, take) ? scan : decode(scan);
  source.require_frames(found.frames);
  if (found.frames != scan.frames) {
    reader.reset();
    reader = open_video(source);
    if (decode(found).frames != found.frames) throw VideoError("changed while it was being read");
  }
  source.require_unchanged();
  return reader->damaged_frames();
}

void FrameResizer::apply(ImageView image, std::uint8_t* out) {
  if (image.size != from_) resizer_.emplace(image.size, to_, Window{.size = to_}, filter_, antialias_);
  from_ = image.size;
  resizer_->apply(image, out);
}

void Cropper::apply(ImageView image, std::uint8_t* out) {
  if (image.size != from_) {
    const Size resized = resized_size(view_, image.size);
    resizers_.clear();
    for (const Window& window : crop_windows(view_, resized))
      resizers_.emplace_back(image.size, resized, window, view_.filter, view_.antialias);
    from_ = image.size;
  }
  for (int crop = 0; crop < view_.crops; ++crop)
    resizers_[crop].apply(image, out + crop * view_.crop.bytes());
}

}  // namespace reelmark::video
