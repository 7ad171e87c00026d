// The confusion matrix: a table with names and counts, and a picture of the whole where that is too large.
#include <map>
#include <set>

#include "report/columns.hpp"
#include "report/page/parts.hpp"

namespace reelmark::report {
namespace {

constexpr std::size_t max_tabled_classes = 16;
constexpr std::size_t max_drawn_classes = 1000;
constexpr std::size_t max_heading_length = 20;

struct Confusions {
  explicit Confusions(const Predictions& predictions) {
    for (const Verdict& video : predictions.videos) {
      ++counts[{video.label, video.predicted}];
      ++totals[video.label];
      classes.insert({video.label, video.predicted});
    }
  }

  std::size_t count(std::size_t label, std::size_t predicted) const {
    const auto found = counts.find({label, predicted});
    return found == counts.end() ? 0 : found->second;
  }

  std::map<std::pair<std::size_t, std::size_t>, std::size_t> counts;  // By true and by predicted class.
  std::map<std::size_t, std::size_t> totals;                          // By true class.
  std::set<std::size_t> classes;                                      // Those that occur as either.
};

// The classes of the commonest confusions. Those that are taken for each other stand side by side.
std::vector<std::size_t> most_confused(const Confusions& confusions) {
  std::vector<std::pair<std::pair<std::size_t, std::size_t>, std::size_t>> cells(confusions.counts.begin(),
                                                                                 confusions.counts.end());
  std::erase_if(cells, [](const auto& cell) { return cell.first.first == cell.first.second; });
  std::ranges::stable_sort(cells, std::greater{}, [](const auto& cell) { return cell.second; });
  std::vector<std::size_t> classes;
  const auto lacks = [&](std::size_t label) { return std::ranges::count(classes, label) == 0; };
  for (const auto& [pair, count] : cells) {
    const auto [label, predicted] = pair;
    if (classes.size() + (lacks(label) ? 1 : 0) + (lacks(predicted) ? 1 : 0) > max_tabled_classes) break;
    if (lacks(label)) classes.insert(std::ranges::find(classes, predicted), label);
    if (lacks(predicted)) classes.insert(std::ranges::find(classes, label) + 1, predicted);
  }
  return classes;
}

// The square root keeps a rare confusion visible.
Json matrix_cell(std::size_t count, std::size_t total, const char* kind) {
  const double share = static_cast<double>(count) / static_cast<double>(total);
  return {{"count", count}, {"kind", kind}, {"shade", std::lround(100 * std::sqrt(share))}};
}

Json matrix_table(const Confusions& confusions, const std::vector<std::size_t>& shown, const Names& names) {
  const bool is_whole = shown.size() == confusions.classes.size();
  Json table = {{"is_whole", is_whole},
                {"is_numbered",
                 std::ranges::any_of(
                     shown, [&](std::size_t label) { return names[label].size() > max_heading_length; })},
                {"names", Json::array()},
                {"rows", Json::array()}};
  for (const std::size_t label : shown) {
    table["names"].push_back(names[label]);
    if (!confusions.totals.contains(label))
      continue;  // A classifier may know classes that the dataset lacks.
    const std::size_t total = confusions.totals.at(label);
    Json cells;
    std::size_t others = total;
    for (const std::size_t predicted : shown) {
      cells.push_back(
          matrix_cell(confusions.count(label, predicted), total, predicted == label ? "hit" : "miss"));
      others -= confusions.count(label, predicted);
    }
    if (!is_whole) cells.push_back(matrix_cell(others, total, "other"));
    table["rows"].push_back({{"name", names[label]},
                             {"number", table["names"].size()},
                             {"cells", std::move(cells)},
                             {"accuracy", percent_text(static_cast<double>(confusions.count(label, label)) /
                                                       static_cast<double>(total))}});
  }
  return table;
}

// What templates/page.js draws: JSON with the names, and a row, a column and a count for each cell in use.
std::string matrix_overview(const Confusions& confusions, const Names& names) {
  Json overview;
  std::map<std::size_t, std::size_t> places;
  for (const std::size_t label : confusions.classes) {
    places.emplace(label, places.size());
    overview["names"].push_back(names[label]);
  }
  for (const auto& [pair, count] : confusions.counts) {
    for (const std::size_t value : {places[pair.first], places[pair.second], count})
      overview["cells"].push_back(value);
  }
  return to_text(overview);
}

}  // namespace

Json confusion_matrix(const Predictions& predictions) {
  const Confusions confusions(predictions);
  const std::size_t classes = confusions.classes.size();
  const bool fits = classes <= max_tabled_classes;
  Json matrix = matrix_table(
      confusions,
      fits ? std::vector(confusions.classes.begin(), confusions.classes.end()) : most_confused(confusions),
      predictions.classes);
  matrix["classes"] = classes;
  matrix["overview"] =
      fits || classes > max_drawn_classes ? "" : matrix_overview(confusions, predictions.classes);
  return matrix;
}

}  // namespace reelmark::report
