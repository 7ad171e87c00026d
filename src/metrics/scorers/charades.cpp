#include "data/charades.hpp"
#include <cmath>
#include "core/files.hpp"
#include "metrics/scorers/precision.hpp"
#include "metrics/scorers/video_index.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

constexpr double lowest = -std::numeric_limits<double>::infinity();

struct Row {
  std::size_t video = 0;
  std::set<int> labels;
  Values scores = Values(charades_classes, lowest);
};

std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view gaps = " \t,;\"";
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = line.find_first_not_of(gaps, start)) != std::string_view::npos;) {
    words.push_back(line.substr(start, line.find_first_of(gaps, start) - start));
    start += words.back().size();
  }
  return words;
}

// By video, and empty where one is omitted.
std::vector<Values> read_scores(const ScoreRequest& request, VideoIndex& video_index, Notes& notes) {
  std::vector<Values> scores(video_index.size());
  const std::string text = read_text(request.predictions);
  const std::vector<std::string_view> lines = lines_of(text);
  Occurrences unknown;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::vector<std::string_view> words = words_of(lines[line]);
    if (words.empty() || request.left_out.contains(std::string(words[0]))) continue;
    if (words[0] == "id" || lines[line].starts_with(',')) {
      const auto names = std::span(words).last(std::min<std::size_t>(words.size(), charades_classes));
      if (!std::ranges::is_sorted(names, natural_less) && names[0] != "id")
        fail<InputError>("{}:{}: expected the classes in order, from c000", request.predictions.string(),
                         line + 1);
      continue;
    }
    const std::string place = fmt::format("{}:{}: {}", request.predictions.string(), line + 1, words[0]);
    if (words.size() != charades_classes + 1)
      fail<InputError>("{}: has {}; expected {}, with decimal points{}", place,
                       counted(words.size() - 1, "score"), charades_classes,
                       words.size() == charades_classes + 2 ? ", and no frame number or index" : "");
    const std::optional<std::size_t> video = video_index.find(words[0]);
    if (!video) {
      unknown.add("{}", words[0]);
      continue;
    }
    if (video_index.is_covered(*video)) fail<InputError>("{}: appears twice", place);
    video_index.mark_predicted(*video);
    for (const std::string_view word : std::span(words).subspan(1)) {
      const double score = parse_number<double>(word).value_or(undefined);
      if (std::isnan(score))
        fail<InputError>("{}: the score of c{:03} is '{}'; expected a number", place, scores[*video].size(),
                         word);
      scores[*video].push_back(score);
    }
  }
  video_index.count_omitted(notes, "they rank last in every class");
  notes.count("unknown_videos", unknown, "video", "outside the truth", "they are ignored");
  return scores;
}

// `rows` are in the truth's order, which settles equal scores.
Tally tally_charades(const std::vector<Row>& rows, bool slowfast, Defects& defects) {
  std::vector<RankedClass> classes(charades_classes);
  for (const Row& row : rows) {
    const bool ranks_last = !slowfast && row.labels.empty() && !defects.corrected("empty_videos");
    for (int label = 0; label < std::ssize(classes); ++label) {
      const bool positive = row.labels.contains(label);
      if (positive) classes[label].truth.push_back(row.video);
      classes[label].predictions.push_back({.score = ranks_last ? lowest : row.scores[label],
                                            .video = static_cast<std::uint32_t>(row.video),
                                            .hits = positive ? 1U : 0U});
    }
  }
  const auto precision = slowfast ? grouped_precision : plain_precision;
  const std::vector<int> once = unit_weights(rows.size());
  Json by_class = Json::array();
  bool has_absent_class = false;
  for (RankedClass& ranked : classes) {
    std::ranges::stable_sort(ranked.predictions, std::greater{}, &RankedPrediction::score);
    by_class.push_back(
        breakdown_row(fmt::format("c{:03}", by_class.size()), {}, Values{precision(ranked, once)}));
    by_class.back()["count"] = ranked.truth.size();
    has_absent_class |= !slowfast && ranked.truth.empty() && !defects.corrected("absent_classes");
  }
  // A class that is absent only from a bootstrap sample does not make the mean undefined.
  auto measure = [classes = std::move(classes), precision, has_absent_class](BootstrapWeights weights) {
    Values precisions;
    double weighted = 0;
    double positives = 0;
    for (const RankedClass& ranked : classes) {
      const double count = ranked.positives(weights);
      if (count == 0) continue;
      weighted += count * precisions.emplace_back(precision(ranked, weights));
      positives += count;
    }
    if (has_absent_class || positives == 0) return Values{undefined, undefined};
    return Values{mean_of_defined(precisions), weighted / positives};
  };
  return {.measure = std::move(measure), .breakdowns = {{"class", std::move(by_class)}}};
}

ScorerInputs load_charades(const ScoreRequest& request, Notes& notes) {
  const std::vector<Video> truth = read_charades_list(request.truth[0]);
  Names ids;
  for (const Video& video : truth) ids.push_back(video.id);
  VideoIndex video_index(ids, request, "videos");
  const std::vector<Values> scores = read_scores(request, video_index, notes);
  std::vector<Row> rows;
  for (const Video& video : truth) {
    const std::optional<std::size_t> index = video_index.find(video.id);
    if (!index) continue;
    Row& row = rows.emplace_back(Row{.video = *index});
    for (const Action& action : video.actions) row.labels.insert(action.label);
    if (video_index.is_covered(*index)) row.scores = scores[*index];
  }
  return {.videos = video_index.ids(),
          .tally = std::bind_front(tally_charades, std::move(rows), request.evaluator == "slowfast")};
}

}  // namespace

Scorer charades_scorer() {
  return {.name = "charades",
          .metrics = {"map", "weighted_map"},
          .evaluators = {"official", "slowfast", "charades_algorithms"},
          .defects = {{.name = "empty_videos",
                       .effect = "ranks a video without actions last, whatever its scores"},
                      {.name = "absent_classes", .effect = "has no mean if a class has no positive video"}},
          .has_splits = false,
          .read = load_charades};
}

}  // namespace reelmark::metrics
