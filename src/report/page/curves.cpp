// Charts of scores against checkpoint step, shots and training samples.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "report/columns.hpp"
#include "report/page/parts.hpp"

namespace reelmark::report {
namespace {

struct Chart {
  // A score and its interval, as fractions.
  struct Point {
    double value = 0;
    double low = 0;
    double high = 0;
  };
  using Line = std::map<double, Point>;

  std::string title;
  std::string x_label;
  std::string metric;
  bool log_x = false;
  std::map<std::string, Line> lines;
};

// The edges of the plot area. templates/chart.html has the same values, in a picture of 360 by 220.
constexpr double left = 44;
constexpr double right = 340;
constexpr double top = 10;
constexpr double bottom = 182;

std::string coordinate(double value) { return fmt::format("{:.1f}", value); }

class Axes {
 public:
  explicit Axes(const Chart& chart) : chart_(&chart) {
    for (const auto& [name, line] : chart.lines) {
      for (const auto& [x, point] : line) {
        xs_.insert(x);
        min_ = std::min(min_, std::clamp(point.low, 0.0, 1.0));
        max_ = std::max(max_, std::clamp(point.high, 0.0, 1.0));
      }
    }
    for (const double tick : {0.2, 0.1, 0.05, 0.02, 0.01, 0.005}) {
      if ((max_ - min_) / tick <= 6) tick_ = tick;
    }
    min_ = std::floor(min_ / tick_) * tick_;
    max_ = std::max(min_ + tick_, std::ceil(max_ / tick_) * tick_);
  }

  double x(double value) const {
    const auto scaled = [&](double each) { return chart_->log_x ? std::log(std::max(1.0, each)) : each; };
    return std::lerp(left + 10, right - 10,
                     (scaled(value) - scaled(*xs_.begin())) /
                         std::max(1e-9, scaled(*xs_.rbegin()) - scaled(*xs_.begin())));
  }

  double y(double value) const { return std::lerp(bottom, top, (value - min_) / (max_ - min_)); }

  Json y_ticks() const {
    Json ticks = Json::array();
    for (int i = 0; i <= std::lround((max_ - min_) / tick_); ++i) {
      const double value = min_ + i * tick_;
      ticks.push_back({{"y", coordinate(y(value))},
                       {"baseline", coordinate(y(value) + 4)},
                       {"text", fmt::format("{:.4g}", (is_error_metric(chart_->metric) ? 1 : 100) * value)}});
    }
    return ticks;
  }

  // A tick is left out if its label would overlap the previous one.
  Json x_ticks() const {
    Json ticks = Json::array();
    double previous = -100;
    for (const double value : xs_) {
      if (x(value) - previous < 45) continue;
      previous = x(value);
      ticks.push_back({{"x", coordinate(previous)}, {"text", fmt::format("{:.0f}", value)}});
    }
    return ticks;
  }

 private:
  const Chart* chart_;
  std::set<double> xs_;
  double min_ = 1;
  double max_ = 0;
  double tick_ = 0.2;
};

// The coordinates and labels that templates/chart.html draws as SVG.
Json chart_layout(const Chart& chart) {
  const Axes axes(chart);
  Json layout = {{"title", chart.title},
                 {"x_label", chart.x_label},
                 {"y_label", chart.metric + (is_error_metric(chart.metric) ? "" : ", %")},
                 {"x_ticks", axes.x_ticks()},
                 {"y_ticks", axes.y_ticks()}};
  for (const auto& [name, line] : chart.lines) {
    Json points = Json::array();
    std::string upper;
    Names lower;
    for (const auto& [x, point] : line) {
      upper += fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(point.high));
      lower.push_back(fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(point.low)));
      points.push_back(
          {{"x", coordinate(axes.x(x))},
           {"y", coordinate(axes.y(point.value))},
           {"tip", fmt::format("{} at {:.0f}: {}", name, x, metric_text(chart.metric, point.value, 2))}});
    }
    const std::string band = fmt::format("{}{}", upper, fmt::join(lower.rbegin(), lower.rend(), ""));
    layout["lines"].push_back({{"name", name}, {"band", band}, {"points", points}});
  }
  return layout;
}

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

// `key` is "shots" or "train_samples". A chart's rows differ only in it, the model and the matcher.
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
    Group& group = groups[{row.dataset, row.task, to_text(shared), to_text(row.view), data}];
    group.settings = shared;
    group.chart.title =
        row.evaluation + " on " + row.dataset + (row.view.empty() ? "" : ", " + view_cell(row.view));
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
