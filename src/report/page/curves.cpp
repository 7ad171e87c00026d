// Charts of scores against checkpoint step, shots and training samples.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/columns.hpp"
#include "report/page/chart.hpp"
#include "report/page/parts.hpp"

namespace reelmark::report {
namespace {

void add_point(Chart& chart, const std::string& line, double x, const Row& row) {
  const Metric& metric = row.primary();
  chart.metric = metric.name;
  chart.lines[line][x] = {.value = metric.value, .low = metric.low, .high = metric.high};
}

Chart chart_by_step(const Board& board, const ModelNames& names) {
  Chart chart{.title = fmt::format("{}. {}", board.number, board.title), .x_label = "checkpoint step"};
  for (const Standing& standing : board.standings) {
    const Row& row = *standing.row;
    if (standing.rank && row.step)
      add_point(chart, row.family() + names.view_suffix(row), static_cast<double>(*row.step), row);
  }
  return chart;
}

// The ranked rows. Of a glob's checkpoints, only the latest is kept.
std::vector<Standing> latest_standings(const Leaderboard& leaderboard) {
  std::map<std::string, std::optional<std::int64_t>> latest;
  std::vector<Standing> standings;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& standing : board.standings) {
      latest[standing.row->family()] = std::max(latest[standing.row->family()], standing.row->step);
      standings.push_back(standing);
    }
  }
  std::erase_if(standings, [&](const Standing& standing) {
    return !standing.rank || (standing.row->step && standing.row->step != latest[standing.row->family()]);
  });
  return standings;
}

// `key` is "shots" or "train_samples". A chart's rows differ only in it, the model, its view and the matcher.
void add_charts_by_setting(std::vector<Chart>& charts, const Leaderboard& leaderboard,
                           const std::string& key) {
  const bool by_shots = key == "shots";
  struct Group {
    Chart chart;
    Json settings;
  };
  std::map<Names, Group> groups;
  for (const Standing& standing : latest_standings(leaderboard)) {
    const Row& row = *standing.row;
    const Json x = by_shots ? row.setting(key) : row.counts.value("train", Json());
    if (!row.settings.contains(key) || !x.is_number()) continue;
    Json shared = row.settings;
    for (const std::string own : {key.c_str(), "matcher", "matcher_settings", "subset_rule", "subset_seed"})
      shared.erase(own);
    // Each training subset has its own data hash, so the number of test videos identifies the data instead.
    const std::string data = by_shots ? row.hashes.data : count_cell(row, "scored");
    Group& group = groups[{row.dataset, row.task, to_text(shared), data}];
    group.settings = shared;
    group.chart.title = row.evaluation + " on " + row.dataset;
    std::string line = standing.name();
    if (row.settings.contains("matcher")) line += ", " + to_plain_text(row.setting("matcher"));
    // 99999 is the default seed, which draws SEVERE's subsets.
    if (const Json seed = row.settings.value("subset_seed", Json(99999)); seed != 99999)
      line += ", subset " + to_text(seed);
    add_point(group.chart, line, x, row);
  }
  // A title says how its chart differs from those with the same dataset, task and recipe.
  std::map<Names, Sweep> sweeps;
  const auto sweep_of = [&](const Names& names, const Group& group) -> Sweep& {
    return sweeps[{names[0], names[1], to_text(group.settings.value("recipe", Json()))}];
  };
  for (const auto& [names, group] : groups) sweep_of(names, group).add(group.settings);
  for (auto& [names, group] : groups) {
    if (const std::string point = sweep_of(names, group).point(group.settings); !point.empty())
      group.chart.title += ", " + point;
    group.chart.x_label = by_shots ? "shots" : "training videos";
    group.chart.log_x = !by_shots;
    charts.push_back(group.chart);
  }
}

}  // namespace

Json curve_charts(const Leaderboard& leaderboard) {
  std::vector<Chart> charts;
  for (const Board& board : leaderboard.boards) charts.push_back(chart_by_step(board, leaderboard.names));
  for (const char* key : {"shots", "train_samples"}) add_charts_by_setting(charts, leaderboard, key);
  Json layouts = Json::array();
  for (const Chart& chart : charts) {
    if (std::ranges::any_of(chart.lines, [](const auto& line) { return line.second.size() > 1; }))
      layouts.push_back(chart_layout(chart));
  }
  return layouts;
}

}  // namespace reelmark::report
