#include "report/comparison.hpp"

#include <fmt/ranges.h>

#include <iterator>
#include <map>
#include <optional>
#include <span>

#include "report/columns.hpp"
#include "report/published.hpp"

namespace reelmark {
namespace {

using Column = PublishedTable::Column;
using Rows = std::vector<Json>;

// What seeds of one experiment have in common.
Json protocol_of(const Json& row) {
  Json protocol = row["settings"];
  protocol.erase("seed");
  protocol.erase("subset_seed");
  protocol["view"] = row["view"];
  protocol["view"].erase("name");
  protocol["dataset"] = row["dataset"];
  return protocol;
}

bool belongs(const Json& row, const std::string& task, const Column& column) {
  return !column.benchmark.empty() && row["task"] == (column.task.empty() ? task : column.task) &&
         row.contains("benchmark") && row["benchmark"]["name"] == column.benchmark &&
         row["settings"].value("train_samples", Json("all")) ==
             (column.samples > 0 ? Json(column.samples) : Json("all"));
}

// A dataset of labelled videos calls the list that its papers score its test split.
bool has_published_split(const Json& row) {
  const std::string usual = row["task"] == "classify" ? "test" : "val";
  return row["settings"].value("split", usual) == usual;
}

bool has_one_centre_crop(const Json& view) {
  return view["frames"] == 16 && view.value("spread", "") == "rounded" && view["clips"] == 1 &&
         view["crops"] == 1 && view["resize"] == 292 && view["crop"] == Json::array({256, 256});
}

struct Mark {
  char sign;
  const char* meaning;
  bool (*applies)(const Json& row);
};

const std::array marks = {
    Mark{'*', "not the published videos: another split or subset, or some failed",
         [](const Json& row) {
           return row["status"] != "ok" || row["benchmark"]["as_published"] != true ||
                  row["benchmark"]["fold"] != 1 || !has_published_split(row) ||
                  row["settings"].value("subset_rule", "severe") != "severe" ||
                  row["settings"].value("subset_seed", std::int64_t{99999}) != 99999;
         }},
    Mark{'o', "our settings: no source confirms the recipe here, or the job changes it",
         [](const Json& row) {
           if (row["task"] == "classify") return !has_one_centre_crop(row["view"]);
           return row.value("/recipe/source"_json_pointer, "ours") == "ours" ||
                  !row["recipe"]["changed"].empty() || row["settings"].value("boxes", "") == "truth" ||
                  row["settings"].value("box_threshold", 0.9) != 0.9 ||
                  (row["task"] == "action_detection" && row["settings"]["evaluator"] != "slowfast");
         }},
    Mark{'t', "the epoch was chosen on the test split",
         [](const Json& row) { return row["settings"].value("select", "") == "test"; }}};

enum class Epoch : std::uint8_t { scored, best };

bool has_best_epoch(const Rows& seeds) {
  return !seeds.empty() &&
         std::ranges::all_of(seeds, [](const Json& row) { return row.contains("best_on_test"); });
}

// Empty if any of them has no such figure.
std::optional<double> mean_over_seeds(const Rows& seeds, const std::string& metric, Epoch epoch) {
  const Json::json_pointer place(epoch == Epoch::best ? "/best_on_test/metrics/" + metric
                                                      : "/metrics/" + metric + "/value");
  double sum = 0;
  for (const Json& row : seeds) {
    if (row["status"] == "failed" || !row.contains(place)) return std::nullopt;
    sum += row[place].get<double>();
  }
  return sum / static_cast<double>(seeds.size());
}

class Comparison {
 public:
  explicit Comparison(const PublishedTable& table) : table_(&table) {}

  std::string text(const Json& rows) {
    Names models;
    for (const Json& row : rows) {
      const auto holds_it = [&](const Column& column) { return belongs(row, table_->task, column); };
      if (std::ranges::any_of(table_->columns, holds_it) &&
          std::ranges::count(models, to_plain_text(row["model"])) == 0)
        models.push_back(row["model"]);
    }
    if (models.empty()) return "";

    std::vector<Names> lines = {{"model", "source"}};
    for (const Column& column : table_->columns) lines[0].push_back(column.title);
    std::vector<Rows> firsts(table_->columns.size());
    for (const std::string& model : models) {
      std::vector<Rows> cells;
      for (std::size_t i = 0; i < firsts.size(); ++i) {
        const Rows& seeds = cells.emplace_back(seeds_of(rows, model, table_->columns[i]));
        if (!seeds.empty()) firsts[i].push_back(seeds[0]);
      }
      lines.push_back(line_of(model, cells, Epoch::scored));
      if (std::ranges::any_of(cells, has_best_epoch)) lines.push_back(line_of(model, cells, Epoch::best));
    }
    for (std::size_t i = 0; i < firsts.size(); ++i) {
      for (const Json& other : firsts[i]) note_differences(table_->columns[i], firsts[i][0], other);
    }
    std::ranges::copy(table_->lines(), std::back_inserter(lines));
    for (const auto& [sign, meaning] : used_marks_) notes_.push_back(fmt::format("{} {}", sign, meaning));
    notes_.insert(notes_.end(), table_->notes.begin(), table_->notes.end());
    return fmt::format("{}\n{}\n  {}\n", table_->title, aligned(lines), fmt::join(notes_, "\n  "));
  }

