#include <fmt/ranges.h>

#include <map>

#include "report/page/parts.hpp"
#include "metrics/ranking.hpp"
#include "report/results/pairing.hpp"
#include "core/indices.hpp"

namespace reelmark {
namespace {

struct Tally {
  std::size_t asked = 0;
  double score = 0;
  std::map<std::string, std::size_t> mistaken_for;
};

using Tallies = std::map<std::string, Tally>;

Tallies of_videos(const Json& outcomes) {
  Tallies tallies;
  const auto name = [&](const char* list, std::size_t video) {
    return to_plain_text(outcomes.at("classes").at(outcomes.at(list).at(video).get<std::size_t>()));
  };
  for (std::size_t video = 0; video < outcomes.at("ids").size(); ++video) {
    Tally& tally = tallies[name("labels", video)];
    ++tally.asked;
    if (outcomes.at("places").at(video) == 0) {
      ++tally.score;
    } else {
      ++tally.mistaken_for[name("predictions", video)];
    }
  }
  for (auto& [label, tally] : tallies) tally.score /= static_cast<double>(tally.asked);
  return tallies;
}

Tallies of_episodes(const Json& outcomes) {
  Tallies tallies;
  for (const Json& entry : outcomes.value("per_class", Json::array())) {
    Tally& tally = tallies[entry.at("class")] = {.asked = entry.at("queries"), .score = entry.at("accuracy")};
    for (const Json& confusion : entry.at("confusions"))
      tally.mistaken_for[confusion.at("class")] = confusion.at("queries");
  }
  return tallies;
}

Tallies of_multi_label(const Json& outcomes) {
  const auto [scores, truth] = multi_label_rows(outcomes, indices_below(outcomes.at("ids").size()));
  const auto column = [](const Matrix& whole, std::size_t label) {
    Matrix part(whole.rows, 1);
    for (std::size_t row = 0; row < whole.rows; ++row) part.values[row] = whole.row(row)[label];
    return part;
  };
  Tallies tallies;
  for (std::size_t label = 0; label < truth.columns; ++label) {
    const Matrix positives = column(truth, label);
    if (const std::size_t count = std::ranges::count(positives.values, 1.0F); count > 0)
      tallies[outcomes["classes"].at(label)] = {
          .asked = count, .score = mean_average_precision(column(scores, label), positives)};
  }
  return tallies;
}

std::string commonest(const std::map<std::string, std::size_t>& mistakes) {
  std::vector<std::pair<std::string, std::size_t>> sorted(mistakes.begin(), mistakes.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& each) { return each.second; });
  sorted.resize(std::min<std::size_t>(3, sorted.size()));
  Names parts;
  for (const auto& [name, count] : sorted) parts.push_back(fmt::format("{} ({})", name, count));
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

Markup class_results(const Standing& row) {
  const Json outcomes = row.run->outcomes_of(*row.row);
  const Json& kind = outcomes.at("kind");
  Tallies tallies;
  if (kind == "videos") tallies = of_videos(outcomes);
  if (kind == "episodes") tallies = of_episodes(outcomes);
  if (kind == "multi_label") tallies = of_multi_label(outcomes);
  Markup rows;
  for (const auto& [name, tally] : tallies) {
    rows += element("tr", element("td", name) +
                              number_cell(static_cast<double>(tally.asked), std::to_string(tally.asked)) +
                              number_cell(tally.score, fmt::format("{:.1f}", 100 * tally.score)) +
                              element("td", commonest(tally.mistaken_for)));
  }
  if (rows.empty()) return rows;
  const bool ranks = kind == "multi_label";
  return table({"class", kind == "episodes" ? "queries" : "videos", ranks ? "average precision" : "accuracy",
                ranks ? "" : "most taken for"},
               rows);
}

}  // namespace reelmark
