#pragma once

#include <map>
#include <span>

#include "reelmark/core/setting.hpp"
#include "report/results/stored_run.hpp"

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

  // The signs that say why a row cannot be compared with the published figures, and their meanings.
  using Marks = std::map<char, std::string>;

  struct Column {
    std::string title;
    std::string benchmark;  // A row belongs in the column if it has this benchmark or this dataset.
    std::string dataset;
    std::int64_t train_samples = 0;  // 0 stands for the whole training set.
    bool per_class = false;
    bool last_epoch = false;  // The mean takes the last epoch, even on the line of the best epoch.
    bool is_mean = false;     // The mean of the columns to its left.
    Protocol protocol;
    Names notes;

    // Whether the row has the column's task, benchmark and number of training videos.
    bool takes(const Row& row) const;
    Marks marks_of(const Row& row) const;
  };

  std::string title;
  std::vector<Column> columns;
  std::vector<Names> lines;  // For each model: its name, its source, and each figure as printed, or "-".
  Names notes;

  // What to call a model's second line. Finetuning's authors choose among epochs, and an attentive probe's
  // among the probes of a grid.
  std::string best_on_test() const;
};

struct Published {
  std::string name;    // The file's stem. `run` writes the comparison to NAME.txt.
  std::string origin;  // What reads it again from any folder: a shipped file's name, or an absolute path.
  std::vector<PublishedTable> tables;
};

// The names of the shipped files, which `compare_with` accepts.
Names published_names();

// Reads what a job's `compare_with` names: a shipped file, or the path of a .toml file. Throws InputError.
// A task that is not among `tasks` is refused, because no result could ever fill its columns.
Published read_published(const Setting& compare_with, const Names& tasks);
// The same for a report, which accepts any task. Errors begin with `place`.
Published read_published(const std::string& name_or_path, const std::string& place);

// The files that the runs' jobs named, or every shipped one if they named none. A file that can no longer be
// read is left out with a warning.
std::vector<Published> published_for(const std::vector<StoredRun>& runs);

// Prints a run's models above the published ones, with notes on whatever makes two cells incomparable.
std::string published_comparison(const Published& published, std::span<const Row> rows);

}  // namespace reelmark::report
