#pragma once

#include <span>

#include "reelmark/core/setting.hpp"
#include "report/results/row.hpp"

namespace reelmark::report {

// A table of results from a paper. jobs/published/README.md describes the files and their keys.
struct PublishedTable {
  // How the published figures were obtained. A row that differs gets a mark.
  struct Protocol {
    std::string task;
    Json data = Json::object();      // The settings that choose the videos.
    Json settings = Json::object();  // Any other settings.
    Json view = Json::object();
    bool needs_recipe = false;  // The row must use a published recipe, unchanged.
  };

  struct Column {
    std::string title;
    std::string benchmark;  // A row belongs in the column if it has this benchmark or this dataset.
    std::string dataset;
    std::int64_t train_samples = 0;  // 0 stands for the whole training set.
    bool per_class = false;
    bool last_epoch = false;  // The mean takes the last epoch, even on the line of the best epoch.
    bool is_mean = false;     // The mean of the columns to its left.
    Protocol protocol;
  };

  std::string title;
  std::vector<Column> columns;
  std::vector<Names> lines;  // For each model: its name, its source, and each figure as printed, or "-".
  Names notes;
};

struct Published {
  std::string name;  // The file's stem. `run` writes the comparison to NAME.txt.
  std::vector<PublishedTable> tables;
};

// The names of the shipped files, which `compare_with` accepts.
Names published_names();

// Reads what a job's `compare_with` names: a shipped file, or the path of a .toml file. Throws InputError.
// A task that is not among `tasks` is refused, because no result could ever fill its columns.
Published read_published(const Setting& compare_with, const Names& tasks);

// Prints a run's models above the published ones, with notes on whatever makes two cells incomparable.
std::string published_comparison(const Published& published, std::span<const Row> rows);

}  // namespace reelmark::report
