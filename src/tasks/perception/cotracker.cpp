#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "tasks/tracks/tracker_options.hpp"
#include "tasks/perception/tracker.hpp"
#include "nn/gpu_modes.hpp"
#include "engine/on_devices.hpp"

namespace reelmark {
namespace {

class CoTrackerFollower final : public Follower {
 public:
  CoTrackerFollower(const Setting& settings, std::uint64_t seed)
      : weights_(settings.at("tracker_weights")),
        seed_(seed),
        window_(settings.integer_or("tracker_window", 60, 4, 600)),
        tracking_{.tracker = read_tracker(settings)} {}

  void open() override { open_tracker(weights_, seed_, tracking_); }
  Needs needs() const override {
    return {.pixels = true, .surveyed = false, .baseline = "cotracker3", .timing = Timing::average_rate};
  }
  Digest inputs() const override { return tracking_.weights; }

  Json settings() const override {
    const TrackerSettings& tracker = tracking_.tracker;
    Json json = {{"tracker_weights", file_name(&weights_)},
                 {"tracker_resolution", {tracker.resolution.height, tracker.resolution.width}},
                 {"tracker_iterations", tracker.iterations},
                 {"tracker_window", window_}};
    if (weights_.text() == "random") json["seed"] = seed_;
    return json;
  }

  double flops(const TaskData& /*data*/, std::int64_t frames, std::int64_t targets) const override {
    const std::int64_t length = std::min(frames, window_);
    const std::int64_t stride = window_ - window_ / 4;
    const std::int64_t windows = 1 + (frames - length + stride - 1) / stride;
    return static_cast<double>(windows) * tracker_flops(tracking_.tracker, length, targets);
  }

  Start load(const TaskData& /*data*/, const Placement& placement) const override {
    using Loaded = std::unique_ptr<Tracker>;
    const auto trackers =
        std::make_shared<const OnDevices<Loaded>>(devices_of(placement), [&](c10::Device device) {
          Loaded tracker = std::make_unique<Tracker>(tracking_.checkpoint, tracking_.tracker, tracking_.seed);
          tracker->prepare(device);
          return tracker;
        });
    const auto tensor_cores = std::make_shared<nn::Tf32Scope>(devices_of(placement)[0], true);
    return [this, trackers, tensor_cores](const std::vector<TrackPoint>& targets, std::size_t worker) {
      const auto resized = [trackers](ImageView image) { return trackers->first()->resized(image); };
      const auto track = [trackers, worker](std::span<const at::Tensor> frames, Size native,
                                            const at::Tensor& queries) {
        return trackers->use(worker,
                             [&](const Loaded& tracker) { return tracker->track(frames, native, queries); });
      };
      return windowed_pass(targets, {.resized = resized, .track = track}, window_);
    };
  }

 private:
  Setting weights_;
  std::uint64_t seed_;
  std::int64_t window_;
  Tracking tracking_;
};

}  // namespace

std::unique_ptr<Follower> cotracker_follower(const Setting& settings, std::uint64_t seed) {
  return std::make_unique<CoTrackerFollower>(settings, seed);
}

}  // namespace reelmark
