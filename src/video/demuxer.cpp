#include "video/demuxer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/activity.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::video {
namespace {

// Without a whitelist, FFmpeg renders a text file as a video, and follows playlists to other files and hosts.
constexpr const char* video_containers =
    "mov,avi,matroska,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,gif,ivf,obu,h264,hevc,m4v,yuv4mpegpipe";

// What a writer that could not seek back leaves in the header.
constexpr std::int64_t unknown_avi_length = 1 << 30;
constexpr std::int64_t ivf_packet_header = 12;

ffmpeg::Owned<AVFormatContext> open_container(const std::filesystem::path& file) {
  ffmpeg::capture_log();
  ffmpeg::Owned<AVFormatContext> container = ffmpeg::own(avformat_alloc_context());
  container->protocol_whitelist = av_strdup("file");
  container->format_whitelist = av_strdup(video_containers);
  AVFormatContext* opened = container.release();  // FFmpeg frees it on failure.
  const int status = avformat_open_input(&opened, ("file:" + file.string()).c_str(), nullptr, nullptr);
  container.reset(opened);
  if (status == AVERROR(EINVAL)) throw VideoError("not a video file");
  ffmpeg::check(status, "cannot be opened");
  ffmpeg::check(avformat_find_stream_info(opened, nullptr), "cannot be read");
  return container;
}

bool is_format(const AVFormatContext& container, std::string_view name) {
  return std::string_view(container.iformat->name).starts_with(name);
}

// An AVI file numbers its packets, and not its frames. The numbers are the frames' too if the index is whole,
// and each packet gives one frame without reordering.
bool numbers_its_frames(const AVFormatContext& container, AVStream& stream) {
  constexpr std::array plain_codecs = {AV_CODEC_ID_MPEG4,     AV_CODEC_ID_H264,      AV_CODEC_ID_MJPEG,
                                       AV_CODEC_ID_MSMPEG4V2, AV_CODEC_ID_MSMPEG4V3, AV_CODEC_ID_FFV1,
                                       AV_CODEC_ID_HUFFYUV};
  constexpr int max_uncoded_bytes = 8;  // MPEG-4 marks a repeat with a bare header, which gives no frame.
  const AVCodecID codec = stream.codecpar->codec_id;
  const int entries = avformat_index_get_entries_count(&stream);
  if (std::ranges::count(plain_codecs, codec) == 0 || stream.codecpar->video_delay > 0 ||
      stream.start_time != 0 || entries == 0)
    return false;
  // A seek goes back to the other streams' chunks, and FFmpeg then counts the empty ones of the video twice.
  if (container.nb_streams > 1 && entries != stream.nb_frames) return false;
  for (int i = 0; i < entries && codec == AV_CODEC_ID_MPEG4; ++i) {
    if (avformat_index_get_entry(&stream, i)->size <= max_uncoded_bytes) return false;
  }
  const AVIndexEntry first = *avformat_index_get_entry(&stream, 0);
  return first.timestamp == 0 && (first.flags & AVINDEX_KEYFRAME) != 0 &&
         avformat_index_get_entry(&stream, entries - 1)->timestamp + 1 == stream.nb_frames;
}

}  // namespace

