#include <fmt/ranges.h>

#include <set>

#include "report/page/parts.hpp"
#include "report/results/skipped.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

constexpr std::size_t models_with_classes = 5;
constexpr std::size_t max_bad_videos = 1000;

Markup remark(const std::string& text) { return element("p", {{"class", "remark"}}, text); }

// The interval and the value, on the scale of the board's intervals.
Markup interval_bar(const Standing& row, const std::string& metric, double least, double most) {
  const auto at = [&](const char* part) {
    return 100 * (row.value(metric, part) - least) / std::max(1e-9, most - least);
  };
  const Markup span =
      element("i", {{"style", fmt::format("left:{:.1f}%;right:{:.1f}%", at("low"), 100 - at("high"))}}, "");
  const Markup dot = element("b", {{"style", fmt::format("left:{:.1f}%", at("value"))}}, "");
  return element("td", element("div", {{"class", "interval"}}, span + dot));
}

Markup standings_table(const Board& board) {
  const std::string& primary = board.metrics[0];
  double least = INFINITY;
  double most = 0;
  for (const Standing& row : board.standings) {
    least = std::min(least, row.value(primary, "low"));
    most = std::max(most, row.value(primary, "high"));
  }
  const auto pool_of = [](const Standing& row) {
    return row.row->value("/metrics/accuracy/intervals/video_pool"_json_pointer, Json());
  };
  const bool has_pool = !pool_of(board.standings[0]).is_null();
  Names titles = {"rank", "model", "architecture", primary, ""};
  titles.insert(titles.end(), board.metrics.begin() + 1, board.metrics.end());
  std::ranges::copy(board.last_titles(), std::back_inserter(titles));
  if (has_pool) titles.emplace_back("over video pools");

  Markup rows;
  for (const Standing& row : board.standings) {
    Markup cells =
        number_cell(static_cast<double>(row.rank.value_or(board.standings.size() + 1)), row.rank_text()) +
        element("td",
                {{"title", fmt::format("weights {:.12}, in {}", row.hash("weights"), row.run->label())}},
                row.name) +
        element("td", row.text("architecture"));
    for (const std::string& metric : board.metrics) {
      cells += number_cell(row["metrics"].contains(metric) ? row.value(metric) : 0,
                           score_text(row, metric, board.shows_interval(metric)));
      if (metric == primary) cells += interval_bar(row, primary, least, most);
    }
    for (const std::string& cell : board.last_cells(row))
      cells += number_cell(parse_number<double>(cell).value_or(0), cell);
    if (const Json pool = pool_of(row); !pool.is_null()) {
      cells += number_cell(pool.at("low"), fmt::format("[{:.1f}, {:.1f}]", 100 * pool.at("low").get<double>(),
                                                       100 * pool.at("high").get<double>()));
    }
    rows += element("tr", {{"data-group", row.text("architecture")}}, cells);
  }
  return table(titles, rows);
}

// For the best few and the latest, which keeps a long sweep's page small.
Markup classes_of(const Board& board) {
  const auto latest = std::ranges::max_element(
      board.standings, {}, [](const Standing& row) { return row.row->value("step", std::int64_t{-1}); });
  Markup all;
  for (auto row = board.standings.begin(); row != board.standings.end(); ++row) {
    if (row >= board.standings.begin() +
                   std::min(std::ssize(board.standings), std::ptrdiff_t{models_with_classes}) &&
        row != latest)
      continue;
    if (!row->row->contains("outcomes")) continue;
    Markup content;
    try {
      content = row->row->contains("breakdowns") ? breakdowns(*row) : class_results(*row);
    } catch (const InputError& error) {
      content = remark(error.what());
    }
    if (!content.empty()) all += element("details", element("summary", row->name) + content);
  }
  const char* title =
      board.standings[0].row->contains("breakdowns") ? "Break-downs" : "Classes and confusions";
  return all.empty() ? all : element("details", element("summary", title) + all);
}

Markup boards(const Leaderboard& leaderboard) {
  Markup all =
      remark(
          "Rates are in percent, with 95 % intervals. Each table has one protocol and one set of videos.") +
      element("label",
              Markup::raw(R"(<input type="checkbox" id="grouped" checked>)") + " Group by architecture");
  for (const Board& board : leaderboard.boards) {
    all += element("article", {{"id", fmt::format("table-{}", board.number)}},
                   element("h3", fmt::format("{}. {}", board.number, board.title)) + remark(board.protocol) +
                       (board.caveat.empty() ? Markup() : element("p", {{"class", "caveat"}}, board.caveat)) +
                       standings_table(board) + classes_of(board));
  }
  return all;
}

