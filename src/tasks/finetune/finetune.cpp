// The tasks that train on pixels: finetuning, the linear protocol with augmentation, and the arrow of time.
#include <spdlog/spdlog.h>

#include "clip_feed.hpp"
#include "examiner.hpp"
#include "presets.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/pipeline/extraction.hpp"
#include "reelmark/store/feature_cache.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/faults.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/tasks/subsets.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to augmentation or training changes the weights beyond rounding.
constexpr int finetuning_version = 1;

enum class Protocol : std::uint8_t { finetune, linear, direction };

class Finetune final : public Task {
 public:
  Finetune(const Setting& settings, std::uint64_t seed, Protocol protocol)
      : origin_(settings),
        protocol_(protocol),
        seed_(seed),
        subset_(settings, "severe", seed),
        select_(settings.choice_or("select", "last", {"last", "val", "test"})),
        precision_(settings.choice_or("precision", "auto", {"auto", "fp32", "bf16", "fp16"})) {
    Names known = names_of(presets());
    known.emplace_back("auto");
    if (settings.choice_or("recipe", "auto", known) != "auto")
      preset_ = &settings.at("recipe").pick(presets());
    recipe_.apply(settings);  // Checks the keys before any model is known.
  }

  void open(const Dataset& dataset) override {
    dataset_ = &dataset;
    for (const Split split : {Split::train, Split::test}) {
      if (dataset.with_targets(split).empty())
        origin_.reject(fmt::format("{} has no labelled video whose split is '{}'", dataset.source.string(),
                                   name_of(split)));
    }
    train_ = subset_.videos(dataset);
    test_ = dataset.with_targets(Split::test);
    if (select_ == "val") val_ = dataset.with_targets(Split::val);
    if (select_ == "val" && val_.empty())
      origin_.at("select").reject(dataset.source.string() + " has no 'val' split");
  }

  void adopt(const Network& network) override {
    const Model& model = *network.model;
    const Occasion occasion{.benchmark = dataset_->benchmark,
                            .multi_label = objective().multi_label(),
                            .transformer = model.family() == Model::Family::transformer,
                            .linear = protocol_ == Protocol::linear,
                            .from_scratch = model.is_random() && subset_.is_whole()};
    const Preset& usual = usual_preset(occasion);
    if (preset_ == nullptr) preset_ = &usual;
    is_confirmed_ = preset_ == &usual && source_runs_it(model);
    recipe_ = preset_->recipe();
    if (protocol_ == Protocol::linear && recipe_.trained == "all") recipe_.trained = "head";
    recipe_.apply(origin_);
    if (protocol_ == Protocol::linear && recipe_.trained == "all")
      origin_.at("trained").reject("the task that trains all the weights is finetune");
    view_ = preset_->view_from(model.default_view());
  }

  Needs needs() const override { return {.pixels = true, .view = view_}; }
  std::string primary_metric() const override { return objective().multi_label() ? "map" : "accuracy"; }

  Json settings() const override {
    Json json = {{"recipe", preset_ != nullptr ? preset_->name : "auto"}};
    json.update(subset_.settings());
    json.update({{"select", select_}, {"seed", seed_}, {"precision", precision_}});
    json.update(recipe_.to_json());
    return json;
  }

  Videos videos(const Dataset& dataset) const override {
    if (!subset_.is_whole() && train_.size() == dataset.with_targets(Split::train).size())
      spdlog::warn("{}: train_samples = {} takes all {} of {}", origin_.key, subset_.count(),
                   counted(train_.size(), "training video"), dataset.source.string());
    if (protocol_ != Protocol::direction && !dataset.multi_label)
      require_trained_classes(origin_, dataset, train_);
    return joined({train_, val_, test_});
  }

  Json counts(const TaskData& data) const override { return split_counts(data, train_, val_, test_); }

