#include "tasks/finetune/reduced_copies.hpp"

#include "dist/messages.hpp"
#include "store/gc.hpp"

namespace reelmark::tasks {

Json ReducedCopies::recipe() const {
  return {{"reduced_copy", reduced_copy_format},
          {"short_side", least_.short_side},
          {"sides", {least_.sides.height, least_.sides.width}},
          {"area", least_.area},
          {"decoder", "FFmpeg " + decoder_version()}};
}

std::filesystem::path ReducedCopies::file_of(const Graph& graph, std::size_t video) const {
  return folder_ / (graph.identity(video).hex() + ".mp4");
}

void ReducedCopies::declare(Graph& graph) {
  const auto make = [this, &graph](std::size_t video) {
    Matrix is_copied(1, 1);
    is_copied.values[0] = write_reduced_copy(graph.source(video), file_of(graph, video), least_) ? 1 : 0;
    return VideoArrays{.arrays = {{"is_copied", is_copied}}};
  };
  const Arrays made = graph.map({.name = "reduced copies",
                                 .recipe = recipe(),
                                 .arrays = {"is_copied"},
                                 .items = graph.listed().train,
                                 .kind = "copies"},
                                make);
  folder_ = made.folder();
  graph.then([this, &graph, made](const Cluster& cluster) {
    const Videos copied = from_root(cluster.world, [&] {
      const Videos videos = graph.train_videos();
      const std::vector<Matrix> is_copied = made.read(videos);
      Videos found;
      for (std::size_t i = 0; i < videos.size(); ++i) {
        if (is_copied[i].values[0] > 0) found.push_back(videos[i]);
      }
      return found;
    });
    for (const std::size_t video : copied) copied_[video] = false;
  });
}

at::Tensor ReducedCopies::read(const Graph& graph, std::size_t video,
                               std::span<const std::size_t> frames) const {
  const std::filesystem::path file = file_of(graph, video);
  std::atomic<bool>& is_intact = copied_.at(video);
  try {
    if (!is_intact) is_intact = is_intact_copy(file);
    if (is_intact) return read_copied_clip(file, frames);
  } catch (const VideoError&) {
    is_intact = false;
  }
  write_reduced_copy(graph.source(video), file, least_);
  return read_copied_clip(file, frames);
}

}  // namespace reelmark::tasks
