#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>
#include <set>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"
#include "video/decoder.hpp"
#include "video/folder_snapshot.hpp"
#include "video/quarantine.hpp"
#include "video/readers.hpp"

namespace reelmark::video {
namespace {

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
    const AVCodecID codec = bytes.starts_with("\x89PNG") ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG;
    Decoder decoder(codec, nullptr);
    decoder.send(packet.get());
    const AVFrame* frame = decoder.receive();
    if (frame == nullptr || decoder.damaged_frames() > 0)
      throw VideoError("is truncated or is not a picture");
    return use(codec, *frame);
  } catch (const std::runtime_error& error) {
    fail<VideoError>("its frame {} {}", file.filename().string(), error.what());
  }
}

// Whether it is stored with one channel.
bool is_grey_picture(const fs::path& file) {
  return with_picture(file, [](AVCodecID /*codec*/, const AVFrame& frame) {
    return av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format))->nb_components < 3;
  });
}

// Reads only the pictures that are asked for.
class FolderReader final : public FrameReader {
 public:
  explicit FolderReader(const VideoSource& source)
      : folder_(source.path),
        fps_(source.folder_fps),
        activity_(decoding(source)),
        known_(KnownFolder::find(folder_)) {
    if (known_) sequence_ = known_->snapshot.sequence;
    if (!sequence_) listed_ = frame_files(folder_);
    const auto all = std::views::iota(std::size_t{0}, sequence_ ? sequence_->frames : listed_.size());
    if (all.empty()) throw VideoError("is a folder with no JPEG or PNG frames");
    const auto frames_before = [&](double time) -> std::size_t {
      const auto is_earlier = [&](std::size_t i) { return is_before(static_cast<double>(i) / fps_, time); };
      return all.size() - static_cast<std::size_t>(all.end() - std::ranges::partition_point(all, is_earlier));
    };
    first_ = frames_before(source.segment.start);
    frames_ = std::max(first_, frames_before(source.segment.end)) - first_;
  }

  FrameTimes scan() override { return decoded(); }
  FrameTimes decoded() const override { return {.frames = frames_, .fps = fps_}; }
  bool advance() override { return ++position_ <= frames_; }
  std::string codec() const override { return avcodec_get_name(codec_); }
  std::size_t damaged_frames() const override { return 0; }

  ImageView rgb() override {
    const std::size_t frame_number = first_ + position_ - 1;
    const fs::path file = sequence_ ? folder_ / sequence_->name(frame_number) : listed_.at(frame_number);
    return with_picture(file, [&](AVCodecID codec, const AVFrame& frame) {
      if (known_) known_->check_frame(file);
      codec_ = codec;
      return converter_.convert(frame);
    });
  }

 private:
  fs::path folder_;
  double fps_;
  Activity activity_;
  std::shared_ptr<KnownFolder> known_;
  std::optional<FrameSequence> sequence_;
  std::vector<fs::path> listed_;  // All the folder's frames, unless `sequence_` names them.
  std::size_t first_ = 0;
  std::size_t frames_ = 0;
  std::size_t position_ = 0;
  AVCodecID codec_ = AV_CODEC_ID_MJPEG;
  RgbConverter converter_;
};

// Pictures whose names differ only in their numbers.
struct Series {
  std::string pattern;  // With a # for each number.
  std::vector<fs::path> files;
  std::set<std::string> numbers;  // The last in each name.

  bool is_named(const Names& words) const {
    const Names own = ascii_words(pattern);
    return std::ranges::find_first_of(own, words) != own.end();
  }
};

std::vector<fs::path> pictures_in(const fs::path& folder) {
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
  return files;
}

std::vector<Series> series_of(std::vector<fs::path> files) {
  std::map<std::string, Series> by_pattern;
  for (fs::path& file : files) {
    std::string pattern;
    std::string number;
    for (const char letter : file.filename().string()) {
      const bool is_digit = letter >= '0' && letter <= '9';
      if (!is_digit || !pattern.ends_with('#')) {
        pattern += is_digit ? '#' : letter;
        if (is_digit) number.clear();
      }
      if (is_digit && (letter != '0' || !number.empty())) number += letter;
    }
    Series& series = by_pattern[pattern];
    series.files.push_back(std::move(file));
    if (pattern.find('#') != std::string::npos) series.numbers.insert(std::move(number));
  }
  std::vector<Series> all;
  for (auto& [pattern, series] : by_pattern) all.emplace_back(std::move(series)).pattern = pattern;
  return all;
}

// Whether two series share frame numbers, as RGB and optical flow do. Many series mean that the names contain
// a label or a hash, and all are then frames.
bool run_side_by_side(const std::vector<Series>& all) {
  constexpr std::size_t max_series = 8;
  if (all.size() < 2 || all.size() > max_series) return false;
  std::set<std::string> seen;
  std::size_t listed = 0;
  for (const Series& series : all) {
    seen.insert(series.numbers.begin(), series.numbers.end());
    listed += series.numbers.size();
  }
  return listed > all.size() && seen.size() < listed;
}

// Removes the series for which `is_other` holds, unless that would leave none.
template <class Predicate>
void set_aside(std::vector<Series>& all, Predicate is_other) {
  std::vector<Series> kept;
  if (all.size() > 1) std::ranges::remove_copy_if(all, std::back_inserter(kept), is_other);
  if (!kept.empty()) all = std::move(kept);
}

// Removes optical flow and grey series. Flow is computed between frames, so its two series are one picture
// shorter than the video.
void keep_the_frames(std::vector<Series>& all) {
  set_aside(all, [](const Series& series) {
    return series.is_named({"flow", "flowx", "flowy", "flowu", "flowv", "optflow", "opticalflow"});
  });
  set_aside(all, [&](const Series& series) {
    const auto of_length = [&](std::size_t length) {
      return std::ranges::count(all, length, [](const Series& other) { return other.files.size(); });
    };
    return of_length(series.files.size()) == 2 && of_length(series.files.size() + 1) == 1;
  });
  set_aside(all, [](const Series& series) { return is_grey_picture(std::ranges::min(series.files)); });
  if (all.size() == 1) return;
  Names patterns;
  for (const Series& series : all) patterns.push_back(series.pattern);
  fail<VideoError>("has several series of pictures ({}); give the video's frames a folder of their own",
                   fmt::join(patterns, ", "));
}

}  // namespace

std::unique_ptr<FrameReader> open_frame_folder(const VideoSource& source) {
  return std::make_unique<FolderReader>(source);
}

std::vector<fs::path> frame_files(const fs::path& folder) {
  std::vector<Series> all = series_of(pictures_in(folder));
  // Leave out a cover picture or a thumbnail.
  const auto is_cover = [](const Series& series) {
    const Names words = {"cover", "poster", "preview", "thumb", "thumbnail"};
    return series.numbers.empty() || (series.numbers.size() == 1 && series.is_named(words));
  };
  if (std::ranges::any_of(all, [](const Series& series) { return series.numbers.size() > 1; }))
    set_aside(all, is_cover);
  if (run_side_by_side(all)) keep_the_frames(all);
  std::vector<fs::path> files;
  for (Series& series : all) std::ranges::move(series.files, std::back_inserter(files));
  std::ranges::sort(files, natural_less,
                    [](const fs::path& file) { return std::string_view(file.native()); });
  return files;
}

}  // namespace reelmark::video
