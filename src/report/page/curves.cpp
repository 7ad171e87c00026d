// Scores against checkpoint step, shots and training samples.
#include <fmt/format.h>

#include <algorithm>

#include "report/columns.hpp"
#include "report/page/chart.hpp"
#include "report/page/parts.hpp"

namespace reelmark {
namespace {

void add_point(Chart& chart, const std::string& line, double x, const StoredRow& row) {
  chart.up = row.text("primary_metric");
  chart.lines[line][x] = {
      .value = row.value(chart.up), .low = row.value(chart.up, "low"), .high = row.value(chart.up, "high")};
}

Markup if_it_has_a_curve(const Chart& chart) {
  return std::ranges::any_of(chart.lines, [](const auto& line) { return line.second.size() > 1; })
             ? drawn(chart)
             : Markup();
}

Markup by_step(const Board& board) {
  Chart chart{.title = fmt::format("{}. {}", board.number, board.title), .across = "checkpoint step"};
  for (const Standing& row : board.standings) {
    if (row.rank && row.row->contains("step")) add_point(chart, row.family(), row["step"], row);
  }
  return if_it_has_a_curve(chart);
}

// Rows share a chart if they differ in nothing else but the model and the matcher. A glob shows its latest.
Markup by_setting(const Leaderboard& leaderboard, const std::string& key, const std::string& across) {
  std::map<std::string, std::int64_t> latest;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& row : board.standings)
      latest[row.family()] = std::max(latest[row.family()], row.row->value("step", std::int64_t{0}));
  }
  struct Group {
    Chart chart;
    Json settings;
  };
  std::map<Names, Group> groups;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& row : board.standings) {
      if (!row.rank || !row["settings"].contains(key) ||
          (key == "shots" && !row["settings"][key].is_number()) ||
          row.row->value("step", latest[row.family()]) != latest[row.family()])
        continue;
      Json rest = row["settings"];
      const std::string matcher = rest.value("matcher", "");
      for (const std::string own : {key.c_str(), "matcher", "matcher_settings", "subset_rule", "subset_seed"})
        rest.erase(own);
      // A subset's data hash is its own, so the test videos stand for the data.
      const std::string data = key == "shots" ? row.hash("data") : to_text(row["counts"].at("scored"));
      Group& group =
          groups[{row.text("dataset"), row.text("task"), to_text(rest), to_text(row["view"]), data}];
      group.settings = rest;
      group.chart.title = fmt::format("{} on {}{}", row.text("evaluation"), row.text("dataset"),
                                      row["view"].empty() ? "" : ", " + view_cell(row["view"]));
      std::string line = row.name + (matcher.empty() ? "" : ", " + matcher);
      if (const Json seed = row["settings"].value("subset_seed", Json(99999)); seed != 99999)
        line += ", subset " + to_text(seed);
      add_point(group.chart, line, key == "shots" ? row["settings"][key] : row["counts"].at("train"), row);
    }
  }
  Markup all;
  for (auto& [names, group] : groups) {
    std::vector<const Json*> others;
    for (const auto& [other_names, other] : groups) {
      if (std::equal(names.begin(), names.begin() + 2, other_names.begin()) &&
          other.settings.value("recipe", "") == group.settings.value("recipe", ""))
        others.push_back(&other.settings);
    }
    if (const std::string point = sweep_point(group.settings, others); !point.empty())
      group.chart.title += ", " + point;
    group.chart.across = across;
    group.chart.logarithmic = key != "shots";
    all += if_it_has_a_curve(group.chart);
  }
  return all;
}

}  // namespace

Markup curves(const Leaderboard& leaderboard) {
  Markup all;
  for (const Board& board : leaderboard.boards) all += by_step(board);
  all +=
      by_setting(leaderboard, "shots", "shots") + by_setting(leaderboard, "train_samples", "training videos");
  return all.empty() ? all : element("div", {{"class", "figures"}}, all);
}

}  // namespace reelmark
