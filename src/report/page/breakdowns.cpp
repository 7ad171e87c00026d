// The tables that break a score down: by class, by a scorer's own groups, and by shortcut.
#include <fmt/ranges.h>

#include <map>

#include "core/indices.hpp"
#include "metrics/ranking.hpp"
#include "report/columns.hpp"
#include "report/page/parts.hpp"
#include "report/results/pairing.hpp"
#include "report/results/shortcuts.hpp"

namespace reelmark::report {
namespace {

struct ClassScore {
  std::size_t count = 0;
  double score = 0;
  std::map<std::string, std::size_t> confusions;
};

using ClassScores = std::map<std::string, ClassScore>;

ClassScores classes_of_videos(const Json& outcomes) {
  ClassScores classes;
  const auto name = [&](const char* list, std::size_t video) {
    return to_plain_text(outcomes.at("classes").at(outcomes.at(list).at(video).get<std::size_t>()));
  };
  for (std::size_t video = 0; video < outcomes.at("ids").size(); ++video) {
    ClassScore& result = classes[name("labels", video)];
    ++result.count;
    if (outcomes.at("places").at(video) == 0) {
      ++result.score;
    } else {
      ++result.confusions[name("predictions", video)];
    }
  }
  for (auto& [label, result] : classes) result.score /= static_cast<double>(result.count);
  return classes;
}

ClassScores classes_of_episodes(const Json& outcomes) {
  ClassScores classes;
  for (const Json& entry : outcomes.value("per_class", Json::array())) {
    ClassScore& result =
        classes[entry.at("class")] = {.count = entry.at("queries"), .score = entry.at("accuracy")};
    for (const Json& confusion : entry.at("confusions"))
      result.confusions[confusion.at("class")] = confusion.at("queries");
  }
  return classes;
}

ClassScores classes_of_multi_label(const Json& outcomes) {
  const auto [scores, truth] = multi_label_rows(outcomes, indices_below(outcomes.at("ids").size()));
  const auto column = [](const Matrix& whole, std::size_t label) {
    Matrix part(whole.rows, 1);
    for (std::size_t row = 0; row < whole.rows; ++row) part.values[row] = whole.row(row)[label];
    return part;
  };
  ClassScores classes;
  for (std::size_t label = 0; label < truth.columns; ++label) {
    const Matrix positives = column(truth, label);
    if (const std::size_t count = std::ranges::count(positives.values, 1.0F); count > 0)
      classes[outcomes["classes"].at(label)] = {
          .count = count, .score = mean_average_precision(column(scores, label), positives)};
  }
  return classes;
}

std::string top_confusions(const std::map<std::string, std::size_t>& confusions) {
  std::vector<std::pair<std::string, std::size_t>> sorted(confusions.begin(), confusions.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& each) { return each.second; });
  sorted.resize(std::min<std::size_t>(3, sorted.size()));
  Names parts;
  for (const auto& [name, count] : sorted) parts.push_back(fmt::format("{} ({})", name, count));
  return fmt::to_string(fmt::join(parts, ", "));
}

// Empty unless the outcomes are of a kind that has classes.
Json class_table(const Json& outcomes) {
  const Json kind = outcomes.value("kind", Json());
  ClassScores classes;
  if (kind == "videos") classes = classes_of_videos(outcomes);
  if (kind == "episodes") classes = classes_of_episodes(outcomes);
  if (kind == "multi_label") classes = classes_of_multi_label(outcomes);
  if (classes.empty()) return {};
  const bool is_ranking = kind == "multi_label";
  Json table = {{"titles",
                 {"class", kind == "episodes" ? "queries" : "videos",
                  is_ranking ? "average precision" : "accuracy", is_ranking ? "" : "most taken for"}}};
  for (const auto& [name, result] : classes) {
    table["rows"].push_back({text_cell(name),
                             number_cell(static_cast<double>(result.count), std::to_string(result.count)),
                             number_cell(result.score, percent_text(result.score)),
                             text_cell(top_confusions(result.confusions))});
  }
  return table;
}

// Whole numbers are counts. Other numbers are printed like the row's primary metric.
Json breakdown_cell(const Json& value, const std::string& metric) {
  if (!value.is_number()) return text_cell(value.is_null() ? "-" : to_plain_text(value));
  return number_cell(value, value.is_number_float() ? metric_text(metric, value) : to_text(value));
}

Json breakdown_table(const std::string& title, const Json& entries, const std::string& metric) {
  Names keys;
  for (const Json& entry : entries) {
    for (const auto& field : entry.items()) add_once(keys, field.key());
  }
  if (keys.empty()) return {};
  Json table;
  for (const std::string& key : keys)
    table["titles"].push_back(key == "name" ? title : (key == "value" ? metric : key));
  for (const Json& entry : entries) {
    Json& cells = table["rows"].emplace_back();
    for (const std::string& key : keys) cells.push_back(breakdown_cell(entry.value(key, Json()), metric));
  }
  return table;
}

// `audit` is a row's, or that of one of its classes. A drop is in bold if its interval excludes 0.
Json audit_row(const std::string& name, double value, const Json& audit, const Json& last_cell) {
  Json cells = {text_cell(name), number_cell(value, percent_text(value))};
  for (const std::string& shortcut : shortcut_names) {
    const Json& loss = audit.at(shortcut);
    cells.emplace_back(number_cell(loss.at("drop"), drop_cell(loss)))["bold"] = loss.at("low") > 0;
  }
  cells.push_back(last_cell);
  return cells;
}

}  // namespace

Json breakdown_tables(const Row& row) {
  std::vector<Json> tables;
  for (const auto& [title, entries] : row.detail("/breakdowns").items())
    tables.push_back(breakdown_table(title, entries, row.primary_metric));
  if (!row.details.contains("breakdowns") && !row.outcomes_file.empty())
    tables.push_back(class_table(read_outcomes(row)));
  std::erase(tables, nullptr);
  return tables;
}

Json shortcut_audits(const Leaderboard& leaderboard) {
  Json audits = Json::array();
  for (const Board& board : leaderboard.boards) {
    Json data = {{"title", board.title}, {"metric", board.metrics[0]}, {"by_class", Json::array()}};
    for (const Standing& standing : board.standings) {
      const Json& audit = standing.row->detail("/shortcuts");
      if (audit.is_null()) continue;
      Json unsolved = text_cell(audit.contains("unsolved")
                                    ? to_text(audit["unsolved"]) + " of " + to_text(audit.at("videos"))
                                    : "-");
      unsolved["tip"] = audit.value("list_file", "");
      data["rows"].push_back(audit_row(standing.name(), standing.row->primary().value, audit, unsolved));
      Json rows;
      for (const Json& entry : standing.row->detail("/shortcuts/classes")) {
        const Json& videos = entry.at("videos");
        rows.push_back(
            audit_row(entry.at("name"), entry.at("value"), entry, number_cell(videos, to_text(videos))));
      }
      if (!rows.empty()) data["by_class"].push_back({{"name", standing.name()}, {"rows", std::move(rows)}});
    }
    if (data.contains("rows")) audits.push_back(std::move(data));
  }
  return audits;
}

}  // namespace reelmark::report
