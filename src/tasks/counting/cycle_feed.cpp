#include "tasks/counting/cycle_feed.hpp"
#include <ATen/ATen.h>
#include "dist/devices.hpp"
#include "tasks/counting/cycle_head.hpp"

namespace reelmark::tasks {
namespace {

constexpr int longest_stretch = 300;

// 0 where there is none.
int true_length(const std::vector<int>& offsets, int frame) {
  return frame >= 0 && frame < std::ssize(offsets) ? offsets[frame] + 1 : 0;
}

}  // namespace

CycleFeed::CycleFeed(const Finetuning& finetuning, const Graph& graph, std::vector<std::size_t> videos,
                     const Cluster& cluster)
    : finetuning_(finetuning),
      graph_(graph),
      videos_(std::move(videos)),
      device_(devices_of(cluster.placement)[0]),
      batches_(finetuning.recipe, videos_.size(), finetuning.seed, cluster,
               std::bind_front(&CycleFeed::read, this)) {}

// A stretch has two cycles or more, and is the same in every epoch.
CycleFeed::Walk CycleFeed::read(std::size_t use, std::size_t number) const {
  const std::size_t video = videos_[use % videos_.size()];
  const Repetitions& truth = graph_.dataset().annotations_as<RepetitionAnnotations>().videos[video];
  const std::vector<int>& bounds = truth.bounds;
  RandomStream random(finetuning_.seed, "stretch", use);
  const auto between = [&](int least, int most) {
    return least + static_cast<int>(random.below(most - least + 1));
  };
  const int from = between(0, truth.count - 2);
  const int to = between(from + 2, truth.count);
  const int start = from == 0 ? 0 : between(bounds[from - 1], bounds[from]);
  const int end =
      to == truth.count ? truth.last_frame - truth.first_frame : between(bounds[to], bounds[to + 1]);
  const int frames = std::min(end - start + 1, longest_stretch);
  const int first_cycle = true_length(truth.after, start);

  random = RandomStream(finetuning_.seed, "guess", number);
  Walk walk{.truth = &truth,
            .start = start,
            .cycle = first_cycle > 1 ? first_cycle - 1 : (end - start + 1.0) / (to - from),
            .flips = finetuning_.recipe.augment.flip && random.below(2) == 1};
  walk.guess = first_guess(frames, walk.cycle, random);
  graph_.read_video(video, [&] {
    walk.stretch = std::make_shared<Stretch>(graph_, video, truth.first_frame + start, frames);
  });
  return walk;
}

at::Tensor CycleFeed::loss(const nn::Context& forward, std::size_t step, std::size_t pass) {
  const Recipe& recipe = finetuning_.recipe;
  const std::size_t first = recipe.micro_batch_begin(pass);
  std::vector<at::Tensor> clips;
  std::vector<Cycles> guesses;
  std::vector<std::array<int, 2>> truths;
  for (std::size_t place = first; place < recipe.micro_batch_begin(pass + 1); ++place) {
    if (step % steps_per_batch == 0) walks_[place] = batches_.next(step / steps_per_batch);
    const Walk& walk = walks_.at(place);
    const int middle = walk.start + walk.guess.middle;
    clips.push_back(walk.stretch->clip(walk.guess, walk.flips, device_));
    guesses.push_back(walk.guess);
    truths.push_back(
        {true_length(walk.truth->before, middle),
         walk.guess.middle + 1 < walk.stretch->frames() ? true_length(walk.truth->after, middle + 1) : 0});
  }
  const Tunable& network = *finetuning_.network;
  const at::Tensor outputs =
      head_outputs(network, forward, network.features(forward, at::stack(clips)), recipe.dropout);
  const std::vector<CyclePredictions> predictions = predictions_from(outputs);
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    Walk& walk = walks_.at(first + i);
    RandomStream random(finetuning_.seed, "walk", step * recipe.batch_size + first + i);
    walk.guess = next_guess(walk.guess, predictions[i], walk.stretch->frames(), walk.cycle, random);
  }
  return cycle_loss(outputs, guesses, truths);
}

}  // namespace reelmark::tasks
