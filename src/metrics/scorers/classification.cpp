#include "data/labels.hpp"
#include "metrics/scorers/precision.hpp"
#include "metrics/scorers/video_index.hpp"
#include "metrics/scorers/video_table.hpp"

namespace reelmark::metrics {
namespace {

constexpr std::size_t unranked = std::numeric_limits<std::size_t>::max();

struct Candidate {
  std::string label;
  double score = 0;
};

// Predictions are matched by likeness_of(), since a header loses its letter case and pandas writes 3.0 for 3.
// Two classes that look alike could not be told apart, so they are an error.
std::set<std::string> classes_in(const VideoTable& truth, std::size_t column) {
  std::set<std::string> classes;
  std::unordered_map<std::string, std::string> spellings;
  for (const CsvRow& row : truth.rows()) {
    if (row.cells[column].empty()) continue;
    const std::string label = composed(row.cells[column]);
    const std::string& first =
        spellings.try_emplace(*classes.insert(likeness_of(label)).first, label).first->second;
    if (first != label)
      truth.reject(row,
                   fmt::format("the label '{}' looks like '{}'; spell them the same if they are one class, "
                               "and rename one if not",
                               label, first));
  }
  return classes;
}

// A row has a `label`, with or without a `score`, or else a column of scores for each class.
class RankingReader {
 public:
  RankingReader(const VideoTable& table, const std::set<std::string>& classes)
      : table_(table),
        classes_(classes),
        label_(table.table().column("label")),
        score_(table.table().column("score")) {
    if (table.table().column("prediction")) label_ = table.table().column("prediction");
    const auto is_class = [&](const std::string& name) { return classes.contains(likeness_of(name)); };
    const Names& header = table.table().header.cells;
    if (label_ && std::ranges::count_if(header, is_class) > 1)
      table.reject_header(
          "has both a label and a column for each class; keep only the one that is predicted");
    if (label_ && label_ == table.table().column("label")) table.require_only_prediction("label");
    if (label_) return;
    for (const std::string& name : header) {
      const bool names_video =
          name == "id" || name == "path" || name.empty() || name.starts_with("unnamed: ");
      columns_.push_back(names_video ? "" : likeness_of(name));
      if (!names_video && !is_class(name)) foreign_columns_.add("'{}'", name);
    }
    if (std::ranges::none_of(header, is_class)) label_ = table.column("label");
  }

  void add(const CsvRow& row, std::vector<Candidate>& candidates) {
    if (!label_) {
      if (!candidates.empty()) table_.reject(row, "appears twice");
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        if (!columns_[i].empty())
          candidates.push_back({.label = columns_[i], .score = table_.number(row, i)});
      }
      return;
    }
    const std::string label = likeness_of(row.cells[*label_]);
    if (label.empty()) table_.reject(row, "the label is empty");
    if (!score_ && !candidates.empty())
      table_.reject(row, "appears twice; a 'score' column would rank its labels");
    if (std::ranges::count(candidates, label, &Candidate::label) > 0)
      table_.reject(row, fmt::format("has the label '{}' twice", row.cells[*label_]));
    if (!classes_.contains(label)) foreign_.add("'{}' on line {}", row.cells[*label_], row.line);
    candidates.push_back({.label = label, .score = score_ ? table_.number(row, *score_) : 0});
  }

  const Occurrences& foreign() const { return foreign_; }
  const Occurrences& foreign_columns() const { return foreign_columns_; }

 private:
  const VideoTable& table_;
  const std::set<std::string>& classes_;
  std::optional<std::size_t> label_;
  std::optional<std::size_t> score_;
  Names columns_;
  Occurrences foreign_;
  Occurrences foreign_columns_;
};

// Of equal scores, the earlier ranks first.
std::size_t place_among(std::vector<Candidate>& candidates, const std::string& label) {
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::score);
  const auto found = std::ranges::find(candidates, label, &Candidate::label);
  return found == candidates.end() ? unranked : found - candidates.begin();
}

// `has_five` is whether the predictions rank enough labels for top5.
Tally tally_classification(const Names& labels, const std::vector<std::size_t>& places, bool has_five) {
  Means means(2);
  Breakdown by_class;
  std::map<std::string, Means> classes;
  for (std::size_t video = 0; video < labels.size(); ++video) {
    const double in_top5 = places[video] < 5 ? 1.0 : 0.0;
    const Values values = {places[video] == 0 ? 1.0 : 0.0, has_five ? in_top5 : undefined};
    means.add(video, values);
    by_class.add(labels[video], values);
    classes.try_emplace(likeness_of(labels[video]), 1).first->second.add(video, values);
  }
  auto measure = [means = std::move(means), classes = std::move(classes)](BootstrapWeights weights) {
    Values recalls;
    for (const auto& [label, recall] : classes) recalls.push_back(recall(weights)[0]);
    Values values = means(weights);
    values.push_back(mean_of_defined(recalls));
    return values;
  };
  return {.measure = std::move(measure), .breakdowns = {{"class", by_class.rows()}}};
}

ScorerInputs load_classification(const ScoreRequest& request, Notes& notes) {
  VideoTable truth(request.truth[0]);
  const std::size_t column = truth.column("label");
  const std::set<std::string> classes = classes_in(truth, column);
  truth.keep_split(request, notes);
  Names ids;
  for (const CsvRow& row : truth.rows()) {
    if (!row.cells[column].empty()) ids.push_back(truth.id(row));
  }
  VideoIndex video_index(ids, request, "labelled videos");
  Names labels(video_index.size());
  for (const CsvRow& row : truth.rows()) {
    const std::optional<std::size_t> video = video_index.find(truth.id(row));
    if (!video) continue;
    if (row.cells[column].empty() || !labels[*video].empty())
      truth.reject(row, "appears twice; an 'id' column can tell segments apart");
    labels[*video] = composed(row.cells[column]);
  }

  const VideoTable predictions(request.predictions);
  RankingReader reader(predictions, classes);
  std::vector<std::vector<Candidate>> candidates(video_index.size());
  Occurrences unknown;
  std::set<std::string> passed_over = request.left_out;
  for (const CsvRow& row : predictions.rows()) {
    if (const std::optional<std::size_t> video = video_index.find(predictions.id(row))) {
      video_index.mark_predicted(*video);
      reader.add(row, candidates[*video]);
    } else if (passed_over.insert(predictions.id(row)).second) {
      unknown.add("{}", predictions.id(row));
    }
  }
  video_index.count_omitted(notes, "they count as wrong");
  notes.count("unknown_videos", unknown, "video", "outside this split's truth", "they are ignored");
  notes.count("unknown_labels", reader.foreign(), "prediction", "of a class that the truth lacks",
              fmt::format("they count as wrong; the truth has labels such as '{}'", labels[0]));
  notes.warn(reader.foreign_columns(), "column", "for no class of the truth", "they compete as classes");
  std::vector<std::size_t> places;
  std::size_t longest = 0;
  for (std::size_t video = 0; video < video_index.size(); ++video) {
    places.push_back(place_among(candidates[video], likeness_of(labels[video])));
    longest = std::max(longest, candidates[video].size());
  }
  return inputs_without_defects(
      video_index.ids(),
      tally_classification(labels, places, longest >= std::min<std::size_t>(5, classes.size())));
}

}  // namespace

Scorer classification_scorer() {
  return {.name = "classification",
          .metrics = {"accuracy", "top5", "mean_per_class"},
          .read = load_classification};
}

}  // namespace reelmark::metrics
