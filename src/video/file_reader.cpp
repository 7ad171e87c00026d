#include <sys/stat.h>

#include <array>
#include <boost/core/noncopyable.hpp>
#include <queue>
#include <utility>

#include "video/decoder.hpp"
#include "video/decoder_pool.hpp"
#include "video/demuxer.hpp"
#include "video/hardware_pick.hpp"
#include "video/packet_scan.hpp"
#include "video/quarantine.hpp"
#include "video/readers.hpp"

namespace reelmark::video {
namespace {

// A packet is stored at most this long before its picture is shown.
constexpr double reordering_seconds = 1;

// Owns a file's demuxer. After a segment, the demuxer stays open for the thread's next reader, because the
// index of an hour-long file takes longer to read than a segment takes to decode.
class OpenFile : private boost::noncopyable {
 public:
  explicit OpenFile(const VideoSource& source) : has_more_segments_(!source.segment.whole()) {
    const Version version = version_of(source.path);
    file_ = std::exchange(last(), {});
    if (file_.demuxer && file_.version == version && file_.path == source.path) {
      ffmpeg::capture_log();
    } else {
      file_ = {.path = source.path, .version = version, .demuxer = std::make_unique<Demuxer>(source.path)};
    }
  }
  ~OpenFile() {
    if (has_more_segments_ && file_.demuxer->is_reusable()) last() = std::move(file_);
  }

  Demuxer& demuxer() const { return *file_.demuxer; }

 private:
  using Version = std::array<std::int64_t, 4>;
  struct File {
    std::filesystem::path path;
    Version version{};
    std::unique_ptr<Demuxer> demuxer;
  };

  static Version version_of(const std::filesystem::path& file) {
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0) return {};
    return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
            status.st_ctim.tv_nsec};
  }

  static File& last() {
    thread_local File file;
    return file;
  }

  File file_;
  bool has_more_segments_;
};

// One pass over a file, from its start or from a seek.
class Pass {
 public:
  explicit Pass(Demuxer& source)
      : demuxer(source), decoder(demuxer.stream().codecpar->codec_id, &demuxer.stream()) {}

  // Moves `frame` and `time` on; `frame` is null at the end.
  void step() {
    while ((frame = decoder.receive()) == nullptr && !drained_) {
      const AVPacket* packet = demuxer.next_packet();
      drained_ = packet == nullptr;
      if (!drained_ && !demuxer.has_timestamps()) packet_times_.push(demuxer.packet_time());
      decoder.send(packet);
    }
    if (frame == nullptr) return;
    if (!packet_times_.empty()) {
      next_time_ = packet_times_.front();
      packet_times_.pop();
    }
    time = demuxer.seconds(frame->best_effort_timestamp).value_or(next_time_);
    next_time_ = time + 1 / demuxer.fps();
  }

  bool at_key_frame() const { return frame != nullptr && (frame->flags & AV_FRAME_FLAG_KEY) != 0; }

  Demuxer& demuxer;
  Decoder decoder;
  const AVFrame* frame = nullptr;
  double time = 0;

 private:
  std::queue<double> packet_times_;  // The times of the packets whose frames are still to come.
  double next_time_ = 0;
  bool drained_ = false;
};

// Decodes from the last key frame, which has `packets_before` it. Only damage that first appears in the last
// packet shows truncation.
void require_whole_last_frame(Demuxer& demuxer, std::size_t packets_before, std::size_t packets) {
  Decoder decoder(demuxer.stream().codecpar->codec_id, &demuxer.stream());
  bool is_damaged = false;
  for (std::size_t i = 0; i <= packets; ++i) {
    const AVPacket* packet = demuxer.next_packet();
    if (i < packets_before) continue;
    if (i + 1 == packets) is_damaged = decoder.damaged_frames() > 0;
    decoder.send(packet);
    while (decoder.receive() != nullptr) continue;
  }
  if (!is_damaged && decoder.damaged_frames() > 0)
    throw VideoError("is truncated: its last frame is not whole");
}

class FileReader final : public FrameReader {
 public:
  explicit FileReader(VideoSource source)
      : source_(std::move(source)), file_(source_), pass_(std::make_unique<Pass>(file_.demuxer())) {}

  FrameTimes scan() override {
    std::optional<Demuxer> spare;  // A pass that is under way must keep its place.
    Demuxer& scan = started_ ? spare.emplace(source_.path) : file_.demuxer();
    const auto rewind = [&] {
      const double from = source_.segment.start - reordering_seconds;
      if (!should_seek() || from <= 0 || !scan.seek(from)) scan.restart();
    };
    rewind();
    if (source_.segment.whole()) map_.emplace(scan.stream());
    PacketTimes times(scan);
    std::size_t packets = 0;
    std::optional<std::size_t> last_key;
    for (; const AVPacket* packet = scan.next_packet(); ++packets) {
      if (map_) map_->add(*packet);
      if ((packet->flags & AV_PKT_FLAG_KEY) != 0) last_key = packets;
      const double time = scan.packet_time();
      if (!is_before(scan.seconds(packet->dts).value_or(time - reordering_seconds), source_.segment.end))
        return scanned_ = times.frame_times(source_.segment.end);
      if ((packet->flags & AV_PKT_FLAG_DISCARD) == 0 && !is_before_start(time) &&
          is_before(time, source_.segment.end))
        times.add(*packet);
    }
    scanned_ = times.frame_times(source_.segment.end);
    if (last_key && scan.may_end_within_a_frame()) {
      rewind();
      require_whole_last_frame(scan, *last_key, packets);
    }
    return scanned_;
  }

