#include "dist/messages.hpp"
#include "engine/nodes.hpp"
#include "video/decoder.hpp"

namespace reelmark::engine {
namespace {

// Raise this whenever a change to decoding changes a video's frames or rate.
constexpr int frame_times_version = 1;

// Shards hold floats, and three of them carry a double exactly. The rows are the count, the rate and any
// timestamps.
Matrix as_floats(const FrameTimes& times) {
  std::vector<double> numbers = {static_cast<double>(times.frames), times.fps};
  numbers.insert(numbers.end(), times.timestamps.begin(), times.timestamps.end());
  Matrix stored(numbers.size(), 3);
  for (std::size_t row = 0; row < stored.rows; ++row) {
    for (float& part : stored.row(row)) numbers[row] -= part = static_cast<float>(numbers[row]);
  }
  return stored;
}

FrameTimes from_floats(const Matrix& stored) {
  std::vector<double> numbers;
  for (std::size_t row = 0; row < stored.rows; ++row)
    numbers.push_back(static_cast<double>(stored.row(row)[0]) + stored.row(row)[1] + stored.row(row)[2]);
  return {.frames = static_cast<std::size_t>(numbers[0]),
          .fps = numbers[1],
          .timestamps = {numbers.begin() + 2, numbers.end()}};
}

VideoArrays decode_whole(const VideoSource& source) {
  const std::unique_ptr<FrameReader> reader = open_video(source);
  reader->scan();
  const bool is_folder = is_directory(source.path);  // Its pictures are decoded only when they are asked for.
  for (bool is_first = true; reader->advance(); is_first = false) {
    if (is_first || is_folder) reader->rgb();
  }
  const FrameTimes times = reader->decoded();
  source.require_frames(times.frames);
  source.require_unchanged();
  return {.damaged_frames = reader->damaged_frames(), .arrays = {{"length", as_floats(times)}}};
}

}  // namespace

void Graph::need_frame_times() {
  JobDataset& dataset = *state_->dataset;
  std::shared_ptr<StageNode> node = make_node(
      *this, {.name = "trial decoding",
              .recipe = {{"survey", frame_times_version}, {"decoder", "FFmpeg " + decoder_version()}},
              .arrays = {"length"},
              .key = [&dataset](std::size_t video) { return dataset.key(video, Timing::timestamps); },
              .kind = "lengths",
              .phase = "trial decoding",
              .checks_input = true});
  node->compute = [&dataset](std::size_t video, Runner&) { return decode_whole(dataset.source(video)); };
  node = declare_shared(*this, node);

  // The root reads them for all ranks, which spares the file system.
  then([&dataset, node](const Cluster& cluster) {
    Videos unknown = node->items();
    std::erase_if(unknown, [&](std::size_t video) { return dataset.frame_times.contains(video); });
    if (unknown.empty()) return;
    const std::vector<FrameTimes> found = from_root(cluster.world, [&] {
      std::vector<FrameTimes> times;
      std::ranges::transform(Arrays(node).read(unknown), std::back_inserter(times), from_floats);
      return times;
    });
    for (std::size_t i = 0; i < unknown.size(); ++i) dataset.frame_times[unknown[i]] = found[i];
  });
}

}  // namespace reelmark::engine