Demuxer::Demuxer(const std::filesystem::path& file) : file_(file), container_(open_container(file)) {
  const int index = av_find_best_stream(container_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  if (index < 0 || (container_->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0)
    throw VideoError("has no video stream");
  stream_ = container_->streams[index];
  const AVRational average = stream_->avg_frame_rate;
  fps_ = av_q2d(average.num > 0 ? average : av_guess_frame_rate(container_.get(), stream_, nullptr));
  if (!std::isfinite(fps_) || fps_ <= 0) throw VideoError("has no frame rate");
  is_numbered_avi_ = is_format(*container_, "avi") && numbers_its_frames(*container_, *stream_);
}

const AVStream* Demuxer::select_audio() {
  const int index = av_find_best_stream(container_.get(), AVMEDIA_TYPE_AUDIO, -1, stream_->index, nullptr, 0);
  if (index >= 0) sound_ = container_->streams[index];
  is_numbered_avi_ = false;  // Its sound has no timestamps.
  return sound_;
}

bool Demuxer::has_timestamps() const {
  if (is_numbered_avi_) return true;
  return !is_format(*container_, "avi") && (container_->iformat->flags & AVFMT_NOTIMESTAMPS) == 0 &&
         stream_->start_time != AV_NOPTS_VALUE;
}

std::optional<double> Demuxer::seconds(std::int64_t timestamp) const {
  if (timestamp == AV_NOPTS_VALUE || !has_timestamps()) return std::nullopt;
  return (static_cast<double>(timestamp) - static_cast<double>(stream_->start_time)) *
         av_q2d(stream_->time_base);
}

double Demuxer::packet_time() const {
  // An AVI file holds a frame for longer with empty chunks, which FFmpeg counts but does not deliver.
  if (is_format(*container_, "avi") && packet_->dts != AV_NOPTS_VALUE)
    return static_cast<double>(packet_->dts) * av_q2d(stream_->time_base);
  return seconds(packet_->pts).value_or(seconds(packet_->dts).value_or((packets_read_ - 1) / fps_));
}

// In other containers, where a seek lands and the times that follow depend on what was read before.
bool Demuxer::is_indexed() const {
  if (is_numbered_avi_) return true;
  return has_timestamps() && (is_format(*container_, "mov") || is_format(*container_, "matroska"));
}

AVPacket* Demuxer::next_packet() {
  if (std::exchange(holds_first_, false)) return packet_.get();
  const bool is_first = !std::exchange(moved_, true);
  const bool had_to_reopen = std::exchange(must_reopen_, true);  // It stays set if reading throws.
  AVPacket* packet = read_packet();
  must_reopen_ = had_to_reopen;
  if (packet == nullptr) return nullptr;
  for (const AVPacketSideDataType once : {AV_PKT_DATA_NEW_EXTRADATA, AV_PKT_DATA_PALETTE}) {
    if (av_packet_get_side_data(packet, once, nullptr) != nullptr) must_reopen_ = true;
  }
  if (is_first && is_indexed() && packet->pos >= 0 && packet->pts != AV_NOPTS_VALUE) {
    first_ = {.timestamp = packet->dts != AV_NOPTS_VALUE ? packet->dts : packet->pts,
              .position = packet->pos};
  }
  return packet;
}

AVPacket* Demuxer::read_packet() {
  while (true) {
    Activity::step();
    av_packet_unref(packet_.get());
    const int status = av_read_frame(container_.get(), packet_.get());
    if (status == AVERROR_EOF) {
      require_complete();
      return nullptr;
    }
    ffmpeg::check(status, "is truncated or corrupt");
    const bool cut_short = (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0 && avio_feof(container_->pb) != 0;
    if (cut_short) throw VideoError("is truncated: it ends in the middle of a packet");

    const AVStream* owner = container_->streams[packet_->stream_index];
    const auto latest = static_cast<double>(std::max({packet_->pts, packet_->dts, std::int64_t{0}}));
    const double end = (latest + static_cast<double>(packet_->duration)) * av_q2d(owner->time_base);
    reached_ = std::max(reached_, end);
    bytes_reached_ = std::max(bytes_reached_, packet_->pos + packet_->size);
    if (owner == stream_) {
      video_reached_ = std::max(video_reached_, end);
      ++packets_read_;
      if (is_numbered_avi_) packet_->pts = packet_->dts;
    }
    // To a decoder an empty packet means the end.
    if (owner == (sound_ != nullptr ? sound_ : stream_) && packet_->size > 0) return packet_.get();
  }
}

bool Demuxer::seek_to(std::int64_t timestamp) {
  moved_ = true;
  holds_first_ = false;
  packets_read_ = reached_ = video_reached_ = 0;
  return av_seek_frame(container_.get(), stream_->index, timestamp, AVSEEK_FLAG_BACKWARD) >= 0;
}

bool Demuxer::seek(double time) {
  if (!moved_ && is_indexed()) next_packet();  // Records the first packet for restart().
  if (moved_ && !is_reusable()) *this = Demuxer(file_);
  const double target = static_cast<double>(stream_->start_time) + time / av_q2d(stream_->time_base);
  constexpr double latest_timestamp = 0x1p62;
  return seek_to(static_cast<std::int64_t>(std::min(target, latest_timestamp)));
}

void Demuxer::restart() {
  if (!moved_ || holds_first_) return;
  holds_first_ = is_reusable() && seek_to(first_->timestamp) && next_packet() != nullptr &&
                 packet_->pos == first_->position;
  if (!holds_first_) *this = Demuxer(file_);
}

// The container's structure decides whether the file is truncated. A stated duration may be wrong, so it is
// used only if the structure leaves a doubt.
void Demuxer::require_complete() {
  using enum Ending::Kind;
  const AVIndexEntry* last = avformat_index_get_entry(stream_, avformat_index_get_entries_count(stream_) - 1);
  const std::int64_t size = avio_size(container_->pb);
  if (is_format(*container_, "mov") && last != nullptr && last->pos + last->size > size)
    throw VideoError("is truncated: its index points past its end");
  if (!ending_) ending_ = ending_of(file_, container_->iformat->name, stream_->id);
  // Nothing follows the last packet of these. An IVF packet's size leaves out its header.
  const bool has_bytes_left = (is_format(*container_, "yuv4mpegpipe") && bytes_reached_ < size) ||
                              (is_format(*container_, "ivf") && bytes_reached_ + ivf_packet_header < size);
  if (ending_->kind == cut || has_bytes_left)
    throw VideoError("is truncated: it ends in the middle of its packets");

  double promised = ending_->stated_seconds;
  double reached = reached_;
  if (is_format(*container_, "avi")) {
    const std::int64_t count =
        ending_->kind == whole && last != nullptr ? last->timestamp : stream_->nb_frames;
    promised = count < unknown_avi_length ? static_cast<double>(count) * av_q2d(stream_->time_base) : 0;
    reached = video_reached_;
  } else if (ending_->kind == whole || ending_->kind == unpadded) {
    return;
  } else if (promised == 0 && container_->duration_estimation_method != AVFMT_DURATION_FROM_BITRATE) {
    promised = static_cast<double>(container_->duration) / AV_TIME_BASE;
  }
  if (ending_->kind == shortened && promised <= 0)
    throw VideoError("is truncated: it is shorter than its header says");
  // Intact files can be a frame or two off. For example, HMDB51's headers count one frame too many.
  if (reached + std::max(3 / fps_, 0.1) < promised)
    fail<VideoError>("is truncated: it ends at {:.2f} s of {:.2f} s", reached, promised);
}

}  // namespace reelmark::video