Markup failed_rows(const Leaderboard& leaderboard) {
  Markup rows;
  for (const StoredRow& row : leaderboard.failed)
    rows += text_row({row.text("evaluation"), row.text("model"), row.text("dataset"), row.text("error")});
  return rows.empty() ? rows : table({"evaluation", "model", "dataset", "cause"}, rows);
}

Markup skipped_rows(const Leaderboard& leaderboard) {
  Markup rows;
  for (const Json& entry : still_skipped(*leaderboard.runs))
    rows += text_row({to_plain_text(entry.at("evaluation")), entry.value("model", "all"),
                      entry.value("dataset", "all"), to_plain_text(entry.at("reason"))});
  return rows.empty() ? rows : table({"evaluation", "model", "dataset", "reason"}, rows);
}

Markup unscored_rows(const Leaderboard& leaderboard) {
  Markup rows;
  for (const StoredRow& row : leaderboard.unscored)
    rows += text_row(
        {row.text("evaluation"), row.text("model"), row.text("dataset"), row.text("submission_file")});
  return rows.empty() ? rows : table({"evaluation", "model", "dataset", "file"}, rows);
}

Markup bad_videos(const Leaderboard& leaderboard) {
  std::set<Names> videos;
  for (const StoredRun& run : *leaderboard.runs) {
    for (const char* list : {"failed_videos", "damaged_videos"}) {
      for (const Json& video : run.document.value(list, Json::array()))
        videos.insert(Names{video.at("dataset"), video.at("id"), video.at("cause")});
    }
  }
  Markup rows;
  std::size_t shown = 0;
  for (const Names& video : videos) {
    if (++shown <= max_bad_videos) rows += text_row(video);
  }
  if (rows.empty()) return rows;
  return table({"dataset", "video", "cause"}, rows) +
         (shown > max_bad_videos
              ? remark(fmt::format("And {} more, which results.json lists.", shown - max_bad_videos))
              : Markup());
}

Markup provenance(const Leaderboard& leaderboard) {
  Markup all;
  for (const StoredRun& run : *leaderboard.runs) {
    const Json facts = run.document.value("provenance", Json::object());
    Markup rows;
    for (const auto& [key, value] : facts.items()) {
      if (key != "job" && key != "devices") rows += text_row({key, to_plain_text(value)});
    }
    rows += text_row({"work", to_text(run.document.value("work", Json()))});
    Markup content = element("table", rows);
    for (const char* key : {"job", "devices"})
      content +=
          element("details", element("summary", key) + element("pre", to_text(facts.value(key, Json()), 2)));
    all += element("details", element("summary", run.label()) + content);
  }
  return all;
}

}  // namespace

std::string as_html(const Leaderboard& leaderboard) {
  const std::vector<std::tuple<std::string, std::string, Markup>> sections = {
      {"failed", "Failed rows", failed_rows(leaderboard)},
      {"skipped", "Skipped", skipped_rows(leaderboard)},
      {"curves", "Curves", curves(leaderboard)},
      {"severe", "SEVERE's factors", severe_factors(leaderboard)},
      {"leaderboard", "Leaderboard", boards(leaderboard)},
      {"shortcuts", "Shortcuts", shortcuts(leaderboard)},
      {"submissions", "To hand in", unscored_rows(leaderboard)},
      {"videos", "Bad videos", bad_videos(leaderboard)},
      {"provenance", "Provenance", provenance(leaderboard)}};
  Markup links;
  Markup content;
  for (const auto& [id, title, part] : sections) {
    if (part.empty()) continue;
    links += element("a", {{"href", '#' + id}}, title);
    content += element("section", {{"id", id}}, element("h2", title) + part) + "\n";
  }
  const Markup head =
      Markup::raw(
          R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width">)"
          R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">)") +
      element("title", "Reelmark report") + element("style", Markup::raw(page_style));
  const Markup body = element("header", element("h1", "Reelmark report") + element("nav", links)) +
                      element("main", content) + element("script", Markup::raw(page_script));
  return "<!doctype html>\n" +
         element("html", {{"lang", "en"}}, element("head", head) + element("body", body)).source() + '\n';
}

}  // namespace reelmark
