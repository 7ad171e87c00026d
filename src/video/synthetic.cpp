#include "reelmark/video/synthetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ffmpeg.hpp"
#include "reelmark/support/csv.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/support/random.hpp"

namespace reelmark {
namespace {

using ffmpeg::check;
using std::numbers::pi;

constexpr int width = 96;
constexpr int height = 64;
constexpr int frame_count = 24;
constexpr AVRational frame_time = {1, 24};
constexpr std::array directions = {"east", "south-east", "south", "south-west",
                                   "west", "north-west", "north", "north-east"};

class VideoWriter {
 public:
  explicit VideoWriter(const fs::path& file) {
    ffmpeg::start_listening();
    const AVCodec* codec = avcodec_find_encoder(AV_CODEC_ID_MPEG4);
    if (codec == nullptr) fail("this FFmpeg has no MPEG-4 encoder");
    encoder_ = ffmpeg::own(avcodec_alloc_context3(codec));
    encoder_->width = width;
    encoder_->height = height;
    encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder_->time_base = frame_time;
    encoder_->max_b_frames = 2;
    encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER | AV_CODEC_FLAG_BITEXACT;
    check(avcodec_open2(encoder_.get(), codec, nullptr), action);

    AVFormatContext* container = nullptr;
    check(avformat_alloc_output_context2(&container, nullptr, "mp4", nullptr), action);
    container_.reset(container);
    AVStream* stream = avformat_new_stream(container, nullptr);
    if (stream == nullptr) throw std::bad_alloc();
    check(avcodec_parameters_from_context(stream->codecpar, encoder_.get()), action);
    check(avio_open(&container->pb, ("file:" + file.string()).c_str(), AVIO_FLAG_WRITE), action);
    check(avformat_write_header(container, nullptr), action);
  }

  // A null frame ends the file.
  void write(const AVFrame* frame) {
    check(avcodec_send_frame(encoder_.get(), frame), action);
    const auto packet = ffmpeg::own(av_packet_alloc());
    while (avcodec_receive_packet(encoder_.get(), packet.get()) == 0) {
      packet->duration = 1;
      av_packet_rescale_ts(packet.get(), frame_time, container_->streams[0]->time_base);
      check(av_interleaved_write_frame(container_.get(), packet.get()), action);
    }
    if (frame == nullptr) check(av_write_trailer(container_.get()), action);
  }

 private:
  static constexpr std::string_view action = "cannot write a synthetic video";

  ffmpeg::Owned<AVCodecContext> encoder_;
  ffmpeg::Owned<AVFormatContext> container_;
};

void write_stripes(const fs::path& file, double heading, RandomStream random) {
  const auto between = [&](double low, double high) { return low + (high - low) * random.uniform(); };
  const double angle = heading + between(-0.15, 0.15);
  const double wavelength = between(14, 18);
  const double cycles_per_frame = between(0.1, 0.14);
  const double phase = between(0, 1);
  const double contrast = between(70, 80);

  AtomicFile atomic(file);
  VideoWriter writer(atomic.temporary());
  for (int time = 0; time < frame_count; ++time) {
    const auto frame = ffmpeg::own(av_frame_alloc());
    frame->format = AV_PIX_FMT_YUV420P;
    frame->width = width;
    frame->height = height;
    frame->pts = time;
    if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const double cycles =
            (x * std::cos(angle) + y * std::sin(angle)) / wavelength - time * cycles_per_frame + phase;
        const double luma = 126 + contrast * std::sin(2 * pi * cycles) + between(-20, 20);
        frame->data[0][y * frame->linesize[0] + x] = static_cast<std::uint8_t>(luma);
      }
    }
    for (const int plane : {1, 2}) std::fill_n(frame->data[plane], frame->linesize[plane] * height / 2, 128);
    writer.write(frame.get());
  }
  writer.write(nullptr);
  atomic.commit();
}

}  // namespace

fs::path write_synthetic_videos(const fs::path& folder, int per_class, std::uint64_t seed) {
  std::string list = csv_line({"path", "label", "split"});
  for (std::size_t label = 0; label < directions.size(); ++label) {
    const std::string direction = directions.at(label);
    for (int i = 0; i < per_class; ++i) {
      const std::string name = fmt::format("{}/{:03}.mp4", direction, i);
      if (!fs::exists(folder / name)) {
        write_stripes(folder / name, static_cast<double>(label) * pi / 4, RandomStream(seed, direction, i));
      }
      list += csv_line({name, direction, i % 3 == 2 ? "test" : "train"});
    }
  }
  write_atomically(folder / "clips.csv", list);
  return folder / "clips.csv";
}

}  // namespace reelmark
