#include "tasks/finetune/clip_feed.hpp"

#include <ATen/ATen.h>

#include "dist/devices.hpp"
#include "nn/pinned.hpp"

namespace reelmark::tasks {

ClipFeed::ClipFeed(const Recipe& recipe, const Objective& objective, const Graph& graph,
                   const ReducedCopies& copies, std::uint64_t seed, const Cluster& cluster)
    : recipe_(recipe),
      objective_(objective),
      graph_(graph),
      copies_(copies),
      videos_(graph.train_videos()),
      seed_(seed),
      device_(devices_of(cluster.placement)[0]),
      classes_(std::ssize(objective.classes())),
      batches_(recipe, videos_.size(), seed, cluster, std::bind_front(&ClipFeed::read, this)) {}

ClipFeed::Clip ClipFeed::read(std::size_t use, std::size_t number) const {
  Clip clip{.video = videos_[use % videos_.size()],
            .backwards = objective_.of_direction() && RandomStream(seed_, "direction", number).below(2) == 1};
  const FrameTimes& times = graph_.frame_times(clip.video);
  std::vector<std::size_t> frames =
      training_frames(graph_.view(), times, RandomStream(seed_, "frames", number));
  const auto [first, last] = std::ranges::minmax(frames);
  clip.span = {.start = times.start_of(first), .end = times.start_of(last)};
  if (clip.backwards) std::ranges::reverse(frames);
  graph_.read_video(clip.video, [&] {
    clip.bytes = copies_.has(clip.video) ? copies_.read(graph_, clip.video, frames)
                                         : read_clip(graph_.source(clip.video), times.frames, frames,
                                                     graph_.view(), recipe_.augment);
  });
  clip.bytes = nn::pinned_for(clip.bytes, device_);
  return clip;
}

LabelledClips ClipFeed::next(std::size_t step, std::size_t micro_batch) {
  const std::size_t count =
      recipe_.micro_batch_begin(micro_batch + 1) - recipe_.micro_batch_begin(micro_batch);
  const std::size_t first = step * recipe_.batch_size + recipe_.micro_batch_begin(micro_batch);
  const at::Tensor targets = at::zeros({static_cast<std::int64_t>(count * recipe_.repeats), classes_});
  std::vector<at::Tensor> clips;
  for (std::size_t number = first; number < first + count; ++number) {
    const Clip& clip = batches_.next(step);
    const at::Tensor bytes = clip.bytes.to(device_, /*non_blocking=*/true);
    for (std::size_t repeat = 0; repeat < recipe_.repeats; ++repeat) {
      objective_.mark(clip.video, clip.span, clip.backwards,
                      std::span(targets[std::ssize(clips)].data_ptr<float>(), classes_));
      clips.push_back(augmented(bytes, graph_.view(), recipe_.augment,
                                RandomStream(seed_, "augment", number * recipe_.repeats + repeat)));
    }
  }
  return mixed({.clips = at::stack(clips), .targets = targets.to(device_, /*non_blocking=*/true)},
               recipe_.augment, RandomStream(seed_, "mix", first));
}

}  // namespace reelmark::tasks
