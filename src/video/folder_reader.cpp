#include <cstring>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "video/decoder.hpp"
#include "video/quarantine.hpp"
#include "video/readers.hpp"
#include "video/rgb_converter.hpp"

namespace reelmark::video {
namespace {

AVCodecID codec_of_picture(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG;
}

// Returns what `use` makes of the file's codec and its decoded picture.
template <class Use>
auto with_picture(const fs::path& file, Use use) {
  Activity::step();
  try {
    const std::string bytes = read_bytes(file);
    ffmpeg::capture_log();
    const auto packet = ffmpeg::own(av_packet_alloc());
    ffmpeg::check(av_new_packet(packet.get(), static_cast<int>(bytes.size())), "is too large");
    std::memcpy(packet->data, bytes.data(), static_cast<std::size_t>(packet->size));
    Decoder decoder(codec_of_picture(bytes), nullptr);
    decoder.send(packet.get());
    const AVFrame* frame = decoder.receive();
    if (frame == nullptr || decoder.damaged_frames() > 0)
      throw VideoError("is truncated or is not a picture");
    return use(codec_of_picture(bytes), *frame);
  } catch (const std::runtime_error& error) {
    fail<VideoError>("its frame {} {}", file.filename().string(), error.what());
  }
}

// Reads only the pictures that are asked for.
class FolderReader final : public FrameReader {
 public:
  explicit FolderReader(const VideoSource& source) : fps_(source.folder_fps), activity_(decoding(source)) {
    const std::vector<fs::path> all = frame_files(source.path);
    if (all.empty()) throw VideoError("is a folder with no JPEG or PNG frames");
    for (std::size_t i = 0; i < all.size(); ++i) {
      const double time = static_cast<double>(i) / source.folder_fps;
      if (!is_before(time, source.segment.start) && is_before(time, source.segment.end))
        files_.push_back(all[i]);
    }
  }

  FrameTimes scan() override { return decoded(); }
  FrameTimes decoded() const override { return {.frames = files_.size(), .fps = fps_}; }
  bool advance() override { return ++position_ <= files_.size(); }
  std::string codec() const override { return avcodec_get_name(codec_); }
  std::size_t damaged_frames() const override { return 0; }

  ImageView rgb() override {
    const fs::path& file = files_.at(position_ - 1);
    return with_picture(file, [&](AVCodecID codec, const AVFrame& frame) {
      codec_ = codec;
      return converter_.convert(frame);
    });
  }

 private:
  double fps_;
  Activity activity_;
  std::vector<fs::path> files_;
  std::size_t position_ = 0;
  AVCodecID codec_ = AV_CODEC_ID_MJPEG;
  RgbConverter converter_;
};

}  // namespace

bool is_grey_picture(const fs::path& file) {
  return with_picture(file, [](AVCodecID /*codec*/, const AVFrame& frame) {
    return av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format))->nb_components < 3;
  });
}

std::unique_ptr<FrameReader> open_frame_folder(const VideoSource& source) {
  return std::make_unique<FolderReader>(source);
}

}  // namespace reelmark::video
