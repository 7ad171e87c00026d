#include <ATen/ATen.h>
#include "tasks/perception/tracker.hpp"
#include "models/model.hpp"
#include "engine/feature_maps.hpp"
#include "engine/on_devices.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

class FeatureFollower final : public Follower {
 public:
  explicit FeatureFollower(const Setting& settings)
      : origin_(settings), min_similarity_(settings.number_or("min_similarity", 0.5, -1, 1)) {}

  Needs needs() const override {
    return {.pixels = true, .any_family = true, .surveyed = false, .timing = Timing::average_rate};
  }
  Json settings() const override { return {{"min_similarity", min_similarity_}}; }

  void check(const Network& network, const View& view) const override {
    if (!gives_feature_maps(*network.model))
      origin_.reject(fmt::format(
          "the tracker needs patch features, which the model {} does not give; leave it out of `models`",
          network.name));
    // Otherwise the patches would stop short of the frame's edge.
    if (const int patch = network.model->smallest_crop();
        view.crop.height % patch != 0 || view.crop.width % patch != 0)
      origin_.reject(
          fmt::format("the tracker needs a crop that is a multiple of {}, the patch of the model {}", patch,
                      network.name));
  }

  double flops(const TaskData& data, std::int64_t frames, std::int64_t /*targets*/) const override {
    View one_frame = data.view;
    one_frame.frames = 1;
    return static_cast<double>(frames) * data.network->model->cost(one_frame).flops;
  }

  Start load(const TaskData& data, const Placement& placement) const override {
    const auto networks = std::make_shared<const OnDevices<FeatureMaps>>(
        devices_of(placement),
        [&](c10::Device device) { return FeatureMaps(*data.network, data.view, device); });
    return [this, networks, view = data.view](const std::vector<TrackPoint>& targets, std::size_t worker) {
      const auto map = [networks, worker](const at::Tensor& frames) {
        return networks->use(worker, [&](const FeatureMaps& maps) { return maps.of_frames(frames); });
      };
      return feature_pass(targets, map, view, min_similarity_);
    };
  }

 private:
  Setting origin_;
  double min_similarity_;
};

}  // namespace

std::unique_ptr<Follower> feature_follower(const Setting& settings) {
  return std::make_unique<FeatureFollower>(settings);
}

}  // namespace reelmark