 private:
  // The model's first row in the column, and those that differ from it only in their seeds.
  Rows seeds_of(const Json& rows, const std::string& model, const Column& column) {
    Rows seeds;
    for (const Json& row : rows) {
      const auto repeats_it = [&](const Json& other) { return other["hashes"] == row["hashes"]; };
      if (row["model"] == model && belongs(row, table_->task, column) &&
          std::ranges::none_of(seeds, repeats_it))
        seeds.push_back(row);
    }
    if (seeds.empty()) return seeds;
    if (std::erase_if(seeds, [first = protocol_of(seeds[0])](const Json& row) {
          return protocol_of(row) != first;
        }) > 0)
      notes_.push_back(
          fmt::format("{}: {} has rows with other settings too; this is the first", column.title, model));
    return seeds;
  }

  Names line_of(const std::string& model, const std::vector<Rows>& cells, Epoch epoch) {
    Names line = {model, epoch == Epoch::best ? "this run, best epoch on test" : "this run"};
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Column& column = table_->columns[i];
      line.push_back(column.is_mean ? mean_cell(std::span(cells).first(i), epoch)
                                    : cell(cells[i], column, epoch));
    }
    return line;
  }

  std::string cell(const Rows& seeds, const Column& column, Epoch epoch) {
    if (seeds.empty()) return "-";
    if (std::ranges::any_of(seeds, [](const Json& row) { return row["status"] == "failed"; }))
      return "failed";
    Names metrics = {to_plain_text(seeds[0]["primary_metric"])};
    if (column.per_class) metrics.emplace_back("mean_per_class");
    Names figures;
    for (const std::string& metric : metrics) {
      const std::optional<double> mean = mean_over_seeds(seeds, metric, epoch);
      if (!mean) return "-";
      figures.push_back(figure(metric, *mean));
    }
    const std::string text = fmt::format("{}{}", fmt::join(figures, " / "), marks_of(seeds));
    return seeds.size() > 1 ? fmt::format("{} ({} seeds)", text, seeds.size()) : text;
  }

  // A mean of fewer columns would not compare with the published one.
  std::string mean_cell(std::span<const Rows> cells, Epoch epoch) {
    double sum = 0;
    Rows all;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) return "-";
      const std::string metric =
          table_->columns[i].per_class ? "mean_per_class" : to_plain_text(cells[i][0]["primary_metric"]);
      // On Charades, SEVERE too scores the last epoch.
      const std::optional<double> mean =
          mean_over_seeds(cells[i], metric, metric == "map" ? Epoch::scored : epoch);
      if (!mean) return "-";
      sum += metric.ends_with("error") ? 1 - *mean : *mean;
      all.insert(all.end(), cells[i].begin(), cells[i].end());
    }
    return figure("", sum / static_cast<double>(cells.size())) + marks_of(all);
  }

  // With a space before them, if there are any.
  std::string marks_of(const Rows& rows) {
    std::string signs;
    for (const auto& [sign, meaning, applies] : marks) {
      if (std::ranges::none_of(rows, applies)) continue;
      signs += sign;
      used_marks_[sign] = meaning;
    }
    return signs.empty() ? signs : " " + signs;
  }

  void note_differences(const Column& column, const Json& first, const Json& other) {
    const Json usual = protocol_of(first);
    const Json own = protocol_of(other);
    Names differences;
    for (const auto& [key, value] : own.items()) {
      if (value == usual.value(key, Json())) continue;
      differences.push_back(value.is_structured() ? "another " + key : key + " " + to_plain_text(value));
      if (key == "recipe") break;  // Which stands for the rest.
    }
    if (differences.empty()) return;
    notes_.push_back(fmt::format("{}: unlike {}, {} has {}", column.title, to_plain_text(first["model"]),
                                 to_plain_text(other["model"]), fmt::join(differences, ", ")));
  }

  const PublishedTable* table_;
  Names notes_;
  std::map<char, const char*> used_marks_;
};

}  // namespace

std::string published_comparison(std::string_view name, const Json& rows) {
  std::string text;
  for (const PublishedTable& table : published_tables(name)) {
    const std::string part = Comparison(table).text(rows);
    text += (text.empty() || part.empty() ? "" : "\n") + part;
  }
  return text.empty() ? "No result belongs in a column of the published tables.\n" : text;
}

}  // namespace reelmark
