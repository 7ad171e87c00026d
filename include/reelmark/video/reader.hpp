#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "reelmark/core/segment.hpp"
#include "reelmark/video/frame_times.hpp"
#include "reelmark/video/image.hpp"

namespace reelmark::video {

class DecoderPool;

// One video is missing, truncated or undecodable. The message is the cause alone, without the path.
class VideoError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The frame rate of a folder when nothing depends on it. Otherwise the job must give `frame_rate`.
constexpr double default_folder_fps = 30;

struct VideoSource {
  std::filesystem::path path;  // A video file, or a folder of JPEG or PNG frames.
  Segment segment;
  double folder_fps = default_folder_fps;  // A folder does not state its rate.
  // If set, tells whether the file or folder is unchanged since it was hashed.
  std::function<bool()> is_unchanged;
  DecoderPool* decoders = nullptr;  // If set, a GPU may decode the video. The frames are the same.

  // Call this after reading. Throws VideoError.
  void require_unchanged() const {
    if (is_unchanged && !is_unchanged()) throw VideoError("changed while it was being read");
  }
  // Throws VideoError if `count`, the number of frames that were found, is 0.
  void require_frames(std::size_t count) const;
};

// The error message for a video with this many damaged frames.
std::string cause_of_damage(std::size_t frames);

// Steps through the frames in the order of a sequential decode, on the thread that opened it. Throws
// VideoError.
class FrameReader {
 public:
  FrameReader() = default;
  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;
  virtual ~FrameReader() = default;

  // Finds the frames' count and times from the packets, decoding at most the last few. The count is usually
  // right.
  virtual FrameTimes scan() = 0;
  // The true count and times. Call scan() first, and advance() to the end.
  virtual FrameTimes decoded() const = 0;

  // Gives `take` the sorted `wanted` frames, decoding only what they need. Call it after scan(), instead of
  // advance(). Returns false if it cannot guarantee that they equal those of a sequential decode. The caller
  // must then discard what it took, and the reader is still at the start.
  using Take = std::function<void(std::size_t frame, ImageView image)>;
  virtual bool pick(std::span<const std::size_t> /*wanted*/, const Take& /*take*/) { return false; }

  // False after the last frame.
  virtual bool advance() = 0;
  // The current frame, upright. Valid until the next call.
  virtual ImageView rgb() = 0;

  virtual std::string codec() const = 0;
  // Whether the container crops the frames.
  virtual bool is_cropped() const { return false; }
  // How many frames the decoder has concealed errors in or dropped so far.
  virtual std::size_t damaged_frames() const = 0;
};

std::unique_ptr<FrameReader> open_video(const VideoSource& source);

// A folder's JPEG and PNG frames in natural order, without the optical flow and the like beside them.
std::vector<std::filesystem::path> frame_files(const std::filesystem::path& folder);

// FFmpeg's version, as it enters cache keys and results.
std::string decoder_version();

}  // namespace reelmark::video
