#include "report/paper/benchmarks.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

Benchmark benchmark_of(const Board& board, const std::string& metric) {
  Benchmark benchmark{
      .heading = {.metric = metric, .higher_is_better = board.best().metric(metric).higher_is_better}};
  benchmark.boards.push_back(&board);
  for (const Standing& standing : board.standings) benchmark.standings[standing.model] = &standing;
  return benchmark;
}

std::string metric_for(const Board& board, const PublishedTable::Column& column) {
  return column.per_class ? "mean_per_class" : board.metrics[0];
}

bool is_comparable(const Board& board, const PublishedTable::Column& column) {
  return board.best().find_metric(metric_for(board, column)) != nullptr &&
         std::ranges::any_of(board.standings, [&](const Standing& standing) {
           return column.takes(*standing.row) && column.marks_of(*standing.row).empty();
         });
}

// Papers put the architectures in one column, although each has its own published recipe.
bool differs_only_in_recipe(const Benchmark& benchmark, const Board& board) {
  const Row& row = board.best();
  const auto has_recipe = [&](const Board* other) {
    return other->best().setting("recipe") == row.setting("recipe");
  };
  const auto has_model = [&](const Standing& standing) {
    return benchmark.standings.contains(standing.model);
  };
  const auto agrees = [&](const std::string& key) {
    return benchmark.first().setting(key) == row.setting(key);
  };
  return benchmark.published().protocol.needs_recipe && data_hash(benchmark.first()) == data_hash(row) &&
         std::ranges::all_of(settings_beside_recipe, agrees) &&
         std::ranges::none_of(benchmark.boards, has_recipe) &&
         std::ranges::none_of(board.standings, has_model);
}

// Usually one, but a sweep of seeds has one for each seed.
std::vector<Benchmark> published_benchmarks(const std::vector<const Board*>& boards,
                                            const PublishedTable& paper, std::size_t place) {
  const PublishedTable::Column& column = paper.columns[place];
  std::vector<Benchmark> found;
  for (const Board* board : boards) {
    if (!is_comparable(*board, column)) continue;
    Benchmark own = benchmark_of(*board, metric_for(*board, column));
    const auto shared = std::ranges::find_if(
        found, [&](const Benchmark& other) { return differs_only_in_recipe(other, *board); });
    if (shared != found.end()) {
      shared->boards.push_back(board);
      shared->standings.merge(own.standings);
      add_once(shared->heading.notes,
               "The models use different recipes, each a published one for its architecture.");
      continue;
    }
    own.paper = &paper;
    own.place = place;
    own.heading.group = paper.title;
    own.heading.title = column.title;
    own.heading.notes = column.notes;
    if (!board->best().benchmark)
      own.heading.notes.emplace_back(
          "The dataset is known by its name, and was not checked against the published one.");
    found.push_back(std::move(own));
  }
  return found;
}

// Takes the boards that the file has figures for out of `boards`.
void add_published(std::vector<Benchmark>& all, std::vector<const Board*>& boards, const Published& file) {
  std::set<const Board*> taken;
  for (const PublishedTable& paper : file.tables) {
    bool is_whole = true;  // A mean is of exactly the published columns.
    for (std::size_t place = 0; place < paper.columns.size(); ++place) {
      if (const PublishedTable::Column& column = paper.columns[place]; column.is_mean) {
        if (is_whole)
          all.push_back({.heading = {.group = paper.title, .title = column.title, .notes = column.notes},
                         .paper = &paper,
                         .place = place});
        is_whole = false;
        continue;
      }
      const std::vector<Benchmark> found = published_benchmarks(boards, paper, place);
      is_whole &= found.size() == 1;
      for (const Benchmark& benchmark : found) {
        taken.insert(benchmark.boards.begin(), benchmark.boards.end());
        all.push_back(benchmark);
      }
    }
  }
  std::erase_if(boards, [&](const Board* board) { return taken.contains(board); });
}

// Empty unless a paper has figures for this task and dataset.
std::string why_unpublished(const Row& row, const std::vector<Published>& published) {
  for (const Published& file : published) {
    for (const PublishedTable& paper : file.tables) {
      for (const PublishedTable::Column& column : paper.columns) {
        if (column.takes(row) && !column.marks_of(row).empty())
          return fmt::format("The published figures are left out ({}).", why_not_comparable(row, column));
      }
    }
  }
  return "";
}

// The files of features are the lines of the table, so none of them names a column that has others too.
std::string dataset_of(const Board& board) {
  const Row& row = board.best();
  if (!is_feature_file(row)) return row.dataset;
  if (row.benchmark) return row.benchmark->name;
  // Files such as ucf_dino and ucf_clip begin with their dataset.
  std::string shared = row.dataset + '_';
  for (const Standing& standing : board.standings)
    shared.erase(std::ranges::mismatch(shared, standing.row->dataset + '_').in1, shared.end());
  const std::size_t end = shared.find_last_of("_-");
  return end == std::string::npos || end == 0 ? "features" : shared.substr(0, end);
}

