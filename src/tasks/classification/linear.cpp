#include "core/bytes.hpp"
#include "dist/messages.hpp"
#include "tasks/classification/cross_validation.hpp"
#include "tasks/classification/subsets.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t fold_count = 5;
constexpr std::size_t enough_for_validation = 2000;  // Folds are validated until this many videos have been.

// With this many training videos, a short run of the whole grid picks the heads that are trained in full.
constexpr std::size_t enough_for_screening = 50'000;
constexpr std::size_t screening_examples = 100'000;
constexpr std::size_t min_screening_steps = 80;
constexpr std::size_t finalist_count = 3;

// Counts each head's hits and the ranks of the true classes on held-out videos.
class ValidationScores {
 public:
  void add(std::span<const LinearHead> heads, const Examples& held_out, const Placement& placement) {
    hits_.resize(heads.size());
    places_.resize(heads.size());
    for (std::size_t head = 0; head < heads.size(); ++head) {
      for (const int place : places_with(heads[head], held_out, placement)) {
        hits_[head] += place == 0 ? 1 : 0;
        places_[head] += place;
      }
    }
  }

  // Collective. The heads' numbers, best first.
  std::vector<std::size_t> ranking(const Group& group) && {
    group.sum(hits_);
    group.sum(places_);
    std::vector<std::size_t> order = indices_below(hits_.size());
    std::ranges::sort(order, {},
                      [&](std::size_t head) { return std::tuple(-hits_[head], places_[head], head); });
    return order;
  }

 private:
  std::vector<double> hits_;
  std::vector<double> places_;
};

// Fits heads on parts of one dataset. Each rank reads its share of the features once, for all the fits.
// Everything here is collective.
class ProbeTrainer {
 public:
  ProbeTrainer(const Graph& graph, const Videos& videos, std::size_t epochs, Schedule schedule,
               Cluster cluster)
      : dataset_(&graph.dataset()),
        epochs_(epochs),
        schedule_(schedule),
        cluster_(std::move(cluster)),
        sum_(best_sum(cluster_.world, cluster_.placement)) {
    const Group& group = cluster_.world;
    Videos own;
    for (std::size_t i = group.rank(); i < videos.size(); i += group.size()) {
      rows_[videos[i]] = own.size();
      own.push_back(videos[i]);
    }
    features_ = graph.features(own);
    width_ = broadcast(group, features_->columns);  // A rank may have no rows.
  }

  std::size_t epochs_for(std::size_t videos) const {
    if (epochs_ > 0) return epochs_;
    // The more videos for each feature, the weaker the best penalty, and the further away its optimum.
    const std::size_t steps = std::clamp<std::size_t>(4 * videos / width_, 120, 1200);
    const std::size_t batches = batches_in_epoch(videos, schedule_.batch_size);
    return std::max<std::size_t>(videos < enough_for_screening ? 10 : 4, (steps + batches - 1) / batches);
  }

  // Returns the best head, trained on all of `train`. Heads are ranked by validation hits, and then by the
  // sum of the true class's ranks. Without `val`, folds of `train` are held out.
  LinearHead search(const HeadGrid& grid, const Videos& train, const Videos& val) const {
    std::vector<HeadSettings> heads = grid.points();
    if (heads.size() > 1) {
      const bool screens = epochs_ == 0 && train.size() >= enough_for_screening;
      ValidationScores validation;
      std::vector<LinearHead> fitted;
      std::size_t validated = 0;
      for (const Videos& fold :
           val.empty()
               ? stratified_folds(*dataset_, train, std::min(fold_count, train.size()), schedule_.seed)
               : std::vector<Videos>{val}) {
        if (validated >= enough_for_validation) break;
        Videos rest;
        std::ranges::set_difference(train, fold, std::back_inserter(rest));
        HeadTrainer trainer = trainer_on(rest);
        const Examples held_out = share_of(fold);
        if (screens && heads.size() > finalist_count) heads = finalists(trainer, heads, held_out);
        fitted = trainer.fit(heads, schedule_for(rest.size()));
        validation.add(fitted, held_out, cluster_.placement);
        validated += fold.size();
      }
      const std::size_t winner = std::move(validation).ranking(cluster_.world)[0];
      if (!val.empty()) return fitted[winner];
      heads = {heads[winner]};
    }
    return trainer_on(train).fit(heads, schedule_for(train.size()))[0];
  }

