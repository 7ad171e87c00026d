#include "engine/survey.hpp"

#include "store/feature_cache.hpp"
#include "core/bytes.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to decoding changes a video's frames or rate.
constexpr int survey_version = 1;
constexpr const char* array_name = "length";

// Shards hold floats, of which three carry a double exactly.
void split(double value, std::span<float> parts) {
  for (float& part : parts) value -= part = static_cast<float>(value);
}

double joined(std::span<const float> parts) { return static_cast<double>(parts[0]) + parts[1] + parts[2]; }

VideoArrays scan(const VideoSource& source) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  reader->scan();
  const bool is_folder =
      is_directory(source.path);  // Whose pictures are decoded only when they are asked for.
  for (bool is_first = true; reader->advance(); is_first = false) {
    if (is_first || is_folder) reader->rgb();
  }
  const FrameTimes times = reader->decoded();
  source.require_frames(times.frames);
  source.require_unchanged();
  Matrix length(2 + times.timestamps.size(), 3);
  split(static_cast<double>(times.frames), length.row(0));
  split(times.fps, length.row(1));
  for (std::size_t i = 0; i < times.timestamps.size(); ++i) split(times.timestamps[i], length.row(2 + i));
  return {.damaged_frames = reader->damaged_frames(), .arrays = {{array_name, length}}};
}

// For each sound video: its place, its damaged frames, how many numbers follow, and those of its array.
std::vector<double> read_lengths(const CachedStage& stage, std::span<const Digest> keys,
                                 const StageReport& report) {
  std::vector<std::size_t> sound;
  std::vector<Digest> sound_keys;
  for (std::size_t video = 0; video < keys.size(); ++video) {
    if (report.failures.contains(video)) continue;
    sound.push_back(video);
    sound_keys.push_back(keys[video]);
  }
  std::vector<double> numbers;
  const FeatureIndex index(stage.folder, stage.array, FeatureIndex::Mode::read);
  index.read(sound_keys, [&](std::size_t i, const Matrix& length) {
    for (const std::size_t count : {sound[i], index.damaged_frames(sound_keys[i]), length.rows})
      numbers.push_back(static_cast<double>(count));
    for (std::size_t row = 0; row < length.rows; ++row) numbers.push_back(joined(length.row(row)));
  });
  return numbers;
}

std::vector<VideoLength> unpack_lengths(std::span<const double> numbers, std::size_t videos) {
  std::vector<VideoLength> lengths(videos);
  while (!numbers.empty()) {
    const std::span own = numbers.subspan(3, static_cast<std::size_t>(numbers[2]));
    lengths[static_cast<std::size_t>(numbers[0])] = {{.frames = static_cast<std::size_t>(own[0]),
                                                      .fps = own[1],
                                                      .timestamps = {own.begin() + 2, own.end()}},
                                                     static_cast<std::uint64_t>(numbers[1])};
    numbers = numbers.subspan(3 + own.size());
  }
  return lengths;
}

}  // namespace

Survey survey_videos(const std::function<VideoSource(std::size_t)>& source, std::span<const Digest> keys,
                     const std::filesystem::path& cache, double shard_seconds, const Cluster& cluster) {
  const Json recipe = {{"survey", survey_version}, {"decoder", "FFmpeg " + decoder_version()}};
  const CachedStage stage{.name = "trial decoding",
                          .recipe = recipe,
                          .folder = recipe_folder(cache, recipe, "lengths"),
                          .array = array_name,
                          .shard_seconds = shard_seconds,
                          .workers = static_cast<std::size_t>(cluster.placement.threads)};
  const Group& world = cluster.world;
  const StageReport report = run_stage(stage, keys, world, [&]() -> VideoWork {
    return [&](std::size_t video, std::size_t) { return scan(source(video)); };
  });
  const auto lengths = world.is_root() ? read_lengths(stage, keys, report) : std::vector<double>();
  return {.lengths = unpack_lengths(values_from<double>(world.broadcast_bytes(std::string(bytes_of(lengths)))),
                                    keys.size()),
          .report = report};
}

}  // namespace reelmark
