#include "reelmark/report/comparison.hpp"

#include <fmt/ranges.h>

#include <iterator>
#include <map>
#include <sstream>

#include "columns.hpp"
#include "published.hpp"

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
  return row["task"] == (column.task.empty() ? task : column.task) && row.contains("benchmark") &&
         row["benchmark"]["name"] == column.benchmark &&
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
    for (const std::string& model : models) lines.push_back({model, "this run"});
    for (const Column& column : table_->columns) {
      lines[0].push_back(column.title);
      Rows firsts;
      for (std::size_t i = 0; i < models.size(); ++i) {
        const Rows seeds = seeds_of(rows, models[i], column);
        lines[i + 1].push_back(cell(seeds, column));
        if (!seeds.empty()) firsts.push_back(seeds[0]);
      }
      for (const Json& other : firsts) note_differences(column, firsts[0], other);
    }
    for (const auto& [method, source, figures] : table_->rows) {
      std::istringstream words(figures);
      std::copy(std::istream_iterator<std::string>(words), {},
                std::back_inserter(lines.emplace_back(Names{method, source})));
      lines.back().resize(lines[0].size(), "-");
    }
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

  std::string cell(const Rows& seeds, const Column& column) {
    if (seeds.empty()) return "-";
    if (std::ranges::any_of(seeds, [](const Json& row) { return row["status"] == "failed"; }))
      return "failed";
    if (seeds[0]["metrics"].empty()) return "-";
    const auto mean = [&](const std::string& metric) {
      double sum = 0;
      for (const Json& row : seeds) sum += row["metrics"][metric]["value"].get<double>();
      return figure(metric, sum / static_cast<double>(seeds.size()));
    };
    std::string text =
        mean(seeds[0]["primary_metric"]) + (column.per_class ? " / " + mean("mean_per_class") : "");
    std::string signs;
    for (const auto& [sign, meaning, applies] : marks) {
      if (std::ranges::none_of(seeds, applies)) continue;
      signs += sign;
      used_marks_[sign] = meaning;
    }
    if (!signs.empty()) text += " " + signs;
    return seeds.size() > 1 ? fmt::format("{} ({} seeds)", text, seeds.size()) : text;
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
