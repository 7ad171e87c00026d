#include <iterator>
#include <sstream>

#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"
#include "report/published.hpp"

namespace reelmark::test {
namespace {

Row severe_row(const std::string& benchmark, const Json& metrics, const Json& samples = "all") {
  Row row{.task = benchmark == "ucfrep" ? "repetition_count" : "finetune",
          .model = "mine",
          .dataset = benchmark,
          .settings = {{"train_samples", samples}},
          .primary_metric = metrics.begin().key(),
          .benchmark = Row::Benchmark{.name = benchmark, .as_published = true},
          .details = {{"recipe", {{"source", "SEVERE"}, {"changed", Json::array()}}}}};
  for (const auto& [name, value] : metrics.items()) row.metrics.push_back({.name = name, .value = value});
  return row;
}

// The error counts as 85. The eight scores then sum to 532.8, so their mean is 66.6.
std::vector<Row> recommended_rows() {
  return {severe_row("ssv2", {{"accuracy", 0.602}}),
          severe_row("gym99", {{"accuracy", 0.928}, {"mean_per_class", 0.889}}),
          severe_row("ucf101", {{"accuracy", 0.657}}, 1000),
          severe_row("gym99", {{"accuracy", 0.470}}, 1000),
          severe_row("fx_s1", {{"accuracy", 0.9}, {"mean_per_class", 0.801}}),
          severe_row("ub_s1", {{"accuracy", 0.95}, {"mean_per_class", 0.910}}),
          severe_row("ucfrep", {{"relative_error", 0.15}}),
          severe_row("charades", {{"map", 0.110}})};
}

Published published_in(const Scratch& here, const std::string& name) {
  return read_published(here.toml("compare_with = '" + name + "'").at("compare_with"),
                        {"action_detection", "action_localisation", "arrow_of_time", "attentive",
                         "augmented_linear", "classify", "finetune", "repetition_count", "sharpness"});
}

std::string singly_spaced(const std::string& name, const std::vector<Row>& rows, const Scratch& here = {}) {
  std::istringstream words(published_comparison(published_in(here, name), rows));
  return fmt::to_string(fmt::join(Names(std::istream_iterator<std::string>(words), {}), " "));
}

TEST(PublishedRows, SevereHasItsLatestFiguresAndTheMean) {
  std::vector<Row> rows = recommended_rows();
  EXPECT_TRUE(mentions(singly_spaced("severe", rows),
                       {"None [1] R(2+1)D-18 57.1 89.8 38.3 22.7 46.6 82.3 0.217 7.9 52.9 -",
                        "Supervised [1] R(2+1)D-18 60.8 92.1 86.6 51.3 79.0 87.1 0.132 23.5 70.9 91.4?",
                        "mine this run 60.2 92.8 65.7 47.0 90.0 / 80.1 95.0 / 91.0 0.150 11.0 66.6 -"}));
  rows[0].status = Row::Status::partial;
  EXPECT_TRUE(mentions(singly_spaced("severe", rows), {"11.0 66.6 * -"}));
  rows.erase(rows.begin());
  EXPECT_TRUE(mentions(singly_spaced("severe", rows), {"11.0 - -"}));
}

TEST(PublishedRows, TheBestEpochHasALineOfItsOwn) {
  std::vector<Row> rows = recommended_rows();
  for (Row& row : rows) {
    if (row.dataset == "charades") continue;
    for (const Metric& metric : row.metrics)
      row.details["best_on_test"]["metrics"][metric.name] = metric.value;
  }
  rows[0].details["best_on_test"]["metrics"]["accuracy"] = 0.682;
  EXPECT_TRUE(mentions(singly_spaced("severe", rows),
                       {"mine this run 60.2", "mine this run, best epoch on test 68.2", "0.150 - 67.6 -"}));
}

TEST(PublishedRows, SeverePlusPlusHasATableForEachFactor) {
  std::vector<Row> rows = recommended_rows();
  rows.push_back(severe_row("ssv2", {{"accuracy", 0.123}}));
  rows.back().task = "augmented_linear";
  EXPECT_TRUE(
      mentions(singly_spaced("severe++", rows),
               {"SIGMA [3] video ViT 81.3 95.4 94.0 89.7 70.9 63.5", "Supervised [3] R(2+1)D-18 - 91.4? 93.9",
                "mine this run - - - - 12.3 -", "UMT [3] video-text ViT 63.5 88.0 42.9 26.4 18.8 28.2",
                "MGM [3] video ViT - - MME", "CtP [3] R(2+1)D-18 88.1 26.8 86.2 79.1 88.8 56.5",
                "mine this run 92.8 / 88.9", "MoCo [3] R(2+1)D-18 41.6 0.208 80.3 41.2 8.3 11.7 34.5"}));
}

TEST(PublishedRows, EveryShippedFileOpensAndCreditsItsSources) {
  EXPECT_EQ(published_names(), (Names{"severe", "severe++", "vjepa2"}));
  for (const std::string& name : published_names()) {
    const Published published = published_in(Scratch(), name);
    EXPECT_EQ(published.name, name);
    for (const PublishedTable& table : published.tables) {
      for (const Names& line : table.lines) {
        const auto credits = [&](const std::string& note) { return note.starts_with(line[1].substr(0, 3)); };
        EXPECT_TRUE(std::ranges::any_of(table.notes, credits)) << table.title << ": " << line[0];
      }
    }
  }
}

TEST(PublishedRows, MarksWhatDiffersFromThePublishedProtocol) {
  const auto cell = [](const std::string& name, Row row, const Json& settings) {
    row.settings.update(settings);
    return singly_spaced(name, {row});
  };
  Row ava = severe_row("ava", {{"map", 0.123}});
  ava.task = "action_detection";
  ava.settings.update(
      {{"split", "val"}, {"evaluator", "slowfast"}, {"boxes", "detected"}, {"box_threshold", 0.9}});
  EXPECT_TRUE(mentions(cell("severe++", ava, Json::object()), {"12.3 - MoCo"}));
  for (const Json& other :
       {Json{{"evaluator", "ava"}}, Json{{"boxes", "truth"}}, Json{{"box_threshold", 0.5}}})
    EXPECT_TRUE(mentions(cell("severe++", ava, other), {"12.3 o - MoCo"}));
  EXPECT_TRUE(mentions(cell("severe++", ava, {{"split", "test"}, {"select", "test"}}), {"12.3 *t - MoCo"}));
  ava.details.erase("recipe");
  EXPECT_TRUE(mentions(cell("severe++", ava, Json::object()), {"12.3 o - MoCo"}));

  Row own_head = severe_row("ssv2", {{"accuracy", 0.7}});
  own_head.task = "classify";
  own_head.details.erase("recipe");
  own_head.view = {{"frames", 16}, {"spread", "rounded"}, {"clips", 1},
                   {"crops", 1},   {"resize", 292},       {"crop", {256, 256}}};
  EXPECT_TRUE(mentions(cell("vjepa2", own_head, {{"split", "test"}}), {"70.0 vjepa2-vitl"}));
  own_head.view.erase("spread");
  EXPECT_TRUE(mentions(cell("vjepa2", own_head, {{"split", "val"}}), {"70.0 *o vjepa2-vitl"}));
}

const std::string own_table = "[[tables]]\ntitle = 'Our lab'\ntask = 'sharpness'\nfigures = 'lab.csv'\n";

TEST(PublishedRows, AUserCanBringTheirOwnTableForTheirOwnTask) {
  const Scratch here;
  here.write("papers/lab.csv", "Model,Source,Reef\n\"Old, large\",thesis,41.50\nOlder,thesis,\n");
  here.write("papers/lab.toml",
             own_table + "columns = [{ title = 'Reefs', key = 'Reef', dataset = 'reef' }]");
  const Row row{.task = "sharpness",
                .model = "mine",
                .dataset = "reef",
                .primary_metric = "s",
                .metrics = {{"s", 0.5}}};
  EXPECT_EQ(published_in(here, "papers/lab.toml").name, "lab");
  EXPECT_EQ(singly_spaced("papers/lab.toml", {row}, here),
            "Our lab model source Reefs mine this run 50.0 Old, large thesis 41.50 Older thesis -");
}

TEST(PublishedRows, ABadFileIsRefusedWithItsLine) {
  const Scratch here;
  const auto error = [&](const std::string& name) {
    return message_of<InputError>([&] { published_in(here, name); });
  };
  EXPECT_TRUE(mentions(error("sever"), {"job.toml:1: compare_with", "did you mean 'severe'"}));
  EXPECT_TRUE(mentions(error("lab.toml"), {"job.toml:1: compare_with", "there is no file"}));
  const std::string column = "columns = [{ title = 'R', key = 'reef' }]";
  const std::string csv = "model,source,reef\nold,thesis,1\n";
  for (const auto& [toml, figures, message] : std::vector<std::array<std::string, 3>>{
           {"", csv, "the key 'tables' is missing"},
           {"[[tables", csv, "lab.toml:1"},
           {own_table + "colums = []", csv, "lab.toml:5: tables.colums: unknown key; did you mean 'columns'"},
           {own_table + "columns = [{ title = 'R', key = 'reefs' }]", csv,
            "no column 'reefs'; did you mean 'reef'"},
           {own_table + "columns = [{ title = 'R', key = 'reef', mean = true }]", csv, "columns to its left"},
           {own_table + "columns = [{ title = 'R', key = 'reef', task = 'Finetune' }]", csv,
            "did you mean 'finetune'"},
           {own_table + "view = 3\n" + column, csv, "lab.toml:5: tables.view: expected a table"},
           {"[[tables]]\ntitle = 'T'\nfigures = 'lab.csv'\n" + column, csv, "'task' is missing"},
           {"[[tables]]\ntitle = 'T'\nfigures = 'gone.csv'\n" + column, csv,
            "tables.figures: there is no file"},
           {own_table + column, "model,reef\nold,1\n", "no column 'source'"},
           {own_table + column, csv + "older,thesis\n", "lab.csv:3"}}) {
    here.write("lab.toml", toml);
    here.write("lab.csv", figures);
    EXPECT_TRUE(mentions(error("lab.toml"), {message}));
  }
}

}  // namespace
}  // namespace reelmark::test
