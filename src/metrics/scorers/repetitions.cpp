#include "data/repetitions.hpp"
#include <cmath>
#include "core/files.hpp"
#include "metrics/scorers/means.hpp"
#include "metrics/scorers/video_index.hpp"
#include "metrics/scorers/video_table.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

using Counts = std::map<std::string, double>;

// UCFRep keeps a folder for each split.
std::vector<fs::path> matlab_files(const fs::path& path, const ScoreRequest& request, Notes& notes) {
  std::set<Split> splits;
  for (const Split split : {Split::train, Split::val, Split::test}) {
    if (fs::is_directory(path / name_of(split))) splits.insert(split);
  }
  notes.has_splits &= !splits.empty();
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files =
      files_in(splits.empty() ? path : path / name_of(chosen_split(request, splits, "counts")), ".mat");
  std::erase_if(files, [](const fs::path& file) { return file.filename().string().starts_with('.'); });
  return files;
}

Counts read_truth(const ScoreRequest& request, Notes& notes) {
  Counts counts;
  const auto add = [&](const std::string& id, double count, const std::string& place) {
    if (count <= 0)
      fail<InputError>("{}: {}: the count is {}, but errors are divided by it", place, id, count);
    if (!counts.emplace(id, count).second) fail<InputError>("{}: {}: appears twice", place, id);
  };
  for (const fs::path& path : request.truth) {
    if (fs::is_directory(path) || lower_case(path.extension().string()) == ".mat") {
      for (const fs::path& file : matlab_files(path, request, notes)) {
        if (!request.left_out.contains(file.stem().string()))
          add(file.stem().string(), read_repetitions(file).count, file.string());
      }
      continue;
    }
    VideoTable table(path);
    const std::size_t column = table.column("count");
    table.keep_split(request, notes);
    for (const CsvRow& row : table.rows())
      add(table.id(row), table.number(row, column), fmt::format("{}:{}", path.string(), row.line));
  }
  return counts;
}

ScorerInputs load_repetitions(const ScoreRequest& request, Notes& notes) {
  const Counts truth = read_truth(request, notes);
  Names ids;
  for (const auto& [id, count] : truth) ids.push_back(id);
  VideoIndex video_index(ids, request, "counts");
  Values predicted(video_index.size());
  const VideoTable table(request.predictions);
  const std::size_t column = table.column("count");
  table.require_only_prediction("count");
  Occurrences unknown;
  for (const CsvRow& row : table.rows()) {
    const std::optional<std::size_t> video = video_index.find(table.id(row));
    if (!video) {
      if (!request.left_out.contains(table.id(row))) unknown.add("{}", table.id(row));
      continue;
    }
    if (video_index.is_covered(*video)) table.reject(row, "appears twice");
    video_index.mark_predicted(*video);
    const double count = table.number(row, column);
    if (count < 0 || count > 1e9) table.reject(row, fmt::format("the count is {}; expected 0 to 1e9", count));
    predicted[*video] = std::nearbyint(count);  // Halves go to the even, as in Python.
  }
  video_index.count_omitted(notes, "their count is taken for 0, and is never within one");
  notes.count("unknown_videos", unknown, "video", "outside the truth", "they are ignored");

  Means means(2);
  Json by_video = Json::array();
  for (std::size_t video = 0; video < video_index.size(); ++video) {
    const double count = truth.at(video_index.ids()[video]);
    const double error = std::abs(predicted[video] - count);
    const Values values = {error / count, error <= 1 && video_index.is_covered(video) ? 1.0 : 0.0};
    means.add(video, values);
    by_video.push_back(breakdown_row(video_index.ids()[video], {"off_by_one"}, values));
  }
  Tally tally{.measure = std::move(means)};
  if (request.per_video) tally.breakdowns["video"] = by_video;
  return inputs_without_defects(video_index.ids(), std::move(tally));
}

}  // namespace

Scorer repetition_scorer() {
  return {.name = "repetition-count",
          .metrics = {"relative_error", "off_by_one"},
          .error_metrics = {"relative_error"},
          .joins_truth = true,
          .read = load_repetitions};
}

}  // namespace reelmark::metrics
