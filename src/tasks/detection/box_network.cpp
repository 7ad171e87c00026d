#include "tasks/detection/box_network.hpp"
#include <bit>
#include "models/model.hpp"
#include "nn/ops/roi_align.hpp"

namespace reelmark {
namespace {

constexpr std::int64_t bins = 7;

}  // namespace

BoxNetwork::BoxNetwork(const TaskData& data, const Recipe& recipe, const std::string& precision,
                       c10::Device device)
    : view_(data.view),
      device_(device),
      has_fixed_size_(data.network->model->family() != Model::Family::convolutional),
      tunable_(data.network->model->for_patch_tokens().tunable(view_)) {
  if (data.network->model->family() != Model::Family::image_transformer || recipe.trained != "head") return;
  Network network = *data.network;
  network.precision = precision;
  frozen_.emplace(network, view_, device);
}

at::Tensor BoxNetwork::logits(const nn::Context& pass, std::span<const KeyframeClip> clips,
                              double dropout) const {
  std::vector<at::Tensor> parts;
  for (const KeyframeClip& clip : clips) parts.push_back(clip.bytes);
  const at::Tensor bytes = at::stack(parts);
  const at::Tensor maps =
      (frozen_ ? (*frozen_)(bytes)
               : tunable_.backbone->forward(pass, {bytes.to(device_), view_}, Output::tokens).tokens)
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
  return head_outputs(tunable_, pass, at::cat(parts), dropout);
}

}  // namespace reelmark
