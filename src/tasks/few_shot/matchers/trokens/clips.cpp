#include "tasks/few_shot/matchers/trokens/clips.hpp"

#include "video/sampling.hpp"

namespace reelmark::tasks {

using Quirk = TrokensOptions::Quirk;

TrackedClips TrackedClips::joined(std::span<const TrackedClips> clips) {
  const auto all = [&](auto part) {
    std::vector<at::Tensor> parts;
    std::ranges::transform(clips, std::back_inserter(parts), part);
    return at::cat(parts);
  };
  return {
      .frames = all(&TrackedClips::frames),
      .trajectories = {.positions = all([](const TrackedClips& clip) { return clip.trajectories.positions; }),
                       .visible = all([](const TrackedClips& clip) { return clip.trajectories.visible; }),
                       .attended = all([](const TrackedClips& clip) { return clip.trajectories.attended; })}};
}

Inputs TrackedClips::as_inputs() const {
  return Inputs(frames, {}, {{trajectories.positions, trajectories.visible, trajectories.attended}});
}

TrackedClips ClipReader::for_test(std::size_t video) const {
  return read(video, RandomStream(seed_, "test points", videos_->key(video).low), {});
}

TrackedClips ClipReader::for_training(std::size_t video, std::uint64_t visit) const {
  std::vector<ColourChange> changes;
  if (options_->augment > 0)
    changes = draw_colour_changes(RandomStream(seed_, "colours", visit), options_->augment / 10);
  return read(video, RandomStream(seed_, "training points", visit), changes);
}

TrackedClips ClipReader::read(std::size_t video, RandomStream points,
                              std::span<const ColourChange> changes) const {
  const View& view = videos_->graph().view();
  const Tracks tracks = videos_->tracks(video);
  const std::vector<std::size_t> rows = evenly_spaced(tracks.positions.size(0), view.frames);
  const std::vector<std::size_t> spread = evenly_spaced(tracks.video_frames, tracks.positions.size(0));
  std::vector<std::size_t> wanted;
  for (const std::size_t row : rows) {
    wanted.push_back(options_->corrects(Quirk::frame_pairing)
                         ? std::min(row * tracks.step, tracks.video_frames - 1)
                         : spread[row]);
  }

  const at::Tensor frames = at::empty({1, view.frames, view.crop.height, view.crop.width, 3}, at::kByte);
  FrameResizer frame_resizer(view.crop, view.filter, view.antialias);
  read_frames(
      videos_->graph().source(video), tracks.video_frames, wanted, [&](std::size_t place, ImageView image) {
        const std::vector<std::uint8_t> pixels =
            changes.empty() ? std::vector<std::uint8_t>() : changed(image, changes);
        if (!changes.empty())
          image = {.pixels = pixels.data(), .size = image.size, .stride = rgb_bytes * image.size.width};
        frame_resizer.apply(image, frames.data_ptr<std::uint8_t>() + place * view.crop.bytes());
      });

  const at::Tensor row = at::tensor(std::vector<std::int64_t>(rows.begin(), rows.end())).view({1, -1, 1});
  const at::Tensor point =
      at::tensor(pick_points(tracks.clusters, options_->points, options_->picks_by_cluster, points));
  const bool hides_early = tracks.hides_early || options_->corrects(Quirk::attention_mask);
  // The last frame is never hidden, since attention needs a key.
  const at::Tensor first_rows =
      tracks.query_rows.index({point}).clamp_max(hides_early ? static_cast<std::int64_t>(rows.back()) : 0);
  return {.frames = frames,
          .trajectories = {.positions = normalised_positions(tracks).index({row, point}),
                           .visible = tracks.visible.index({row, point}),
                           .attended = row >= first_rows}};
}

TrokensNetwork::TrokensNetwork(const Graph& graph, const TrokensOptions& options, c10::Device device)
    : head_(options.head(graph.network(), graph.view())),
      device_(device),
      backbone_(graph.network(), graph.view(), device) {}

TrokensHead::Output TrokensNetwork::operator()(const nn::Context& context, const TrackedClips& clips) const {
  const Trajectories& trajectories = clips.trajectories;
  return head_(context, backbone_(clips.frames),
               {.positions = trajectories.positions.to(device_),
                .visible = trajectories.visible.to(device_),
                .attended = trajectories.attended.all().item<bool>() ? at::Tensor()
                                                                     : trajectories.attended.to(device_)});
}

Module trokens_module(const Graph& graph, const TrokensOptions& options,
                      std::function<nn::NamedTensors()> weights, bool gives_tokens) {
  const auto load = [&graph, &options, weights = std::move(weights), gives_tokens](c10::Device device) {
    const TrokensNetwork network(graph, options, device);
    return [gives_tokens, network, loaded = nn::moved_to(weights(), device)](const Batch& batch) {
      const auto all = [&](std::size_t argument) {
        std::vector<at::Tensor> parts;
        for (const Arguments& each : batch.arguments) parts.push_back(each[argument]);
        return at::cat(parts);
      };
      const Trajectories trajectories{.positions = all(0), .visible = all(1), .attended = all(2)};
      const at::Tensor tokens =
          network({loaded}, {.frames = batch.values, .trajectories = trajectories}).tokens;
      std::vector outputs = {frame_descriptors(tokens)};
      if (gives_tokens) outputs.push_back(tokens.flatten(1, 2));
      return outputs;
    };
  };
  Module module = Module::of(graph.network(), load);
  module.allows_tf32 = graph.allows_tf32();
  module.fails_alone = true;
  return module;
}

}  // namespace reelmark::tasks
