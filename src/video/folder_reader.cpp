#include <algorithm>
#include <cstring>

#include "decoder.hpp"
#include "readers.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/support/text.hpp"
#include "reelmark/video/quarantine.hpp"
#include "rgb_converter.hpp"

namespace reelmark {
namespace {

// Reads only the pictures that are asked for.
class FolderReader final : public FrameReader {
 public:
  explicit FolderReader(const VideoSource& source) : activity_(decoding(source)), fps_(source.folder_fps) {
    const std::vector<fs::path> all = frame_files(source.path);
    if (all.empty()) throw VideoError("is a folder with no JPEG or PNG frames");
    for (std::size_t i = 0; i < all.size(); ++i) {
      const double time = static_cast<double>(i) / fps_;
      if (!is_before(time, source.segment.start) && is_before(time, source.segment.end))
        files_.push_back(all[i]);
    }
  }

  Survey survey() override { return {.frames = files_.size(), .fps = fps_}; }
  bool advance() override { return ++position_ <= files_.size(); }
  std::string codec() const override { return avcodec_get_name(codec_); }
  std::size_t damaged_frames() const override { return 0; }

  ImageView rgb() override {
    const fs::path& file = files_.at(position_ - 1);
    Activity::step();
    try {
      return decode(read_bytes(file));
    } catch (const std::runtime_error& error) {
      fail<VideoError>("its frame {} {}", file.filename().string(), error.what());
    }
  }

 private:
  ImageView decode(const std::string& bytes) {
    ffmpeg::start_listening();
    codec_ = bytes.starts_with("\x89PNG") ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG;
    const auto packet = ffmpeg::own(av_packet_alloc());
    ffmpeg::check(av_new_packet(packet.get(), static_cast<int>(bytes.size())), "is too large");
    std::memcpy(packet->data, bytes.data(), static_cast<std::size_t>(packet->size));
    Decoder decoder(codec_, nullptr);
    decoder.send(packet.get());
    const AVFrame* frame = decoder.receive();
    if (frame == nullptr || decoder.damaged_frames() > 0)
      throw VideoError("is truncated or is not a picture");
    return converter_.convert(*frame);
  }

  Activity activity_;
  double fps_;
  std::vector<fs::path> files_;
  std::size_t position_ = 0;
  AVCodecID codec_ = AV_CODEC_ID_MJPEG;
  RgbConverter converter_;
};

}  // namespace

std::vector<fs::path> frame_files(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string extension = lower_case(entry.path().extension().string());
      const bool hidden = entry.path().filename().string().starts_with('.');  // Such as macOS's "._" twins.
      if (!hidden && (extension == ".jpg" || extension == ".jpeg" || extension == ".png"))
        files.push_back(entry);
    }
  } catch (const fs::filesystem_error& error) {
    throw VideoError(error.code().message());
  }
  std::ranges::sort(files, natural_less,
                    [](const fs::path& file) { return std::string_view(file.native()); });
  return files;
}

std::unique_ptr<FrameReader> open_frame_folder(const VideoSource& source) {
  return std::make_unique<FolderReader>(source);
}

}  // namespace reelmark
