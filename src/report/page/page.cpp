#include "report/page/page.hpp"

#include <fmt/format.h>

#include <inja/inja.hpp>
#include <set>

#include "core/shipped.hpp"
#include "reelmark/core/error.hpp"
#include "report/columns.hpp"
#include "report/page/parts.hpp"
#include "report/paper/table.hpp"

namespace reelmark::report {
namespace {

// Pictures get what the rest of the page leaves of this.
constexpr std::size_t max_page_bytes = 19'000'000;
constexpr std::size_t max_breakdown_rows = 20'000;
constexpr std::size_t max_models_with_breakdowns = 5;
constexpr std::size_t max_bad_videos = 1000;

// `min` and `max` are the ends of the scale on which the board's intervals are drawn.
Json standing_data(const Standing& standing, const Board& board, double min, double max) {
  const Row& row = *standing.row;
  const Metric& primary = row.metric(board.metrics[0]);
  const auto percent = [&](double length) {
    return fmt::format("{:.1f}", 100 * length / std::max(1e-9, max - min));
  };
  Json scores = Json::array();
  const Names cells = board.score_cells(row);
  for (const std::string& text : cells) {
    const std::size_t column = scores.size();
    const Metric* metric = column < board.metrics.size() ? row.find_metric(board.metrics[column]) : nullptr;
    const bool is_view = board.views_differ && column + 1 == cells.size();
    scores.push_back(
        is_view
            ? text_cell(text)
            : number_cell(metric != nullptr ? metric->value : parse_number<double>(text).value_or(0), text));
  }
  if (const Interval* pool = pool_interval(primary))
    scores.push_back(
        number_cell(pool->low, "[" + percent_text(pool->low) + ", " + percent_text(pool->high) + "]"));
  return {{"rank", standing.rank_text()},
          {"order", standing.rank.value_or(board.standings.size() + 1)},
          {"name", standing.name()},
          {"weights", row.hashes.weights.substr(0, 12)},
          {"run", run_label(row.results_file)},
          {"architecture", row.architecture},
          {"scores", scores},
          {"bar",
           {{"left", percent(primary.low - min)},
            {"right", percent(std::max(max, min + 1e-9) - primary.high)},
            {"dot", percent(primary.value - min)}}}};
}

// Only the best models and the latest get breakdowns, which keeps the page of a long sweep small.
// `rows` counts the lines of all boards' tables.
Json breakdowns_data(const Board& board, std::size_t& rows) {
  const auto latest = std::ranges::max_element(board.standings, {},
                                               [](const Standing& standing) { return standing.row->step; });
  Json all = Json::array();
  for (std::size_t i = 0; i < board.standings.size() && rows < max_breakdown_rows; ++i) {
    const Standing& standing = board.standings[i];
    if (i >= max_models_with_breakdowns && &standing != &*latest) continue;
    Json entry = {{"name", standing.name()}, {"warnings", Json::array()}, {"tables", Json::array()}};
    for (const Json& warning : standing.row->detail("/scorer/warnings"))
      entry["warnings"].push_back(to_plain_text(warning));
    try {
      entry["tables"] = breakdown_tables(*standing.row);
      for (const Json& table : entry["tables"]) rows += table["rows"].size();
      if (entry["tables"].empty() && entry["warnings"].empty()) continue;
    } catch (const InputError& error) {
      entry["error"] = error.what();
    }
    all.push_back(std::move(entry));
  }
  return all;
}

Json board_data(const Board& board, std::size_t& breakdown_rows) {
  double min = INFINITY;
  double max = 0;
  for (const Standing& standing : board.standings) {
    min = std::min(min, standing.row->metric(board.metrics[0]).low);
    max = std::max(max, standing.row->metric(board.metrics[0]).high);
  }
  Json data = {{"number", board.number},
               {"title", board.title},
               {"protocol", board.protocol},
               {"caveat", board.caveat},
               {"titles", board.score_titles()},
               {"has_pool", pool_interval(board.best().primary()) != nullptr},
               {"has_own_breakdowns", board.best().details.contains("breakdowns")},
               {"breakdowns", breakdowns_data(board, breakdown_rows)}};
  for (const Standing& standing : board.standings)
    data["standings"].push_back(standing_data(standing, board, min, max));
  return data;
}

Json text_row(const Names& texts) {
  Json cells = Json::array();
  for (const std::string& text : texts) cells.push_back(text_cell(text));
  return cells;
}

Json provenance_data(const StoredRun& run) {
  const Json provenance = run.info.value("provenance", Json::object());
  Json facts = Json::array();
  for (const auto& [key, value] : provenance.items()) {
    if (key != "job" && key != "devices") facts.push_back({{"key", key}, {"text", to_plain_text(value)}});
  }
  facts.push_back({{"key", "work"}, {"text", to_text(run.info.value("work", Json()))}});
  return {{"label", run_label(run.file)},
          {"facts", facts},
          {"job", to_text(provenance.value("job", Json()), 2)},
          {"devices", to_text(provenance.value("devices", Json()), 2)}};
}

Json page_data(const Leaderboard& leaderboard, const Reviews& reviews, Album& album) {
  Json page = {{"paper", table_as_page_data(PaperTable(leaderboard))},
               {"charts", curve_charts(leaderboard)},
               {"factors", factor_table(leaderboard)},
               {"audits", shortcut_audits(leaderboard)},
               {"mistakes", mistakes(reviews, album)},
               {"has_more_mistakes", reviews.is_cut_short},
               {"inputs", network_inputs(leaderboard, album)},
               {"private_run", album.private_run()},
               {"maps", feature_maps(leaderboard)},
               {"trainings", training_charts(leaderboard)}};
  for (const char* list : {"boards", "failed", "skipped", "unscored", "bad_videos", "runs"})
    page[list] = Json::array();
  std::size_t breakdown_rows = 0;
  for (const Board& board : leaderboard.boards) page["boards"].push_back(board_data(board, breakdown_rows));
  page["has_more_breakdowns"] = breakdown_rows >= max_breakdown_rows;
  for (const Row* row : leaderboard.failed)
    page["failed"].push_back(text_row({row->evaluation, row->model, row->dataset, row->error}));
  for (const auto& [evaluation, task, model, dataset, reason] : leaderboard.skipped)
    page["skipped"].push_back(
        text_row({evaluation, model.empty() ? "all" : model, dataset.empty() ? "all" : dataset, reason}));
  for (const Row* row : leaderboard.unscored)
    page["unscored"].push_back(
        text_row({row->evaluation, row->model, row->dataset, row->details.value("submission_file", "-")}));

  std::set<Names> bad_videos;
  for (const StoredRun& run : *leaderboard.runs) {
    page["runs"].push_back(provenance_data(run));
    for (const char* list : {"failed_videos", "damaged_videos"}) {
      for (const Json& video : run.info.value(list, Json::array()))
        bad_videos.insert(Names{video.at("dataset"), video.at("id"), video.at("cause")});
    }
  }
  for (const Names& video : bad_videos) {
    if (page["bad_videos"].size() < max_bad_videos) page["bad_videos"].push_back(text_row(video));
  }
  page["more_bad_videos"] = bad_videos.size() - page["bad_videos"].size();
  return page;
}

}  // namespace

std::string render_page(const Leaderboard& leaderboard, const Reviews& reviews) {
  inja::Environment templates(shipped_path("templates"));
  templates.set_html_autoescape(true);
  const inja::Template page = templates.parse_template("page.html");
  Album album(leaderboard);
  inja::json data = page_data(leaderboard, reviews, album);
  const Names blanks = album.urls(0);
  data["pictures"] = blanks;
  std::string bare = templates.render(page, data);

  const Names pictures = album.urls(max_page_bytes - std::min(max_page_bytes, bare.size()));
  if (pictures == blanks) return bare;
  data["pictures"] = pictures;
  return templates.render(page, data);
}

std::string as_html(const Leaderboard& leaderboard) { return render_page(leaderboard, Reviews(leaderboard)); }

}  // namespace reelmark::report
