#include "tasks/attentive/probe_recipe.hpp"

#include <numbers>
#include <numeric>

#include "core/files.hpp"
#include "core/shipped.hpp"
#include "engine/nodes.hpp"
#include "models/model.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {
namespace {

constexpr const char* probe_recipes_folder = "jobs/recipes/attentive";

std::size_t divided_up(std::size_t count, std::size_t divisor) { return (count + divisor - 1) / divisor; }

template <class Value>
void read_distinct(const Options& options, OptionInfo info, std::vector<Value>& values,
                   const std::function<Value(const Setting&)>& parse) {
  info.is_list = true;
  values = options.custom(std::move(info), values, [&](const Setting& given) {
    std::vector<Value> listed;
    for (const Setting& item : given.items()) {
      if (std::ranges::count(listed, parse(item)) > 0) given.reject(to_text(item.value) + " is listed twice");
      listed.push_back(parse(item));
    }
    return listed;
  });
}

std::vector<int> layers_in(const Setting& list) {
  std::vector<int> layers;
  for (const Setting& layer : list.items()) layers.push_back(static_cast<int>(layer.integer(1)));
  return layers;
}

bool is_vjepa2(const Model& model) { return model.identity()["architecture"] == "vjepa2"; }

// Whether a recipe's `only_for`, if it has one, describes the row's network.
bool fits_network(const Setting& file, const Graph& graph) {
  const Setting* wanted = file.find("only_for");
  if (wanted == nullptr) return true;
  const Model& model = *graph.network().model;
  return is_vjepa2(model) && model.depth() == wanted->at("depth").integer(1) &&
         graph.state().model->view(graph.state().named_view, std::nullopt).crop.height ==
             wanted->at("crop").integer(1);
}

}  // namespace

