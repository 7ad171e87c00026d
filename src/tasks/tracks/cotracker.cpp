#include "tasks/tracks/cotracker.hpp"

#include "core/files.hpp"
#include "engine/runner.hpp"

namespace reelmark::tasks {

Digest digest_of_files(const nn::Checkpoint& checkpoint) {
  Digest digest;
  for (const fs::path& file : checkpoint.files) digest = digest.then(digest_of(MappedFile(file).bytes()));
  return digest;
}

TrackerSettings read_tracker_settings(const Options& options) {
  TrackerSettings settings;
  const std::string rule =
      fmt::format("multiples of {}, from {}", TrackerSettings::side_step, TrackerSettings::min_side);
  const auto [height, width] = options.custom(
      {.key = "tracker_resolution",
       .help = "The size to which frames are resized for CoTracker3.",
       .values = "One side or [height, width], in " + rule},
      std::array{settings.resolution.height, settings.resolution.width}, [&](const Setting& given) {
        const Size size = read_size(given);
        for (const int side : {size.height, size.width}) {
          if (side < TrackerSettings::min_side || side % TrackerSettings::side_step != 0)
            given.reject("expected " + rule);
        }
        return std::array{size.height, size.width};
      });
  return {.resolution = {.height = height, .width = width},
          .iterations = options.integer("tracker_iterations", settings.iterations, {1, 100},
                                        "How many times CoTracker3 refines its tracks.")};
}

CoTrackerWeights::CoTrackerWeights(const Setting& file, TrackerSettings settings, std::uint64_t seed) {
  std::optional<nn::Checkpoint> checkpoint;
  if (file.text() != "random") checkpoint = nn::open_checkpoint(file.path());
  weights = checkpoint ? digest_of_files(*checkpoint) : digest_of(fmt::format("random {}", seed));
  make_ = [=] { return std::make_shared<Tracker>(checkpoint, settings, seed); };
  unloaded_ = make_();
}

// A track depends on which others are tracked with it, so an input is a whole clip and a batch has one. The
// arguments are the frames, the queries and the video's size.
std::shared_ptr<const Module> CoTrackerWeights::module(bool allows_tf32,
                                                       const std::string& memory_advice) const {
  const auto load = [make = make_](c10::Device device) -> Forward {
    const std::shared_ptr<Tracker> tracker = make();
    tracker->prepare(device);
    return [tracker](const Batch& batch) {
      const std::span<const at::Tensor> all = batch.arguments[0];
      const Size native{.height = all.back()[0].item<int>(), .width = all.back()[1].item<int>()};
      const PointTracks tracks = tracker->track(all.first(all.size() - 2), native, all[all.size() - 2]);
      return std::vector{tracks.positions.unsqueeze(0), tracks.visible.unsqueeze(0)};
    };
  };
  return std::make_shared<Module>(Module{.name = "CoTracker3",
                                         .load = load,
                                         .batch_size = 1,
                                         .allows_tf32 = allows_tf32,
                                         .memory_advice = memory_advice});
}

ClipTracker CoTrackerWeights::on(Runner& runner, const Module& loaded) const {
  return {.resized = std::bind_front(&Tracker::resized, unloaded_),
          .track = [&runner, &loaded](std::span<const at::Tensor> frames, Size native,
                                      const at::Tensor& queries) {
            Inputs clip;
            clip.originals = {0};
            clip.arguments.emplace_back(frames.begin(), frames.end());
            clip.arguments[0].insert(clip.arguments[0].end(),
                                     {queries, at::tensor({native.height, native.width})});
            const std::vector<at::Tensor> found = runner.run(loaded, std::move(clip)).rows[0];
            return PointTracks{.positions = found[0], .visible = found[1]};
          }};
}

}  // namespace reelmark::tasks
