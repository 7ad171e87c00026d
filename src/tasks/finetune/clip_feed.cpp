#include "clip_feed.hpp"

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>

#include <cstring>

#include "reelmark/cluster/devices.hpp"
#include "reelmark/pipeline/survey.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

// From pinned memory an upload does not wait for the work before it.
at::Tensor pinned(const at::Tensor& bytes, c10::Device device) {
  const c10::DeviceGuard on_device(device);
  at::Tensor copy = at::empty(bytes.sizes(), bytes.options().pinned_memory(true));
  std::memcpy(copy.data_ptr(), bytes.const_data_ptr(), bytes.nbytes());
  return copy;
}

}  // namespace

ClipFeed::ClipFeed(const Recipe& recipe, const Objective& objective, const TaskData& data, Videos videos,
                   std::uint64_t seed, const Cluster& cluster)
    : recipe_(recipe),
      objective_(objective),
      data_(data),
      videos_(std::move(videos)),
      seed_(seed),
      device_(devices_of(cluster.placement)[0]),
      threads_(cluster.placement.threads),
      classes_(std::ssize(objective.classes())) {
  for (const std::size_t pass : recipe.own_passes(cluster.world)) {
    for (std::size_t place = recipe.pass_begin(pass); place < recipe.pass_begin(pass + 1); ++place)
      own_places_.push_back(place);
  }
}

std::size_t ClipFeed::video_at(std::size_t step, std::size_t place) {
  const std::size_t epoch = step / steps_per_epoch();
  const std::scoped_lock lock(mutex_);
  if (!orders_.contains(epoch)) {
    if (orders_.size() > 1) orders_.erase(orders_.begin());
    Videos& order = orders_[epoch];
    for (std::size_t i = 0; i < recipe_.clips_per_epoch; ++i)
      order.insert(order.end(), videos_.begin(), videos_.end());
    RandomStream(seed_, "order", epoch).shuffle(std::span(order));
  }
  return orders_[epoch][step % steps_per_epoch() * recipe_.batch_size + place];
}

ClipFeed::Clip ClipFeed::read(std::size_t step, std::size_t place) {
  const std::size_t number = step * recipe_.batch_size + place;
  Clip clip{.video = video_at(step, place),
            .backwards = objective_.of_direction() && RandomStream(seed_, "direction", number).below(2) == 1};
  const VideoLength& length = data_.lengths->at(clip.video);
  std::vector<std::size_t> frames =
      training_frames(data_.view, length.frames, length.fps, RandomStream(seed_, "frames", number));
  const auto [first, last] = std::ranges::minmax(frames);
  clip.span = {.start = static_cast<double>(first) / length.fps,
               .end = static_cast<double>(last) / length.fps};
  if (clip.backwards) std::ranges::reverse(frames);
  const VideoSource source = data_.source(clip.video);
  try {
    clip.bytes = read_clip(source, length.frames, frames, data_.view, recipe_.augment).contiguous();
  } catch (const VideoError& error) {
    fail("{}: {}", source.path.string(), error.what());
  }
  if (!device_.is_cpu()) clip.bytes = pinned(clip.bytes, device_);
  return clip;
}

LabelledClips ClipFeed::next(std::size_t step, std::size_t pass) {
  if (const std::size_t own = own_places_.size(); !clips_) {
    const std::size_t steps = recipe_.epochs * steps_per_epoch() + recipe_.precise_norm_batches;
    clips_.emplace([this, own](std::size_t i) { return read(i / own, own_places_[i % own]); }, step * own,
                   steps * own, 4 * std::max(std::min(own, recipe_.micro_batch), threads_), threads_);
  }
  const std::size_t count = recipe_.pass_begin(pass + 1) - recipe_.pass_begin(pass);
  const std::size_t first = step * recipe_.batch_size + recipe_.pass_begin(pass);
  const at::Tensor targets = at::zeros({static_cast<std::int64_t>(count * recipe_.repeats), classes_});
  std::vector<at::Tensor> clips;
  for (std::size_t number = first; number < first + count; ++number) {
    const Clip& clip = clips_->next();
    const at::Tensor bytes = clip.bytes.to(device_, /*non_blocking=*/true);
    for (std::size_t repeat = 0; repeat < recipe_.repeats; ++repeat) {
      objective_.mark(clip.video, clip.span, clip.backwards,
                      std::span(targets[std::ssize(clips)].data_ptr<float>(), classes_));
      clips.push_back(augmented(bytes, data_.view, recipe_.augment,
                                RandomStream(seed_, "augment", number * recipe_.repeats + repeat)));
    }
  }
  return mixed({.clips = at::stack(clips), .targets = targets.to(device_, /*non_blocking=*/true)},
               recipe_.augment, RandomStream(seed_, "mix", first));
}

}  // namespace reelmark
