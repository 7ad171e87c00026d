#include "reelmark/pipeline/survey.hpp"

#include "reelmark/store/feature_cache.hpp"
#include "reelmark/support/bytes.hpp"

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

VideoArrays survey(const VideoSource& source) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  const double fps = reader->survey().fps;
  const bool is_folder =
      is_directory(source.path);  // Whose pictures are decoded only when they are asked for.
  std::size_t frames = 0;
  for (; reader->advance(); ++frames) {
    if (frames == 0 || is_folder) reader->rgb();
  }
  source.require_frames(frames);
  source.require_unchanged();
  Matrix length(2, 3);
  split(static_cast<double>(frames), length.row(0));
  split(fps, length.row(1));
  return {.damaged_frames = reader->damaged_frames(), .arrays = {{array_name, length}}};
}

std::vector<VideoLength> read_lengths(const CachedStage& stage, std::span<const Digest> keys,
                                      const StageReport& report) {
  std::vector<std::size_t> sound;
  std::vector<Digest> sound_keys;
  for (std::size_t video = 0; video < keys.size(); ++video) {
    if (report.failures.contains(video)) continue;
    sound.push_back(video);
    sound_keys.push_back(keys[video]);
  }
  std::vector<VideoLength> lengths(keys.size());
  const FeatureIndex index(stage.folder, stage.array, FeatureIndex::Mode::read);
  index.read(sound_keys, [&](std::size_t i, const Matrix& length) {
    lengths[sound[i]] = {.frames = static_cast<std::size_t>(joined(length.row(0))),
                         .fps = joined(length.row(1)),
                         .damaged_frames = index.damaged_frames(sound_keys[i])};
  });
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
    return [&](std::size_t video, std::size_t) { return survey(source(video)); };
  });
  const auto lengths = world.is_root() ? read_lengths(stage, keys, report) : std::vector<VideoLength>();
  return {.lengths = values_from<VideoLength>(world.broadcast(std::string(bytes_of(lengths)))),
          .report = report};
}

}  // namespace reelmark
