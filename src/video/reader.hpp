#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/segment.hpp"
#include "video/frame_times.hpp"
#include "video/image.hpp"

namespace reelmark {

// One video is missing, truncated or undecodable. The message is the cause alone, without the path.
class VideoError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// For a folder whose rate plays no part. A job in which it does must state it.
constexpr double default_folder_fps = 30;

struct VideoSource {
  std::filesystem::path path;  // A video file, or a folder of JPEG or PNG frames.
  Segment segment;
  double folder_fps = default_folder_fps;  // A folder does not state its rate.
  // If set, tells whether the file or the folder still holds what it was identified by.
  std::function<bool()> is_unchanged;

  // After reading. Throws VideoError.
  void require_unchanged() const {
    if (is_unchanged && !is_unchanged()) throw VideoError("changed while it was being read");
  }
  // Given how many it was found to have. Throws VideoError.
  void require_frames(std::size_t count) const;
};

// Why a video with so many damaged frames is refused.
std::string cause_of_damage(std::size_t frames);

// Steps through the frames in the order of a sequential decode, on the thread that opened it. Throws
// VideoError.
class FrameReader {
 public:
  FrameReader() = default;
  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;
  virtual ~FrameReader() = default;

  // Decodes no more than a file's last frames. The count is usually right.
  virtual FrameTimes scan() = 0;
  // After survey(), and advance() to the end: the true count and times.
  virtual FrameTimes decoded() const = 0;

  // After survey(), and instead of advance(): gives `take` the `wanted` frames, which are sorted, decoding
  // only what they need. False if it cannot vouch for their being those of a sequential decode with the
  // surveyed count; what was taken is then void, and this reader still stands at the start.
  using Take = std::function<void(std::size_t frame, ImageView image)>;
  virtual bool pick(std::span<const std::size_t> /*wanted*/, const Take& /*take*/) { return false; }

  // False after the last frame.
  virtual bool advance() = 0;
  // The current frame, upright. Valid until the next call.
  virtual ImageView rgb() = 0;

  virtual std::string codec() const = 0;
  // Whether the container hides the frames' edges.
  virtual bool is_cropped() const { return false; }
  // How many frames the decoder has had to patch up or drop so far.
  virtual std::size_t damaged_frames() const = 0;
};

std::unique_ptr<FrameReader> open_video(const VideoSource& source);

// A folder's JPEG and PNG frames in natural order, without the optical flow and the like beside them.
std::vector<std::filesystem::path> frame_files(const std::filesystem::path& folder);

// FFmpeg's version, as it enters cache keys and results.
std::string decoder_version();

}  // namespace reelmark
