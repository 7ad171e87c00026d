#include "tasks/detection/box_network.hpp"
#include <bit>
#include "models/model.hpp"
#include "nn/ops/roi_align.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::int64_t bins = 7;

}  // namespace

bool has_fixed_size(const Model& model) { return model.family() != Model::Family::convolutional; }

BoxNetwork::BoxNetwork(const Graph& graph, const Tunable& tunable, const Recipe& recipe,
                       const std::string& precision, c10::Device device)
    : view_(graph.view()),
      device_(device),
      has_fixed_size_(has_fixed_size(*graph.network().model)),
      tunable_(&tunable) {
  if (graph.network().model->family() != Model::Family::image_transformer || recipe.trained != "head") return;
  Network network = graph.network();
  network.precision = precision;
  frozen_.emplace(network, view_, device);
}

at::Tensor BoxNetwork::logits(const nn::Context& pass, const at::Tensor& bytes,
                              std::span<const at::Tensor> boxes, double dropout) const {
  const at::Tensor maps =
      (frozen_ ? (*frozen_)(bytes)
               : tunable_->backbone->forward(pass, {bytes.to(device_), view_}, Output::tokens).tokens)
          .mean(1);
  // A convolution's last cell may overhang the frame, and a patch never does.
  const auto cell = static_cast<double>(
      has_fixed_size_ ? bytes.size(2) / maps.size(1)
                      : std::bit_ceil<std::uint64_t>((bytes.size(2) - 1) / maps.size(1) + 1));
  std::vector<at::Tensor> parts;
  for (const at::Tensor& of_clip : boxes) {
    const auto box = of_clip.accessor<double, 2>();
    std::vector<nn::Region> regions;
    for (std::int64_t i = 0; i < box.size(0); ++i)
      regions.push_back({box[i][0] / cell, box[i][1] / cell, box[i][2] / cell, box[i][3] / cell});
    parts.push_back(nn::roi_align(maps[std::ssize(parts)], regions, bins).amax({1, 2}));
  }
  return head_outputs(*tunable_, pass, at::cat(parts), dropout);
}

}  // namespace reelmark::tasks
