#include "reelmark/video/reader.hpp"

#include <fmt/format.h>

#include "reelmark/core/text.hpp"
#include "video/readers.hpp"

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

}  // namespace reelmark::video
