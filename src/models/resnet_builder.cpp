#include "models/resnet_builder.hpp"

#include <ATen/ATen.h>

#include <boost/algorithm/string/replace.hpp>

namespace reelmark::models {

ResNetBuilder::ResNetBuilder(nn::WeightReader& reader, const std::string& stem, const std::string& norm)
    : reader_(&reader),
      first_width_(reader.size("width", width_of(stem, norm, 64),
                               "A ResNet's stem has this many channels, which is 64 as published. The "
                               "stages of a random one are scaled with it.")),
      epsilon_(
          reader.optional_number("batch_norm_eps", 1e-5, {0, 64},
                                 "Batch norm adds this to the variance, and 1e-5 if nothing states it.")) {}

std::int64_t ResNetBuilder::width_of(const std::string& name, const std::string& norm,
                                     std::int64_t fallback) const {
  return reader_->measure({{name + ".weight", 0}, {norm + ".weight", 0}, {norm + ".running_var", 0}},
                          fallback);
}

ResNet::Layer ResNetBuilder::take(nn::Convolution convolution, const std::string& norm,
                                  const std::vector<std::int64_t>& shape) {
  using Role = nn::Weight::Role;
  const auto add = [&](const std::string& name, at::IntArrayRef sizes, nn::Fill random, nn::Init init,
                       Role role) {
    weights_.add({.name = name,
                  .pieces = {reader_->take(name, sizes.vec(), random)},
                  .init = init,
                  .role = role,
                  .layer = static_cast<int>(resnet.blocks.size())});
  };
  const std::int64_t count = c10::multiply_integers(shape);
  const double fan_out = static_cast<double>(count) / static_cast<double>(shape[1]);
  add(convolution.name + ".weight", shape, fill, nn::Init::normal(std::sqrt(2 / fan_out)), Role::matrix);
  add(norm + ".weight", shape[0], nn::Fill::ones, nn::Init::constant(1), Role::batch_norm);
  add(norm + ".bias", shape[0], nn::Fill::zeros, {}, Role::batch_norm);
  add(norm + ".running_mean", shape[0], nn::Fill::zeros, {}, Role::statistic);
  add(norm + ".running_var", shape[0], nn::Fill::ones, nn::Init::constant(1), Role::statistic);
  convolution.batch_norm = nn::Norm{.name = norm, .epsilon = epsilon_};
  weights_.pack(convolution);
  return {.convolution = std::move(convolution), .weights = count, .outputs = shape[0]};
}

NetworkDefinition ResNetBuilder::finish(const View& view) {
  return {.backbone = resnet_backbone(resnet),
          .weights = std::move(weights_),
          .view = view,
          .width = resnet.width(),
          .depth = static_cast<int>(resnet.blocks.size())};
}

std::string replaced(std::string name,
                     std::initializer_list<std::pair<const char*, const char*>> replacements) {
  for (const auto& [from, to] : replacements) boost::replace_first(name, from, to);
  return name;
}

}  // namespace reelmark::models
