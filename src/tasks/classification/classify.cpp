#include <fmt/ranges.h>

#include "models/model.hpp"
#include "models/probe_file.hpp"
#include "reelmark/engine/network.hpp"
#include "tasks/attentive/saved_probe.hpp"
#include "tasks/classification/class_matching.hpp"
#include "tasks/classification/classification.hpp"

namespace reelmark::tasks {
namespace {

Model::Classifier classifier_of(const Network& network) {
  if (!network.probe) return network.model->classifier().value();
  const ProbeFile& probe = *network.probe;
  return {.classes = probe.shape.classes, .names = probe.protocol ? probe.protocol->classes : Names()};
}

class Classify final : public Task {
 public:
  explicit Classify(const Options& options)
      : origin_(options.table()),
        split_(options.choice("split", "test", {"test", "val", "train", "all"},
                              "The split that is classified.")),
        names_file_(options.unrecorded().file("classes",
                                              "The names of the classifier's outputs, one on each line or as "
                                              "JSON, in place of the checkpoint's own.")) {
    if (split_ != "test" && origin_.flag_or("shortcuts", false))
      origin_.at("split").reject("the shortcut audit alters only the test split");
  }

  Needs needs() const override {
    const auto why_unsuited = [](const Network& network) -> std::string {
      const bool probe_has_layer = network.probe && network.probe->protocol &&
                                   network.probe->protocol->layers == std::vector{network.last_layer()};
      if (!network.has_own_feature() && !probe_has_layer)
        return fmt::format(
            "scores a classifier on the feature that it was trained on, and the model {} sets another layer "
            "or pooling",
            network.name);
      if (network.probe || network.model->classifier()) return "";
      return fmt::format(
          "needs a checkpoint with a classifier, which the model {} lacks; task = \"linear\" trains one",
          network.name);
    };
    return {.videos = true, .heeds_layer = true, .why_unsuited = why_unsuited};
  }

  Evaluation open(const Dataset& dataset) override {
    dataset_ = &dataset;
    const Videos videos = dataset.labelled(parse_split(split_));
    if (videos.empty()) origin_.reject(lack_of_videos(dataset, split_));
    if (names_file_) names_ = read_class_names(names_file_->path());
    return {.videos = {.test = videos}};
  }

  void plan(Graph& graph) override {
    const Network& network = graph.network();
    const Model::Classifier classifier = classifier_of(network);
    outputs_ = classifier.classes;
    if (!names_file_) {
      names_ = classifier.names;
    } else if (std::ssize(names_) != outputs_) {
      names_file_->reject(fmt::format("names {}, but the classifier of {} has {}",
                                      counted(names_.size(), "class"), network.name, outputs_));
    }
    std::set<int> labels;
    for (const std::size_t video : graph.listed().test) labels.insert(dataset_->videos[video].label);
    match_ = match_classes(*dataset_, labels, names_, outputs_);
    if (!match_.unmatched.empty()) reject_unmatched(network.name);

    if (network.probe) {
      probe_.emplace(graph, origin_);
    } else {
      graph.need_probabilities();
    }
    // The weights' hash does not cover the names, so a corrected config.json must change the row's key here.
    graph.set_inputs(digest_of(to_text(names_)));
  }

  Scores score(const Graph& graph, const Cluster& /*cluster*/) const override {
    const Videos scored = graph.test_videos();
    if (scored.empty()) fail("no video is left to classify");
    const std::shared_ptr<const Matrix> probabilities =
        probe_ ? std::make_shared<const Matrix>(probe_->probabilities(scored)) : graph.features(scored);

    // Outcomes number the dataset's classes first, so that any two models' labels agree, and then the others.
    Names classes = dataset_->classes;
    std::map<std::size_t, int> numbers;
    for (const auto& [label, output] : match_.outputs) numbers.emplace(output, label);
    const auto class_of = [&](std::size_t output) {
      const auto [entry, is_new] = numbers.try_emplace(output, classes.size());
      if (is_new) classes.push_back(names_.empty() ? std::to_string(output) : names_[output]);
      return entry->second;
    };

    std::vector<Prediction> predictions;
    for (std::size_t i = 0; i < scored.size(); ++i) {
      const std::span<const float> row = probabilities->row(i);
      const int label = dataset_->videos[scored[i]].label;
      Prediction& prediction = predictions.emplace_back(predict(row, match_.outputs.at(label)));
      prediction.predicted = prediction.place == 0 ? label : class_of(prediction.predicted);
      for (Prediction::Guess& guess : prediction.top) guess.label = class_of(guess.label);
    }
    Scores scores = classification_scores(*dataset_, scored, predictions);
    scores.outcomes["classes"] = classes;
    // The classifier cannot know the dataset's commonest class, so chance is a uniform guess.
    scores.details["chance"] = 1 / static_cast<double>(outputs_);
    if (probe_) scores.details["probe"] = graph.recipe().at("probe");
    scores.chosen = {{"classes", outputs_}, {"matched_by", match_.by_number ? "number" : "name"}};
    return scores;
  }

 private:
  [[noreturn]] void reject_unmatched(const std::string& model) const {
    constexpr std::size_t max_named = 20;
    const Names& unmatched = match_.unmatched;
    std::string advice = "it does not name its classes, so list them in a file and give that as `classes`";
    if (match_.by_number) {
      advice = fmt::format("its classes are numbered from 0 to {}", outputs_ - 1);
    } else if (!names_.empty()) {
      advice = fmt::format(
          "it has {}, such as '{}', and a label must fit exactly one; `classes` gives other names",
          counted(names_.size(), "class"), names_[0]);
    }
    origin_.reject(
        fmt::format("the classifier of {} has no class for {} of {}: '{}'{}; {}", model,
                    counted(unmatched.size(), "label"), dataset_->source.string(),
                    fmt::join(std::span(unmatched).first(std::min(max_named, unmatched.size())), "', '"),
                    unmatched.size() > max_named ? " and more" : "", advice));
  }

  Setting origin_;
  std::string split_;
  std::optional<Setting> names_file_;
  const Dataset* dataset_ = nullptr;
  Names names_;  // Of the classifier's outputs.
  std::int64_t outputs_ = 0;
  ClassMatch match_;
  std::optional<SavedProbeTest> probe_;
};

}  // namespace

TaskKind classify_task() {
  return {.name = "classify",
          .summary =
              "Scores the classifier that a checkpoint was saved with, or the model's `probe`. Nothing is "
              "trained.",
          .make = make_task<Classify>,
          .can_audit = true};
}

}  // namespace reelmark::tasks
