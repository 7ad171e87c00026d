#include "box_network.hpp"
#include <bit>
#include "reelmark/models/model.hpp"
#include "reelmark/ops/roi_align.hpp"
#include "reelmark/pipeline/normalised.hpp"
#include "reelmark/tasks/finetuning.hpp"

namespace reelmark {
namespace {

constexpr std::int64_t bins = 7;

// Stands where the weights of a backbone that cannot be finetuned would.
class HeadAlone final : public Tunable {
 public:
  explicit HeadAlone(std::int64_t width) : width_(width) {}

  std::vector<Weight> weights() const override { return {}; }
  int last_layer() const override { return 0; }
  std::int64_t width() const override { return width_; }
  std::string head_name() const override { return "head"; }
  std::map<std::string, std::string> texts() const override { return {}; }
  at::Tensor features(const TrainingPass& /*pass*/, const at::Tensor& /*clips*/) const override {
    throw std::logic_error("a head alone gives no features");
  }

 private:
  std::int64_t width_;
};

}  // namespace

BoxNetwork::BoxNetwork(const TaskData& data, c10::Device device)
    : view_(data.view),
      device_(device),
      has_fixed_size_(data.network->model->family() != Model::Family::convolutional) {
  const Model& model = *data.network->model;
  if (model.family() != Model::Family::other) {
    tunable_ = model.tunable(view_);
    return;
  }
  frozen_.emplace(*data.network, view_, device);
  tunable_ = std::make_unique<HeadAlone>(model.patch_shape()->width);
}

at::Tensor BoxNetwork::logits(const TrainingPass& pass, std::span<const KeyframeClip> clips,
                              double dropout) const {
  std::vector<at::Tensor> parts;
  for (const KeyframeClip& clip : clips) parts.push_back(clip.bytes);
  const at::Tensor bytes = at::stack(parts);
  const at::Tensor maps =
      (frozen_ ? (*frozen_)(bytes) : tunable_->feature_map(pass, normalised(bytes.to(device_), view_)))
          .mean(1);
  // A convolution's last cell may overhang the frame, and a patch never does.
  const auto cell = static_cast<double>(
      has_fixed_size_ ? bytes.size(2) / maps.size(1)
                      : std::bit_ceil<std::uint64_t>((bytes.size(2) - 1) / maps.size(1) + 1));
  parts.clear();
  for (const KeyframeClip& clip : clips) {
    std::vector<Region> regions;
    for (const Box& box : clip.boxes)
      regions.push_back({box.left / cell, box.top / cell, box.right / cell, box.bottom / cell});
    parts.push_back(roi_align(maps[std::ssize(parts)], regions, bins).amax({1, 2}));
  }
  return head_outputs(*tunable_, pass, at::cat(parts), dropout);
}

}  // namespace reelmark