  std::optional<Effort> effort(const TaskData& data) const override {
    const Model& model = *data.network->model;
    const double forward = model.cost(data.view).flops;
    if (fs::exists(trained_file(folder(data)))) return Effort{.cached = true};
    const std::size_t trained = recipe_.epochs * recipe_.clips_per_epoch * recipe_.repeats * train_.size();
    const std::size_t tested =
        (test_.size() * data.view.inputs() + recipe_.epochs * 3 * chosen_on(data).size()) *
        (protocol_ == Protocol::direction ? 2 : 1);
    // A backward pass takes twice a forward one. The saved state is four copies, and there are two while it
    // is replaced.
    const bool all = recipe_.trained == "all";
    return Effort{.flops = forward * static_cast<double>(trained * (all ? 3 : 1) + tested),
                  .bytes = 4 * model.describe()["parameters"].get<double>() * (all ? 8 : 1)};
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Group& group = cluster.world;
    const Videos test = data.without_failed(test_);
    if (data.without_failed(train_).empty() || test.empty() || (select_ != "last" && chosen_on(data).empty()))
      fail("too few videos are left to train and test on");
    const std::unique_ptr<Tunable> network = data.network->model->tunable(data.view);
    const Objective goal = objective();
    const Examiner examiner(*network, goal, data, cluster);
    const fs::path place = folder(data);
    if (group.broadcast(group.is_root() && read_trained(place) ? "finished" : "").empty())
      train(*network, examiner, data, cluster);

    const std::optional<Trained> trained = read_trained(place);
    if (!trained) fail<CacheLoss>("the weights have gone missing from {}", place.string());
    NamedTensors weights = trained->values.tensors;
    if (recipe_.trained != "all" || recipe_.batch_norm != "batch") {
      for (const Tunable::Weight& weight : network->weights()) weights.emplace(weight.name, weight.value);
    }
    const std::string key = trained->values.texts.at("checksum");
    const std::string file =
        fmt::format("weights/{}/{}-{:.12}.safetensors", data.network->name, origin_.name, key);
    if (group.is_root()) {
      SavedValues saved{.tensors = weights, .texts = network->texts()};
      saved.texts.insert(
          {{"reelmark_format", std::to_string(finetuned_format)}, {"classes", to_text(goal.classes())}});
      write_safetensors(data.out / file, saved);
    }

    Scores scores = examiner.test(weights, key, test);
    scores.chosen = {{"epoch", trained->history["epoch"]},
                     {"by", select_ == "val" ? "validation" : select_},
                     {"batch_size", fitted(data).batch_size},
                     {"precision", precision_on(data)}};
    scores.details.update(
        {{"recipe", provenance(data)}, {"weights_file", file}, {"training", trained->history}});
    return scores;
  }

 private:
  Objective objective() const { return {*dataset_, protocol_ == Protocol::direction}; }

  Videos chosen_on(const TaskData& data) const {
    return data.without_failed(select_ == "test" ? test_ : val_);
  }

  std::string precision_on(const TaskData& data) const {
    if (precision_ != "auto") return precision_;
    return data.network->precision == "fp32" ? "fp32" : "bf16";
  }

  // A batch larger than an epoch would never be taken.
  Recipe fitted(const TaskData& data) const {
    Recipe recipe = recipe_;
    recipe.batch_size =
        std::min(recipe.batch_size, data.without_failed(train_).size() * recipe.clips_per_epoch);
    return recipe;
  }

  // Whether the recipe's source has this very experiment.
  bool source_runs_it(const Model& model) const {
    const std::string& benchmark = dataset_->benchmark;
    const std::string& name = preset_->name;
    if (protocol_ == Protocol::direction || std::ranges::count(preset_->benchmarks, benchmark) == 0)
      return false;
    if (!subset_.is_whole())
      return subset_.count() == 1000 && name == "severe" && (benchmark == "ucf101" || benchmark == "gym99");
    return !model.is_random() || name.ends_with("_scratch") || name == "severe_gym_subset";
  }