void ProbeRecipe::read(const Options& options) {
  tokens =
      options.choice("tokens", tokens, {"cached", "augmented"},
                     "With `cached` the backbone runs once, and its tokens are read from the cache. With "
                     "`augmented` it runs on fresh clips in every epoch, which `augment` changes.");
  read_distinct<int>(
      options,
      {.key = "layers",
       .help = "The blocks whose tokens the probe sees, joined as more tokens. They count from 1.",
       .values = "A list of whole numbers",
       .fallback_text = "The recipe's, or else the model's `layer`"},
      layers, [](const Setting& layer) { return static_cast<int>(layer.integer(1, 1000)); });
  std::ranges::sort(layers);
  depth =
      options.integer("depth", depth, {1, 64},
                      "The probe's blocks. The last reads the tokens out by one query, and the others are "
                      "ordinary blocks, which cost far more.");
  heads = options.integer_or("heads", "auto", heads, {1, 1024},
                             "The probe's attention heads. `auto` is the largest of 16, 8, 4, 2 and 1 that "
                             "divides the tokens' width.");
  read_distinct<double>(options,
                        {.key = "learning_rates",
                         .help = "AdamW's peak learning rates. A probe is trained for each with each decay.",
                         .values = "A list of numbers from 1e-9 to 1"},
                        learning_rates, [](const Setting& lr) { return lr.number(1e-9, 1); });
  read_distinct<double>(options,
                        {.key = "weight_decays",
                         .help = "AdamW's weight decays, which apply to every weight.",
                         .values = "A list of numbers from 0 to 100"},
                        weight_decays, [](const Setting& decay) { return decay.number(0, 100); });
  if (grid().size() > 100)
    options.table().reject(fmt::format("the grid has {} probes; the limit is 100", grid().size()));
  epochs =
      options.integer_or("epochs", "auto", epochs, {1, 100'000},
                         "How many times training passes over the videos. `auto` is 10, or enough for 100 "
                         "steps if that is more.");
  batch_size = options.integer_or("batch_size", "auto", batch_size, {1, 65536},
                                  "The videos in one step, over all ranks. `auto` is about a twentieth of "
                                  "them, from 16 to 256.");
  warmup =
      options.number("warmup", warmup, {0, 0.99},
                     "The learning rate rises from 0 over this share of the steps, and then falls to 0 on "
                     "a cosine.");
  select = options.choice(
      "select", select, {"validation", "test_folds"},
      "How one probe is chosen. `validation` uses the `val` split, or else videos held out of training. With "
      "`test_folds`, each fifth of the test split is scored by the probe that does best on the rest.");
  const bool augments = tokens == "augmented";
  if (!augments && options.has("augment"))
    options.table().at("augment").reject("has no effect on cached tokens; set tokens = \"augmented\"");
  if (augments || options.is_describing()) {
    options.nested("augment", [&](const Options& table) {
      augment.read(table, {"crop", "scales", "flip", "rand_augment", "least_area", "colour_jitter",
                           "magnitude", "erase"});
    });
  }
}

Json ProbeRecipe::to_json() const {
  const Options none({});
  ProbeRecipe(*this).read(none);
  return none.settings();
}

std::vector<ProbeRates> ProbeRecipe::grid() const {
  std::vector<ProbeRates> points;
  for (const double decay : weight_decays) {
    for (const double lr : learning_rates) points.push_back({.learning_rate = lr, .weight_decay = decay});
  }
  return points;
}

ProbeShape ProbeRecipe::shape(std::int64_t width, std::int64_t classes) const {
  const std::int64_t count = heads.value_or(std::gcd<std::int64_t>(width, 16));
  if (width % count != 0)
    fail<InputError>("{} heads do not divide the tokens' width of {}; set the evaluation's heads", count,
                     width);
  return {.width = width, .depth = depth, .heads = count, .classes = classes};
}

std::size_t ProbeRecipe::batch_size_for(std::size_t videos) const {
  if (batch_size) return std::min<std::size_t>(*batch_size, videos);
  // Batches of nearly one size, since a small last one would take a noisy step.
  return divided_up(videos, divided_up(videos, std::clamp<std::size_t>(videos / 20, 16, 256)));
}

std::size_t ProbeRecipe::epochs_for(std::size_t videos) const {
  return epochs.value_or(
      std::max<std::size_t>(10, divided_up(100, divided_up(videos, batch_size_for(videos)))));
}

// V-JEPA's schedule counts the first step as 1, so that the last has a rate of 0.
double ProbeRecipe::lr_factor(std::size_t step, std::size_t steps) const {
  const auto count = static_cast<double>(step + 1);
  const double rising = std::floor(warmup * static_cast<double>(steps));
  if (count < rising) return count / rising;
  return (1 + std::cos(std::numbers::pi * (count - rising) / (static_cast<double>(steps) - rising))) / 2;
}

Names probe_recipe_names() {
  Names names;
  for (const fs::path& file : files_in(shipped_path(probe_recipes_folder), ".toml"))
    names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

NamedProbeRecipe NamedProbeRecipe::read(const std::string& name) {
  const fs::path path = shipped_path(probe_recipes_folder) / (name + ".toml");
  const Setting own = parse_toml(read_text(path), path.string(), path.parent_path());
  own.allow_keys({"base", "source", "benchmark", "classes", "only_for", "layers", "keys", "view"});
  NamedProbeRecipe named = own.find("base") != nullptr ? read(own.at("base").text()) : NamedProbeRecipe();
  named.name = name;
  named.file.merge(own);
  if (const Setting* keys = own.find("keys")) named.recipe.read(Options(*keys));
  return named;
}

NamedProbeRecipe NamedProbeRecipe::variant(const std::string& base, const Graph& graph,
                                           const std::string& benchmark, std::int64_t classes) {
  NamedProbeRecipe best = read(base);
  // A variant's name starts with that of its family, so the last that fits is the most particular.
  for (const std::string& name : probe_recipe_names()) {
    if (!name.starts_with(base + '_')) continue;
    NamedProbeRecipe other = read(name);
    const Setting& file = other.file;
    const Setting* own = file.find("benchmark");
    const bool fits_dataset =
        (own != nullptr && own->text() == benchmark) || file.at("classes").integer(1) == classes;
    if (fits_dataset && fits_network(file, graph)) best = std::move(other);
  }
  return best;
}

std::optional<View> NamedProbeRecipe::view_for(const Model& model) const {
  if (file.find("view") == nullptr) return std::nullopt;
  View view = model.default_view();
  view.short_side = std::max(view.crop.height, view.crop.width);
  view.resize = {};
  view.apply(file.at("view"));
  return view;
}

std::vector<int> NamedProbeRecipe::layers_for(const Model& model) const {
  const Setting* by_depth = is_vjepa2(model) ? file.find("layers") : nullptr;
  const Setting* listed = by_depth != nullptr ? by_depth->find(std::to_string(model.depth())) : nullptr;
  return listed != nullptr ? layers_in(*listed) : std::vector<int>();
}

}  // namespace reelmark::tasks
