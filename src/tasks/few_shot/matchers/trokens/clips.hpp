#pragma once

#include "engine/feature_maps.hpp"
#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "tasks/few_shot/matchers/trokens/options.hpp"
#include "video/colour_changes.hpp"

namespace reelmark::tasks {

// Some videos' frames, and their points in those frames, on the CPU.
struct TrackedClips {
  at::Tensor frames;  // Bytes: [videos, T, height, width, RGB]
  Trajectories trajectories;

  static TrackedClips joined(std::span<const TrackedClips> clips);
  // One video, for trokens_module().
  Inputs as_inputs() const;
};

// Turns tracked videos into Trokens' input. Its methods are thread-safe, and throw VideoError.
class ClipReader {
 public:
  // `videos` and `options` must outlive it.
  ClipReader(const TrackedVideos& videos, const TrokensOptions& options, std::uint64_t seed)
      : videos_(&videos), options_(&options), seed_(seed) {}

  // A video always gets the same points in a test.
  TrackedClips for_test(std::size_t video) const;
  // Each `visit` draws its own points and colour changes.
  TrackedClips for_training(std::size_t video, std::uint64_t visit) const;

 private:
  TrackedClips read(std::size_t video, RandomStream points, std::span<const ColourChange> changes) const;

  const TrackedVideos* videos_;
  const TrokensOptions* options_;
  std::uint64_t seed_;
};

// The backbone and the head, on one device.
class TrokensNetwork {
 public:
  TrokensNetwork(const Graph& graph, const TrokensOptions& options, c10::Device device);

  const TrokensHead& head() const { return head_; }
  c10::Device device() const { return device_; }
  TrokensHead::Output operator()(const nn::Context& context, const TrackedClips& clips) const;

 private:
  TrokensHead head_;
  c10::Device device_;
  FeatureMaps backbone_;
};

// Gives a video's frame descriptors [T, D], and with `gives_tokens` also its tokens [T x points, D].
Module trokens_module(const Graph& graph, const TrokensOptions& options,
                      std::function<nn::NamedTensors()> weights, bool gives_tokens);

// Collective. `config` comes from `episodic`.
void train_trokens(TrainConfig config, const TrokensOptions& options, const EpisodicTraining& episodic,
                   const TrackedVideos& tracked, const Cluster& cluster);

}  // namespace reelmark::tasks
