#include "app/feature_sweep.hpp"

#include <fmt/ranges.h>

#include "app/job_file.hpp"
#include "models/model.hpp"
#include "models/pooling.hpp"

namespace reelmark::app {

FeatureSweep::FeatureSweep(const Options& options) {
  const Setting* layer = options.declare(
      {.key = "layer",
       .help =
           "The block whose output gives the feature, as if it were the network's last. Blocks count from "
           "1, or back from -1. A list gives a model for each, and they share one pass.",
       .values = "A whole number, or a list of them",
       .fallback_text = "The last"});
  const Setting* pooling = options.declare(
      {.key = "pooling",
       .help = "How that block's tokens become the feature. `auto` gives what the network's own classifier "
               "would see, and `mean` and `max` go over the patches. A list is a sweep, as for `layer`.",
       .values = fmt::format("`{}`, or a list of them", fmt::join(pooling_names(), "`, `")),
       .fallback = "auto"});
  Setting axes{.key = options.table().key, .origin = options.table().origin};
  for (const Setting* given : {layer, pooling}) {
    if (given != nullptr) axes.children.push_back(*given);
  }
  for (const Setting& values : expand_sweep(axes, {})) {
    Point& point = points_.emplace_back();
    if (layer != nullptr) {
      point.layer = values.at("layer");
      if (point.layer->integer(-1000, 1000) == 0) point.layer->reject("blocks count from 1, or back from -1");
    }
    if (pooling != nullptr) point.pooling.emplace(values.at("pooling")).choice(pooling_names());
    for (const Setting& axis : axes.children) {
      if (axis.kind == Setting::Kind::list)
        point.suffix += fmt::format("@{}={}", axis.name, to_plain_text(values.at(axis.name).value));
    }
  }
}

void FeatureSweep::Point::apply_to(Network& network) const {
  const int depth = network.model->depth();
  if (layer) {
    const auto given = static_cast<int>(layer->integer(-1000, 1000));
    if (std::abs(given) > depth) {
      layer->reject(network.model->family() == Model::Family::program
                        ? "an exported network has only its output; export the layer that you want"
                        : fmt::format("there is no block {}, since the network has {}", given, depth));
    }
    network.layer = (given < 0 ? depth + 1 + given : given) % depth;
  }
  if (!pooling) return;
  const Names& names = pooling_names();
  network.pooling = static_cast<Pooling>(std::ranges::find(names, pooling->text()) - names.begin());
  if (takes_class_token(network.pooling) && !network.model->has_class_token())
    pooling->reject(fmt::format("'{}' needs a class token, which this network lacks", pooling->text()));
}

std::string without_feature(std::string_view name) {
  const std::string_view model = name.substr(0, name.find('/'));
  return fmt::format("{}{}", model.substr(0, std::min(model.find("@layer="), model.find("@pooling="))),
                     name.substr(model.size()));
}

}  // namespace reelmark::app