// The datasets stand under each evaluation. If there is only one, the evaluations stand under it.
void add_unpublished(std::vector<Benchmark>& all, const std::vector<const Board*>& boards,
                     const std::vector<Published>& published) {
  const bool has_one_dataset = std::ranges::all_of(
      boards, [&](const Board* board) { return dataset_of(*board) == dataset_of(*boards[0]); });
  std::map<std::string, std::size_t> places;
  std::vector<std::vector<Benchmark>> groups;
  for (const Board* board : boards) {
    Benchmark benchmark = benchmark_of(*board, board->metrics[0]);
    PaperTable::Column& heading = benchmark.heading;
    heading.group = board->evaluation;
    heading.title = dataset_of(*board);
    if (has_one_dataset) std::swap(heading.group, heading.title);
    if (const std::string cause = why_unpublished(board->best(), published); !cause.empty())
      heading.notes.push_back(cause);
    const std::size_t place = places.emplace(heading.group, groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(std::move(benchmark));
  }
  for (std::vector<Benchmark>& group : groups) std::ranges::move(group, std::back_inserter(all));
}

// Moves the settings that make a benchmark what it is out of `settings`: "5-way 1-shot".
Names take_size(Json& settings) {
  Names parts;
  if (settings.contains("ways") && settings.contains("shots")) {
    parts.push_back(
        fmt::format("{}-way {}-shot", to_plain_text(settings["ways"]), to_plain_text(settings["shots"])));
    settings.erase("ways");
    settings.erase("shots");
  }
  if (settings.value("train_samples", Json()).is_number())
    parts.push_back(to_text(settings["train_samples"]) + " samples");
  if (settings.contains("folds")) parts.push_back(to_text(settings["folds"]) + "-fold CV");
  settings.erase("train_samples");
  settings.erase("folds");
  return parts;
}

// Says in each heading how the column differs from the others with its title.
void add_details(const std::vector<Benchmark*>& namesakes) {
  std::map<std::string, Sweep> sweeps;  // By recipe, since two recipes differ in too many settings to list.
  const auto recipe_of = [](const Benchmark* benchmark) {
    return to_plain_text(benchmark->first().setting("recipe"));
  };
  for (const Benchmark* benchmark : namesakes) sweeps[recipe_of(benchmark)].add(benchmark->first().settings);

  std::map<std::string, int> uses;
  for (Benchmark* benchmark : namesakes) {
    Json settings = benchmark->first().settings;
    Names parts = take_size(settings);
    if (benchmark->paper != nullptr) parts.clear();  // The paper's title says it.
    if (sweeps.size() > 1 && benchmark->boards.size() == 1 && settings.contains("recipe"))
      parts.push_back("recipe " + recipe_of(benchmark));
    parts.push_back(sweeps[recipe_of(benchmark)].point(settings));
    std::erase(parts, "");
    benchmark->heading.detail = fmt::to_string(fmt::join(parts, ", "));
    ++uses[benchmark->heading.detail];
  }

  std::map<std::string, int> numbers;
  for (Benchmark* benchmark : namesakes) {
    PaperTable::Column& heading = benchmark->heading;
    if (uses[heading.detail] == 1) continue;
    heading.title += fmt::format(" ({})", ++numbers[heading.detail]);
    heading.notes.push_back(
        fmt::format("Other columns of this name have other videos or settings. This one is {}.",
                    benchmark->boards[0]->protocol));
  }
}

bool scores_validation(const Row& row, const std::vector<StoredRun>& runs) {
  const auto run = std::ranges::find(runs, row.results_file, &StoredRun::file);
  const auto key = Json::json_pointer("/provenance/job/datasets") / row.dataset / "scored_split";
  return run != runs.end() && run->info.contains(key) && run->info[key] == "val";
}

// Beside the intervals over videos, those over episodes would pass for far more certain than they are.
void add_note_on_episodes(std::vector<Benchmark>& all) {
  double widest = 0;
  std::set<Benchmark*> episodic;
  for (Benchmark& benchmark : all) {
    for (const auto& [model, standing] : benchmark.standings) {
      const Interval* pool = pool_interval(standing->row->primary());
      if (pool == nullptr) continue;
      widest = std::max(widest, (pool->high - pool->low) / 2);
      episodic.insert(&benchmark);
    }
  }
  for (Benchmark* benchmark : episodic) {
    benchmark->heading.notes.push_back(fmt::format(
        "Intervals are over episodes, as is customary. Over the choice of videos they are up to ± {}.",
        percent_text(widest)));
  }
}

}  // namespace

std::string why_not_comparable(const Row& row, const PublishedTable::Column& column) {
  const PublishedTable::Marks marks = column.marks_of(row);
  return fmt::to_string(fmt::join(std::views::values(marks), "; "));
}

std::vector<Benchmark> benchmarks_of(const Leaderboard& leaderboard) {
  std::vector<const Board*> boards;
  for (const Board& board : leaderboard.boards) boards.push_back(&board);
  std::vector<Benchmark> all;
  for (const Published& file : leaderboard.published) add_published(all, boards, file);
  add_unpublished(all, boards, leaderboard.published);

  std::map<Names, std::vector<Benchmark*>> namesakes;
  for (Benchmark& benchmark : all) {
    if (benchmark.boards.empty()) continue;
    namesakes[{benchmark.heading.group, benchmark.heading.title}].push_back(&benchmark);
    if (benchmark.first().setting("select") == "test")
      benchmark.heading.notes.emplace_back("The epoch was chosen on the test split.");
    if (scores_validation(benchmark.first(), *leaderboard.runs))
      benchmark.heading.notes.emplace_back("Scored on the validation split.");
  }
  add_note_on_episodes(all);
  for (const auto& [name, benchmarks] : namesakes) add_details(benchmarks);
  return all;
}

}  // namespace reelmark::report
