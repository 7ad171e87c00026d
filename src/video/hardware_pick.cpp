#include "video/hardware_pick.hpp"

#include <cstring>
#include <map>
#include <utility>

#include "video/decoder.hpp"

namespace reelmark::video {
namespace {

// The picture of a stream's first packet, even if the container hides it. Null if there is none.
const AVFrame* decode_alone(Decoder& decoder, const AVPacket& packet) {
  const auto shown = ffmpeg::own(av_packet_clone(&packet));
  shown->flags &= ~AV_PKT_FLAG_DISCARD;
  decoder.send(shown.get());
  decoder.send(nullptr);
  return decoder.receive();
}

// The CPU decodes each video's first picture too. It has the colour matrix, the range and the rotation as
// FFmpeg reads them, and it shows whether the hardware understands this stream.
ffmpeg::Owned<AVFrame> first_picture(const AVStream& stream, const AVPacket& packet) {
  Decoder decoder(stream.codecpar->codec_id, &stream);
  const AVFrame* frame = decode_alone(decoder, packet);
  if (frame == nullptr || decoder.damaged_frames() > 0) throw UnsupportedStream("a damaged first picture");
  if (frame->format != AV_PIX_FMT_YUV420P && frame->format != AV_PIX_FMT_YUVJ420P)
    throw UnsupportedStream("a pixel format other than 8-bit 4:2:0");
  if (decoder.crops()) throw UnsupportedStream("a crop in the container");
  if (av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX) != nullptr &&
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX) == nullptr)
    throw UnsupportedStream("a rotation that may change from picture to picture");
  return ffmpeg::own(av_frame_clone(frame));
}

bool same_planes(const AVFrame& a, const AVFrame& b) {
  if (a.width != b.width || a.height != b.height) return false;
  for (int plane = 0; plane < 3; ++plane) {
    const int shift = plane > 0 ? 1 : 0;
    for (std::ptrdiff_t y = 0; y < a.height >> shift; ++y) {
      if (std::memcmp(a.data[plane] + y * a.linesize[plane], b.data[plane] + y * b.linesize[plane],
                      a.width >> shift) != 0)
        return false;
    }
  }
  return true;
}

// The packet with an end of zeros, in which the CPU finds a picture and damage. An end that is too long takes
// the framing of later slices with it, and leaves no picture.
ffmpeg::Owned<AVPacket> spoiled(const AVStream& stream, const AVPacket& whole) {
  for (int length = whole.size / 2; length >= 8; length /= 2) {
    auto packet = ffmpeg::own(av_packet_clone(&whole));
    if (av_packet_make_writable(packet.get()) < 0) throw ffmpeg::OutOfMemory();
    std::fill_n(packet->data + packet->size - length, length, 0);
    Decoder decoder(stream.codecpar->codec_id, &stream);
    if (decode_alone(decoder, *packet) != nullptr && decoder.damaged_frames() > 0) return packet;
  }
  throw UnsupportedStream("a first picture that cannot show damage");
}

}  // namespace

void pick_on_hardware(HardwareDecoder& hardware, Demuxer& demuxer, std::span<const FrameMap::Step> steps,
                      std::span<const std::size_t> wanted, const FrameReader::Take& take) {
  ffmpeg::Owned<AVFrame> first;
  std::size_t sent = 0;
  const auto next = [&]() -> std::optional<HardwareDecoder::CodedPicture> {
    const AVPacket* packet = demuxer.next_packet();
    if ((packet == nullptr) != (sent == steps.size())) throw UnsupportedStream("a changing file");
    if (packet == nullptr) return std::nullopt;
    if (av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr)
      throw UnsupportedStream("parameters that change midway");
    if (sent++ > 0) return {{.packet = packet, .skip = steps[sent - 1].skip}};
    first = first_picture(demuxer.stream(), *packet);
    return {{.packet = packet, .skip = AVDISCARD_DEFAULT}};
  };

  RgbConverter converter;
  std::map<std::size_t, ffmpeg::Owned<AVFrame>> early;  // Decoded before a frame that is shown before them.
  hardware.decode(demuxer.stream(), next, [&](std::size_t packet, ffmpeg::Owned<AVFrame> picture) {
    if (packet == 0 && !same_planes(*picture, *first))
      throw HardwareError("its first picture differs from the CPU's");
    if (steps[packet].skip != AVDISCARD_DEFAULT) return;
    if (av_frame_copy_props(picture.get(), first.get()) < 0) throw ffmpeg::OutOfMemory();
    picture->format = first->format;
    early[steps[packet].frame] = std::move(picture);
    for (; !wanted.empty() && early.contains(wanted.front()); wanted = wanted.subspan(1))
      take(wanted.front(), converter.convert(*early.extract(wanted.front()).mapped()));
  });
  if (!wanted.empty()) throw HardwareError("it left out a picture");
}

void require_sense_of_damage(HardwareDecoder& hardware, Demuxer& demuxer) {
  const AVPacket* first = demuxer.next_packet();
  if (first == nullptr) throw UnsupportedStream("a changing file");
  const ffmpeg::Owned<AVPacket> packet = spoiled(demuxer.stream(), *first);
  std::optional<HardwareDecoder::CodedPicture> only = {{.packet = packet.get(), .skip = AVDISCARD_DEFAULT}};
  try {
    hardware.decode(demuxer.stream(), [&] { return std::exchange(only, std::nullopt); }, [](auto, auto) {});
  } catch (const DamagedPicture&) {
    return;
  }
  throw HardwareError("it does not report damage");
}

}  // namespace reelmark::video