  // One prediction for each of `test`, on the root.
  std::vector<Prediction> predict(const LinearHead& head, const Videos& test) const {
    const Examples own = share_of(test);
    std::vector<Prediction> all(test.size());
    for (const auto& [positions, predictions] :
         gather(cluster_.world, std::pair(own.positions, predict_with(head, own, cluster_.placement)))) {
      for (std::size_t i = 0; i < positions.size(); ++i) all[positions[i]] = predictions[i];
    }
    return all;
  }

 private:
  Examples share_of(const Videos& videos) const {
    Examples examples{.total = videos.size()};
    for (std::size_t position = 0; position < videos.size(); ++position) {
      if (rows_.contains(videos[position])) examples.positions.push_back(position);
    }
    examples.features = Matrix(examples.positions.size(), width_);
    for (const std::size_t position : examples.positions) {
      std::ranges::copy(features_->row(rows_.at(videos[position])),
                        examples.features.row(examples.labels.size()).begin());
      examples.labels.push_back(dataset_->videos[videos[position]].label);
    }
    return examples;
  }

  HeadTrainer trainer_on(const Videos& train) const {
    return {share_of(train), static_cast<int>(dataset_->classes.size()), *sum_, cluster_};
  }

  Schedule schedule_for(std::size_t videos) const {
    Schedule schedule = schedule_;
    schedule.steps = epochs_for(videos) * batches_in_epoch(videos, schedule_.batch_size);
    return schedule;
  }

  std::vector<HeadSettings> finalists(HeadTrainer& trainer, std::span<const HeadSettings> heads,
                                      const Examples& held_out) const {
    Schedule brief = schedule_;
    brief.steps = std::max(min_screening_steps, screening_examples / schedule_.batch_size);
    ValidationScores validation;
    validation.add(trainer.fit(heads, brief), held_out, cluster_.placement);
    std::vector<std::size_t> best = std::move(validation).ranking(cluster_.world);
    best.resize(finalist_count);
    std::ranges::sort(best);
    std::vector<HeadSettings> kept;
    for (const std::size_t head : best) kept.push_back(heads[head]);
    return kept;
  }

  const Dataset* dataset_;
  std::size_t epochs_;  // 0 lets epochs_for() choose.
  Schedule schedule_;   // Its steps are set for each fit.
  Cluster cluster_;
  std::unique_ptr<TensorSum> sum_;
  std::unordered_map<std::size_t, std::size_t> rows_;
  std::shared_ptr<const Matrix> features_;
  std::size_t width_ = 0;
};

// A key outside `search` fixes a value, and the same key within it lists candidates.
template <class Value, class Parse>
std::vector<Value> read_axis(const Options& options, OptionInfo info, std::vector<Value> values,
                             Parse parse) {
  const std::string key = info.key;
  info.fallback_text = values.size() > 1 ? fmt::format("The best of `{}`", to_text(values)) : "";
  info.fallback = Value(values[0]);
  const Setting* fixed = options.declare(std::move(info));
  const Setting* searched = options.has("search") ? options.table().at("search").find(key) : nullptr;
  if (fixed != nullptr && searched != nullptr) searched->reject(key + " is also given outside search");
  if (const Setting* given = fixed != nullptr ? fixed : searched) {
    values.clear();
    for (const Setting& item : given->items()) values.push_back(parse(item));
  }
  Json search = options.settings().value("search", Json::object());
  search[key] = values;
  options.record(values.size() == 1 ? key : "search", values.size() == 1 ? Json(Value(values[0])) : search);
  return values;
}

HeadGrid read_grid(const Options& options) {
  const Setting* search =
      options.declare({.key = "search",
                       .help = "Lists of candidates for `standardise`, `learning_rate` and `weight_decay`. "
                               "The combination that does best on validation videos is tested.",
                       .values = "A table of lists"});
  if (search != nullptr) search->allow_keys({"standardise", "learning_rate", "weight_decay"});
  HeadGrid grid{
      .standardise =
          read_axis<bool>(options,
                          {.key = "standardise",
                           .help = "Scales each feature to unit variance, instead of all by one factor.",
                           .values = "`true`, `false`"},
                          {true, false}, std::mem_fn(&Setting::flag)),
      .learning_rate =
          read_axis<double>(options,
                            {.key = "learning_rate",
                             .help = "The size of a step, relative to the largest that is always stable.",
                             .values = "A number from 1e-9 to 100"},
                            {1}, [](const Setting& lr) { return lr.number(1e-9, 100); }),
      .weight_decay = read_axis<double>(options,
                                        {.key = "weight_decay",
                                         .help = "The strength of the L2 penalty on the head's weights.",
                                         .values = "A number from 0 to 1e6"},
                                        {10, 1, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-7},
                                        [](const Setting& decay) { return decay.number(0, 1e6); })};
  if (grid.size() > 1000)
    options.table().reject(fmt::format("the search has {} points; the limit is 1000", grid.size()));
  return grid;
}

