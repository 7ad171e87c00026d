#include "reelmark/video/frames.hpp"

#include <algorithm>

namespace reelmark {

void read_frames(const VideoSource& source, std::size_t count, std::span<const std::size_t> wanted,
                 const std::function<void(std::size_t place, ImageView image)>& take) {
  std::size_t taken = 0;
  const auto offer = [&](std::size_t frame, ImageView image) {
    for (; taken < wanted.size() && wanted[taken] == frame; ++taken) take(taken, image);
  };
  std::vector distinct(wanted.begin(), wanted.end());
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const std::unique_ptr<FrameReader> reader = open_video(source);
  if (reader->survey().frames == count && reader->pick(distinct, offer)) return source.require_unchanged();
  taken = 0;
  for (std::size_t frame = 0; taken < wanted.size(); ++frame) {
    if (!reader->advance()) throw VideoError("changed while it was being read");
    if (wanted[taken] == frame) offer(frame, reader->rgb());
  }
  source.require_unchanged();
}

void Squasher::apply(ImageView image, std::uint8_t* out) {
  if (image.size != from_) resizer_.emplace(image.size, to_, Window{.size = to_}, filter_, antialias_);
  from_ = image.size;
  resizer_->apply(image, out);
}

}  // namespace reelmark
