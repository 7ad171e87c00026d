#pragma once

#include <map>

#include "video/decoder.hpp"
#include "video/hardware_decoder.hpp"

namespace reelmark::simulator {

// Stands in for NVDEC, with FFmpeg's decoder.
class FakeDecoder final : public video::HardwareDecoder {
 public:
  // Called before each picture is given, with how many of the video's came before. It may spoil it or throw.
  using Tamper = std::function<void(std::size_t before, AVFrame& picture)>;

  explicit FakeDecoder(Tamper tamper = {}, bool reports_damage = true)
      : tamper_(std::move(tamper)), reports_damage_(reports_damage) {}

  void decode(const AVStream& stream, const Next& next, const Take& take) override {
    video::Decoder decoder(stream.codecpar->codec_id, &stream);
    std::map<std::size_t, video::ffmpeg::Owned<AVFrame>> wanted;
    bool has_more = true;
    for (std::int64_t number = 0; has_more; ++number) {
      const std::optional<CodedPicture> coded = next();
      has_more = coded.has_value();
      const auto packet = has_more ? numbered(*coded, number) : nullptr;
      if (has_more) decoder.skip(coded->skip);
      decoder.send(packet.get());
      while (const AVFrame* frame = decoder.receive()) {
        require_supported(*frame, wanted.empty());
        if (frame->pts >= 0) wanted[frame->pts] = bare_copy(*frame);
      }
      if (reports_damage_ && decoder.damaged_frames() > 0)
        throw video::DamagedPicture("a picture is damaged");
    }
    std::size_t given = 0;
    for (auto& [packet, picture] : wanted) {
      if (tamper_) tamper_(given++, *picture);
      take(packet, std::move(picture));
    }
  }

 private:
  static video::ffmpeg::Owned<AVPacket> numbered(CodedPicture coded, std::int64_t number) {
    auto packet = video::ffmpeg::own(av_packet_clone(coded.packet));
    packet->flags &= ~AV_PKT_FLAG_DISCARD;
    packet->pts = coded.skip == AVDISCARD_DEFAULT ? number : -1;
    return packet;
  }

  void require_supported(const AVFrame& frame, bool is_first) {
    const std::array<int, 3> format = {frame.width, frame.height, frame.colorspace};
    if (is_first) format_ = format;
    if (format != format_ || (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0)
      throw video::UnsupportedStream("this stream");
  }

  static video::ffmpeg::Owned<AVFrame> bare_copy(const AVFrame& frame) {
    auto copy = video::ffmpeg::own(av_frame_alloc());
    copy->format = frame.format;
    copy->width = frame.width;
    copy->height = frame.height;
    if (av_frame_get_buffer(copy.get(), 0) < 0 || av_frame_copy(copy.get(), &frame) < 0)
      throw std::bad_alloc();
    copy->format = AV_PIX_FMT_YUV420P;
    return copy;
  }

  Tamper tamper_;
  bool reports_damage_;
  std::array<int, 3> format_{};
};

}  // namespace reelmark::simulator