  FrameTimes decoded() const override {
    return times_.size() == scanned_.frames ? scanned_ : corrected(scanned_, times_);
  }

  bool pick(std::span<const std::size_t> wanted, const Take& take) override {
    const auto steps = map_ ? map_->steps_for(wanted) : std::nullopt;
    if (!steps) return false;
    const auto on_cpu = [&](const Take& give) {
      pass_->demuxer.restart();
      if (follow(*steps, wanted, give)) return true;
      pass_ = std::make_unique<Pass>(file_.demuxer());
      return false;
    };
    const auto on_hardware = [&](HardwareDecoder& hardware, const Take& give) {
      pass_->demuxer.restart();
      pick_on_hardware(hardware, pass_->demuxer, *steps, wanted, give);
    };
    const auto check_damage = [&](HardwareDecoder& hardware) {
      pass_->demuxer.restart();
      require_sense_of_damage(hardware, pass_->demuxer);
    };
    if (source_.decoders == nullptr) return on_cpu(take);
    return source_.decoders->pick(
        {.on_hardware = on_hardware, .on_cpu = on_cpu, .check_damage = check_damage}, take);
  }

  bool advance() override {
    if (std::exchange(started_, true)) {
      pass_->step();
    } else {
      go_to_start();
    }
    if (pass_->frame == nullptr || !is_before(pass_->time, source_.segment.end)) return false;
    times_.push_back(pass_->time);
    return true;
  }

  ImageView rgb() override { return converter_.convert(*pass_->frame); }
  std::string codec() const override { return avcodec_get_name(pass_->demuxer.stream().codecpar->codec_id); }
  bool is_cropped() const override { return pass_->decoder.crops(); }
  std::size_t damaged_frames() const override { return pass_->decoder.damaged_frames(); }

 private:
  // Skipped packets are sent too, since they may hold the parameters of later ones.
  bool follow(std::span<const FrameMap::Step> steps, std::span<const std::size_t> wanted, const Take& take) {
    Decoder& decoder = pass_->decoder;
    std::int64_t latest = -1;
    // Decode to the end, since a frame that the decoder still holds may turn out to be damaged.
    for (std::size_t i = 0; i <= steps.size(); ++i) {
      AVPacket* packet = pass_->demuxer.next_packet();
      if ((packet == nullptr) != (i == steps.size())) return false;
      if (packet != nullptr) {
        packet->pts = steps[i].frame;  // The decoder copies this to the frame.
        decoder.skip(steps[i].skip);
      }
      decoder.send(packet);
      while (const AVFrame* frame = decoder.receive()) {
        if (frame->pts <= std::exchange(latest, frame->pts)) return false;
        if (wanted.empty() || std::cmp_not_equal(frame->pts, wanted.front())) continue;
        take(wanted.front(), converter_.convert(*frame));
        wanted = wanted.subspan(1);
      }
      if (decoder.damaged_frames() > 0) return false;
    }
    return wanted.empty();
  }

  bool should_seek() const { return source_.segment.start > 0 && pass_->demuxer.has_timestamps(); }
  bool is_before_start(double time) const {
    return source_.segment.start > 0 && is_before(time, source_.segment.start);
  }

  // A seek is trusted only if it gives a key frame that has a timestamp and is no later than the start.
  // Streams without an index can land anywhere, so each try aims earlier.
  bool seek_to_start() {
    for (const double lead : {0, 2, 8, 32}) {
      if (!should_seek() || lead >= source_.segment.start) break;
      if (pass_->demuxer.seek(source_.segment.start - lead)) pass_->step();
      if (pass_->at_key_frame() && pass_->frame->pts != AV_NOPTS_VALUE &&
          !is_before(source_.segment.start, pass_->time))
        return true;
      pass_ = std::make_unique<Pass>(file_.demuxer());
    }
    return false;
  }

  void go_to_start() {
    if (seek_to_start()) {
      pass_->decoder.forget_damage();
    } else {
      pass_->demuxer.restart();
      pass_->step();
    }
    for (; pass_->frame != nullptr && is_before_start(pass_->time); pass_->step()) {
      if (pass_->at_key_frame()) pass_->decoder.forget_damage();  // Earlier damage cannot reach the segment.
    }
  }

  VideoSource source_;
  Activity activity_ = decoding(source_);
  OpenFile file_;
  std::unique_ptr<Pass> pass_;
  std::optional<FrameMap> map_;
  FrameTimes scanned_;
  std::vector<double> times_;  // Of the frames so far.
  RgbConverter converter_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<FrameReader> open_video_file(const VideoSource& source) {
  if (std::error_code ignored; file_size(source.path, ignored) == 0) throw VideoError("is empty");
  return std::make_unique<FileReader>(source);
}

}  // namespace reelmark::video