  // Whose recipe it is, and where this run departs from it.
  Json provenance(const TaskData& data) const {
    const Json published = preset_->recipe().to_json();
    const Json used = recipe_.to_json();
    Names changed;
    for (const auto& [key, value] : used.items()) {
      if (value != published[key] && (origin_.find(key) != nullptr || key == "trained"))
        changed.push_back(key);
    }
    View view = data.view;
    if (data.network->model->fixes_colours())
      std::tie(view.bgr, view.mean, view.deviation) = std::tie(view_->bgr, view_->mean, view_->deviation);
    if (view != view_) changed.emplace_back("view");
    return {
        {"name", preset_->name}, {"source", is_confirmed_ ? preset_->source : "ours"}, {"changed", changed}};
  }

  fs::path folder(const TaskData& data) const {
    Digest digest;
    for (const std::size_t index : joined({data.without_failed(train_), chosen_on(data)})) {
      const Video& video = dataset_->videos[index];
      std::string target = fmt::format("{} {}", video.label, name_of(video.split));
      for (const auto& [label, when] : video.actions)
        target += fmt::format(" {} {} {}", label, when.start, when.end);
      digest = digest.then(data.identity(index)).then(target);
    }
    Json network = data.recipe;
    if (select_ == "last") {  // Then another test of the same training needs no more of it.
      for (const char* key : {"clips", "crops"}) network["view"].erase(key);
    }
    return recipe_folder(data.cache,
                         {{"finetuning", finetuning_version},
                          {"recipe", recipe_.to_json()},
                          {"direction", protocol_ == Protocol::direction},
                          {"classes", dataset_->classes.size()},
                          {"precision", precision_on(data)},
                          {"seed", seed_},
                          {"network", network},
                          {"videos", digest.hex()}},
                         "trained");
  }

  void train(const Tunable& network, const Examiner& examiner, const TaskData& data,
             const Cluster& cluster) const {
    const std::string name = fmt::format("{} of {}{}", origin_.name, data.network->name,
                                         dataset_->benchmark.empty() ? "" : " on " + dataset_->benchmark);
    const Objective goal = objective();
    const std::string precision = precision_on(data);
    Finetuning finetuning{
        .recipe = fitted(data),
        .network = &network,
        .classes = std::ssize(goal.classes()),
        .multi_label = goal.multi_label(),
        .type = precision == "fp32" ? at::kFloat : (precision == "bf16" ? at::kBFloat16 : at::kHalf),
        .seed = seed_};
    if (finetuning.recipe.batch_size < recipe_.batch_size)
      spdlog::warn("{}: an epoch has only {}, which make one batch", name,
                   counted(finetuning.recipe.batch_size, "clip"));
    ClipFeed feed(finetuning.recipe, goal, data, data.without_failed(train_), seed_, cluster);
    finetuning.clips = std::bind_front(&ClipFeed::next, &feed);
    if (select_ != "last")
      finetuning.validate = [&](const NamedTensors& weights) {
        return examiner.quick_test(weights, chosen_on(data));
      };
    finetune(finetuning,
             {.name = name,
              .steps_per_epoch = feed.steps_per_epoch(),
              .folder = folder(data),
              .save_seconds = data.save_seconds},
             *best_sum(cluster.world, cluster.placement), cluster);
  }

  Setting origin_;
  Protocol protocol_;
  std::uint64_t seed_;
  TrainingSubset subset_;
  std::string select_;
  std::string precision_;
  const Preset* preset_ = nullptr;
  bool is_confirmed_ = false;
  Recipe recipe_;
  std::optional<View> view_;
  const Dataset* dataset_ = nullptr;
  Videos train_;
  Videos val_;
  Videos test_;
};

template <Protocol Kind>
TaskKind task_named(const std::string& name) {
  Names keys = TrainingSubset::keys_with(Recipe::keys());
  keys.insert(keys.end(), {"recipe", "select", "precision"});
  return {.name = name,
          .keys = keys,
          .trains = true,
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<Finetune>(settings, seed, Kind);
          },
          .lists = {"milestones"}};
}

}  // namespace

TaskKind finetune_task() { return task_named<Protocol::finetune>("finetune"); }
TaskKind augmented_linear_task() { return task_named<Protocol::linear>("augmented_linear"); }
TaskKind arrow_of_time_task() { return task_named<Protocol::direction>("arrow_of_time"); }

}  // namespace reelmark
