#include "store/feature_comparison.hpp"

#include <algorithm>
#include <cmath>

#include "reelmark/core/error.hpp"
#include "store/feature_file.hpp"

namespace reelmark::store {
namespace {

namespace fs = std::filesystem;

void add_differences(const Json& base, const Json& fresh, const std::string& path, Json& found) {
  if (!base.is_object() || !fresh.is_object()) {
    if (base != fresh) found.push_back({{"key", path}, {"base", base}, {"new", fresh}});
    return;
  }
  Json both = base;
  both.update(fresh);
  for (const auto& entry : both.items()) {
    const std::string& key = entry.key();
    add_differences(base.value(key, Json()), fresh.value(key, Json()), path.empty() ? key : path + '.' + key,
                    found);
  }
}

Json summary_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {{"least", values.front()}, {"median", values[values.size() / 2]}, {"most", values.back()}};
}

Json distances(const Matrix& base, const Matrix& fresh, const Names& ids) {
  std::vector<double> cosines;
  std::vector<double> relatives;
  double largest = 0;
  for (std::size_t row = 0; row < base.rows; ++row) {
    double base_square = 0;
    double fresh_square = 0;
    double product = 0;
    double gap = 0;
    for (std::size_t i = 0; i < base.columns; ++i) {
      const double a = base.row(row)[i];
      const double b = fresh.row(row)[i];
      base_square += a * a;
      fresh_square += b * b;
      product += a * b;
      gap += (a - b) * (a - b);
      largest = std::max(largest, std::abs(a - b));
    }
    cosines.push_back(gap == 0 ? 1 : (product == 0 ? 0 : product / std::sqrt(base_square * fresh_square)));
    relatives.push_back(gap == 0 ? 0 : std::sqrt(gap / std::max(base_square, fresh_square)));
  }
  return {{"cosine", summary_of(cosines)},
          {"relative_distance", summary_of(relatives)},
          {"largest_difference", largest},
          {"furthest", ids[std::ranges::max_element(relatives) - relatives.begin()]}};
}

}  // namespace

Json compare_feature_files(const fs::path& base, const fs::path& fresh) {
  const std::array lists = {read_feature_list(base), read_feature_list(fresh)};
  std::unordered_map<std::string_view, std::size_t> places;
  for (const Video& video : lists[0].videos) places.emplace(video.id, places.size());
  const auto target = [&](std::size_t side, std::size_t row) {
    const Video& video = lists[side].videos[row];
    return std::pair(video.label == unlabelled ? "" : lists[side].classes[video.label], video.split);
  };
  std::array<std::vector<std::size_t>, 2> rows;
  Names ids;
  std::size_t relabelled = 0;
  for (std::size_t row = 0; row < lists[1].videos.size(); ++row) {
    const auto found = places.find(lists[1].videos[row].id);
    if (found == places.end()) continue;
    ids.emplace_back(found->first);
    rows[0].push_back(found->second);
    rows[1].push_back(row);
    relabelled += target(0, found->second) != target(1, row) ? 1 : 0;
  }
  if (ids.empty())
    fail<InputError>("there is nothing to pair: the ids of {} are like '{}', and those of {} like '{}'",
                     base.string(), lists[0].videos.at(0).id, fresh.string(), lists[1].videos.at(0).id);

  const std::array files = {describe_feature_file(base), describe_feature_file(fresh)};
  Json report = {{"format", 1},
                 {"kind", "features"},
                 {"paired", ids.size()},
                 {"only_in_base", lists[0].videos.size() - ids.size()},
                 {"only_in_new", lists[1].videos.size() - ids.size()},
                 {"other_label_or_split", relabelled}};
  const Matrix before = read_mean_features(base, rows[0]);
  const Matrix after = read_mean_features(fresh, rows[1]);
  report["widths"] = {before.columns, after.columns};
  if (before.columns == after.columns) report.update(distances(before, after, ids));
  if (files[0].contains("recipe") && files[1].contains("recipe"))
    add_differences(files[0]["recipe"], files[1]["recipe"], "", report["recipe_differences"] = Json::array());
  return report;
}

}  // namespace reelmark::store
