// The 2-D maps of the features, as SVG.
#include <fmt/format.h>

#include <set>

#include "report/columns.hpp"
#include "report/page/parts.hpp"
#include "report/results/exhibit_files.hpp"

namespace reelmark::report {
namespace {

// templates/maps.html has a picture of 400 by 400.
constexpr double map_centre = 200;
constexpr double map_span = 380;

Json map_data(const Json& map) {
  const Json& videos = map.at("videos");
  std::vector<double> xs;
  std::vector<double> ys;
  std::map<std::string, Json> points;
  for (const Json& video : videos) {
    xs.push_back(video.at("x"));
    ys.push_back(video.at("y"));
  }
  if (xs.empty()) fail<InputError>("a map has no videos");
  const auto [min_x, max_x] = std::ranges::minmax(xs);
  const auto [min_y, max_y] = std::ranges::minmax(ys);
  const double scale = map_span / std::max({max_x - min_x, max_y - min_y, 1e-30});
  for (std::size_t i = 0; i < xs.size(); ++i) {
    points[videos.at(i).at("label")].push_back(
        {{"id", videos.at(i).at("id").get<std::string>()},
         {"x", fmt::format("{:.1f}", map_centre + scale * (xs[i] - (min_x + max_x) / 2))},
         {"y", fmt::format("{:.1f}", map_centre + scale * (ys[i] - (min_y + max_y) / 2))}});
  }
  const std::size_t scored = map.at("scored_videos");
  Json data = {
      {"radius", xs.size() > 300 ? 3 : 5},
      {"sample",
       xs.size() == scored
           ? fmt::format("All {} scored videos.", scored)
           : fmt::format("A sample of {} of the {} scored videos, from {} of their {} classes.", xs.size(),
                         scored, points.size(), map.at("scored_classes").get<std::size_t>())}};
  for (auto& [name, members] : points) {
    data["names"].push_back(name);
    data["classes"].push_back(std::move(members));
  }
  return data;
}

}  // namespace

// Maps of one dataset with the same classes share a legend.
Json feature_maps(const Leaderboard& leaderboard) {
  std::map<Names, Json> groups;
  for (const Standing* standing :
       rows_with_maps(leaderboard, [](const Row& row) { return exists(map_file(row)); })) {
    const Row& row = *standing->row;
    Json map = from_exhibit(map_file(row), map_data);
    map["title"] = standing->name() + (row.view.empty() ? "" : ", " + view_cell(row.view));
    const Json names = map.value("names", Json::array());
    const std::string sample = map.value("sample", "");
    // Feature files of the same videos are datasets of their own, and are named as models are.
    const std::string dataset = row.view.empty() ? "" : row.dataset;
    Json& group = groups[{dataset, sample, to_text(names)}];
    group.update({{"dataset", dataset}, {"sample", sample}, {"names", names}});
    group["maps"].push_back(std::move(map));
  }
  Json all = Json::array();
  for (auto& [key, group] : groups) all.push_back(std::move(group));
  return all;
}

}  // namespace reelmark::report