class LinearProbe final : public Task {
 public:
  explicit LinearProbe(const Options& options)
      : origin_(options.table()),
        subset_(options, "balanced"),
        epochs_(options
                    .integer_or("epochs", "auto", {}, {1, 100'000},
                                "How many times training passes over the videos. `auto` chooses enough for "
                                "the head to converge.")
                    .value_or(0)),
        schedule_{.batch_size = options.integer<std::size_t>("batch_size", 1024, {.min = 1},
                                                             "The most videos in one step, over all ranks."),
                  .seed = options.seed()},
        grid_(read_grid(options)),
        cross_validation_(options) {}

  Evaluation open(const Dataset& dataset) override {
    if (cross_validation_.is_on())
      return {.videos = cross_validation_.open(dataset), .ranks = Evaluation::Ranks::group};
    require_both_splits(origin_, dataset);
    const Videos train = subset_.videos(dataset);
    require_trained_classes(origin_, dataset, train);
    return {.videos = {.train = train,
                       .val = grid_.size() > 1 ? dataset.labelled(Split::val) : Videos(),
                       .test = dataset.labelled(Split::test)},
            .ranks = Evaluation::Ranks::group};
  }

  void plan(Graph& graph) override {
    graph.need_features();
    schedule_.allows_tf32 = graph.allows_tf32();
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    if (cross_validation_.is_on()) return score_folds(graph, cluster);
    const Dataset& dataset = graph.dataset();
    const Videos train = graph.train_videos();
    const Videos val = graph.val_videos();
    const Videos test = graph.test_videos();
    if (train.size() < 2 || test.empty()) fail("too few videos are left to train and test on");

    // A shortcut audit tests on altered frames after the intact ones, with the same head.
    const bool is_fitted = graph.order() != View::Order::forward;
    const ProbeTrainer trainer(graph, is_fitted ? test : joined({train, val, test}), epochs_, schedule_,
                               cluster);
    const LinearHead best = is_fitted ? audited_head_ : trainer.search(grid_, train, val);
    if (graph.orders().size() > 1) audited_head_ = best;
    const std::vector<Prediction> predictions = trainer.predict(best, test);

    Scores scores = classification_scores(dataset, test, predictions);
    scores.chosen = chosen_of(best, trainer.epochs_for(train.size()));
    return scores;
  }

 private:
  static Json chosen_of(const LinearHead& head, std::size_t epochs) {
    return {{"standardise", head.settings.standardise},
            {"learning_rate", head.settings.learning_rate},
            {"weight_decay", head.settings.weight_decay},
            {"epochs", epochs}};
  }

  // Each fold has a search of its own, so that its videos play no part in the choice.
  Scores score_folds(const Graph& graph, const Cluster& cluster) const {
    const ProbeTrainer trainer(graph, graph.test_videos(), epochs_, schedule_, cluster);
    Json chosen = Json::array();
    Scores scores = cross_validation_.score(graph, [&](const Videos& train, const Videos& test) {
      const LinearHead best = trainer.search(grid_, train, {});
      chosen.push_back(chosen_of(best, trainer.epochs_for(train.size())));
      return trainer.predict(best, test);
    });
    scores.chosen["folds"] = std::move(chosen);
    return scores;
  }

  Setting origin_;
  TrainingSubset subset_;
  std::size_t epochs_;
  Schedule schedule_;
  HeadGrid grid_;
  CrossValidation cross_validation_;
  mutable LinearHead audited_head_;
};

}  // namespace

TaskKind linear_task() {
  return {
      .name = "linear",
      .summary = "Trains a linear classifier on frozen features, and scores it on the test split.",
      .make = make_task<LinearProbe>,
      .can_audit = true,
      .memory_advice = "raise ranks_per_training, so that more GPUs share the features, or lower batch_size"};
}

}  // namespace reelmark::tasks
