#include "app/demands.hpp"

#include "models/model.hpp"
#include "store/feature_cache.hpp"
#include "tasks/tracks/tracking.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to decoding, sampling or a network changes features beyond rounding.
constexpr int numerics_version = 1;

Json decoding_recipe(const Placement& placement) {
  return {{"device", placement.gpus.empty() ? "cpu" : "cuda"},
          {"decoder", "FFmpeg " + decoder_version()},
          {"numerics", numerics_version}};
}

Json recipe_of(const Member& member, const View& view, const Placement& placement) {
  Json recipe = member.identity;
  recipe.update({{"weights", member.weights.hex()},
                 {"view", view.to_json()},
                 {"precision", member.network->precision}});
  // Features from a bf16 residual stream were 2 % off, so a cache must not mix them with these.
  if (member.network->precision == "bf16" && member.network->model->family() != Model::Family::convolutional)
    recipe["residual_stream"] = "fp32";
  recipe.update(decoding_recipe(placement));
  return recipe;
}

std::size_t add_extractor(Plan& plan, const Demand& demand) {
  const std::filesystem::path folder = recipe_folder(plan.cache, demand.recipe);
  auto found = std::ranges::find(plan.extractors, folder, &Extractor::folder);
  if (found == plan.extractors.end()) {
    found = plan.extractors.insert(found, {.network = demand.member->network,
                                           .view = demand.view,
                                           .classifies = demand.recipe.contains("classifier"),
                                           .recipe = demand.recipe,
                                           .folder = folder});
  }
  found->steps |= demand.steps;
  return found - plan.extractors.begin();
}

}  // namespace

std::size_t add_demand(Plan& plan, const Wish& wish, const Placement& placement) {
  const Member* member = wish.member;
  const Needs& needs = wish.needs;
  Demand wanted{.source = &wish.source,
                .member = member,
                .baseline = needs.baseline,
                .view_name = wish.view != nullptr ? wish.view->name : "",
                .videos = wish.videos,
                .pixels = needs.pixels,
                .tracking = needs.tracking};
  const bool has_model = member != nullptr && member->has_weights();
  wanted.pixels &= has_model || needs.endpoint || !needs.baseline.empty();
  wanted.surveyed = wanted.pixels && needs.surveyed;
  if (!needs.baseline.empty() && needs.pixels) wanted.recipe = decoding_recipe(placement);
  if (has_model) {
    wanted.view = member->view(wish.view, needs.view);
    wanted.view.order = wish.order;
    wanted.recipe = recipe_of(*member, wanted.view, placement);
    if (needs.classifier) wanted.recipe["classifier"] = member->network->model->classifier()->identity;
    if (needs.tracking)
      wanted.recipe["tracks"] =
          needs.tracking->recipe(recipe_of(*member, clustering_view(wanted.view), placement));
  }
  auto same = std::ranges::find_if(plan.demands, [&](const Demand& other) {
    // A video may fail one task's requests, as for lack of sound, and not another's.
    return !asks(needs) && other.source == wanted.source && other.member == member &&
           other.view_name == wanted.view_name && other.baseline == wanted.baseline &&
           other.surveyed == wanted.surveyed && other.pixels == wanted.pixels &&
           other.recipe == wanted.recipe && other.videos == wanted.videos;
  });
  if (same == plan.demands.end()) same = plan.demands.insert(same, std::move(wanted));
  const auto index = static_cast<std::size_t>(same - plan.demands.begin());
  if (!has_model || needs.pixels) return index;

  if (needs.tracking) {
    if (!same->tracked) {
      same->tracked = std::make_shared<TrackedVideos>(
          TrackedVideos{.network = member->network,
                        .view = same->view,
                        .source = std::bind_front(&Source::video_source, &wish.source)});
    }
    same->tracked->keeps_tokens |= needs.point_tokens;
  } else {
    same->steps |= needs.steps || (!needs.classifier && member->settings.flag_or("steps", false));
    same->extractor = add_extractor(plan, *same);
  }
  return index;
}

}  // namespace reelmark
