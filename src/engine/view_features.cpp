#include "engine/view_features.hpp"

#include <ATen/ATen.h>

#include "models/model.hpp"

namespace reelmark {
namespace {

std::int64_t batch_size_for(const Network& network, const Placement& placement) {
  if (network.batch_size > 0) return static_cast<std::int64_t>(network.batch_size);
  return placement.gpus.empty() ? 1 : 16;
}

}  // namespace

ViewFeatures::ViewFeatures(const Network& network, const View& view, const Placement& placement)
    : view_(view),
      batch_size_(batch_size_for(network, placement)),
      limit_(batch_size_),
      networks_(devices_of(placement), [&](c10::Device device) {
        return Loaded{
            .device = device,
            .frozen = network.model->load(at::device(device).dtype(scalar_type(network.precision)))};
      }) {}

at::Tensor ViewFeatures::operator()(const Clips& clips, bool backwards, std::size_t worker) const {
  std::vector<int> distinct;
  std::vector<std::int64_t> places;
  for (int input = 0; input < view_.inputs(); ++input) {
    const int original = clips.original_of(input);
    if (original == input) distinct.push_back(input);
    places.push_back(std::ranges::find(distinct, original) - distinct.begin());
  }
  const at::Tensor bytes =
      at::empty({std::ssize(distinct), view_.frames, view_.crop.height, view_.crop.width, 3}, at::kByte);
  for (std::int64_t i = 0; i < bytes.size(0); ++i)
    clips.copy_input(distinct[i], bytes[i].data_ptr<std::uint8_t>());
  return (*this)(bytes, backwards, worker).index_select(0, at::tensor(places));
}

at::Tensor ViewFeatures::operator()(const at::Tensor& bytes, bool backwards, std::size_t worker) const {
  return limit_.map(bytes, [&](const at::Tensor& batch) {
    return networks_.use(worker, [&](const Loaded& network) {
      const at::Tensor placed = batch.to(network.device);
      return network.frozen({backwards ? placed.flip(1) : placed, view_}).pooled.cpu();
    });
  });
}

}  // namespace reelmark
