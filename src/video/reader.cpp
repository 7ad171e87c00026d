#include "reelmark/video/reader.hpp"

#include "readers.hpp"

namespace reelmark {

std::unique_ptr<FrameReader> open_video(const VideoSource& source) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(source.path, error);
  if (error) throw VideoError(error.message());
  if (is_directory(status)) return open_frame_folder(source);
  if (!is_regular_file(status)) throw VideoError("not a file or a folder");
  return open_video_file(source);
}

}  // namespace reelmark
