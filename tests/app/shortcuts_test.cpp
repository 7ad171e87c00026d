#include "core/csv.hpp"
#include "core/random.hpp"
#include "helpers/program.hpp"
#include "video/writer.hpp"

namespace reelmark::test {

namespace {

// Red and blue differ only in appearance. Dawn and dusk have the same frames, in opposite orders.
class Shortcuts : public Program {
 protected:
  Shortcuts() {
    std::string list = "path,label,split\n";
    for (const std::string label : {"blue", "dawn", "dusk", "red"}) {
      for (int i = 0; i < 36; ++i) {
        RandomStream random(0, label, i);
        const double base = 50 + 30 * random.uniform();
        const double tint = label == "red" ? 60 : label == "blue" ? -60 : 0;
        const std::string name = fmt::format("{}/{}.mp4", label, i);
        write_video(here / name, {.height = 32, .width = 32}, 4, 4, [&](int frame, int, int) {
          const double step = tint != 0 ? 1.5 : label == "dawn" ? frame : 3 - frame;
          return std::array{base + 40 * step + 10 * random.uniform(), 128 - tint, 128 + tint};
        });
        list += fmt::format("{},{},{}\n", name, label, i < 12 ? "train" : "test");
      }
    }
    here.write("clips.csv", list);
  }

  static Json class_of(const Json& row, const std::string& name) {
    for (const Json& entry : row.at("shortcuts").at("classes")) {
      if (entry["name"] == name) return entry;
    }
    throw std::out_of_range(name);
  }

  static void expect_only_the_ordered_pair_to_lose(const Json& row) {
    SCOPED_TRACE(to_text(row));
    EXPECT_GT(row["metrics"][to_plain_text(row["primary_metric"])]["value"], 0.95);
    for (const char* shortcut : {"single", "shuffled", "reversed"}) {
      for (const char* name : {"red", "blue"}) EXPECT_NEAR(class_of(row, name)[shortcut]["drop"], 0, 0.05);
      EXPECT_GT(row["shortcuts"][shortcut]["low"], 0.05);
    }
    for (const char* name : {"dawn", "dusk"}) EXPECT_GT(class_of(row, name)["reversed"]["drop"], 0.9);
  }
};

TEST_F(Shortcuts, AProbeLosesTheOrderedPairAndKeepsTheOtherFromOneDecode) {
  write_job(
      "[evaluations.probe]\ntask = 'linear'\nshortcuts = true\n[evaluations.knn]\ntask = 'knn'\nneighbours = "
      "3\nshortcuts = true\n"
      "[evaluations.plain]\ntask = 'linear'");
  const Finished finished = reelmark("run job.toml", 2);
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(work_of(results()), (std::vector{144, 144 + 3 * 96, 0}));
  const Json rows = results()["results"];
  ASSERT_EQ(rows.size(), 3);
  expect_only_the_ordered_pair_to_lose(rows[0]);
  EXPECT_EQ(class_of(rows[1], "red")["single"]["drop"], 0);
  EXPECT_EQ(rows[0]["metrics"], rows[2]["metrics"]);
  EXPECT_TRUE(mentions(finished.out, {"points lost to each shortcut", "unsolved/probe/tiny/clips-"}));
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"lost when shuffled", "tiny, by class"}));
  EXPECT_TRUE(mentions(read_text(here / "runs/job/results.csv"), {"shortcuts.reversed.drop"}));

  const fs::path list = here / "runs/job" / to_plain_text(rows[0]["shortcuts"]["list_file"]);
  std::size_t unsolved = 0;
  for (const CsvTable table = read_csv(list, "path"); const CsvRow& entry : table.rows) {
    if (entry.cells[3] == "train") continue;
    ++unsolved;
    EXPECT_TRUE(entry.cells[2] == "dawn" || entry.cells[2] == "dusk") << entry.cells[0];
  }
  EXPECT_GT(unsolved, 4);
  EXPECT_EQ(rows[0]["shortcuts"]["unsolved"], unsolved);

  keeps_rows = true;
  EXPECT_EQ(run()["results"][0]["shortcuts"], rows[0]["shortcuts"]);
  fs::copy_file(list, here / "unsolved.csv");
  const Json again = run("--only probe --set datasets.clips.annotations=unsolved.csv")["results"][0];
  EXPECT_EQ(again["counts"]["scored"], unsolved);
  EXPECT_EQ(again["shortcuts"]["shuffled"]["value"], 0);
}

TEST_F(Shortcuts, EpisodesAlterTheQueriesAndNotTheSupports) {
  write_job(
      "[evaluations.e]\ntask = 'few_shot'\nways = 4\nshots = 3\nepisodes = 500\nmatcher = ['otam', "
      "'bimhm']\nshortcuts = true");
  const Json rows = run(fmt::format("--model image={} --only image --set models.image.frames=4 --set "
                                    "models.image.resize=32 --set models.image.crop=32",
                                    fixture("models/dinov2").string()),
                        2)["results"];
  expect_only_the_ordered_pair_to_lose(rows[0]);
  // Bi-MHM takes a video for a set of frames.
  EXPECT_NEAR(rows[1]["shortcuts"]["reversed"]["drop"], 0, 1e-3);
  EXPECT_NEAR(rows[1]["shortcuts"]["shuffled"]["drop"], 0, 1e-3);
}

TEST_F(Shortcuts, AFinetuningTrainsOnceAndIsTestedFourTimes) {
  write_job(
      "[evaluations.e]\ntask = 'finetune'\nshortcuts = true\nepochs = 8\nclips_per_epoch = 2\nbatch_size = "
      "16\nlearning_rate = 0.01\nmilestones = [6]");
  const Finished finished = reelmark("run job.toml");
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(occurrences(finished.log, "epoch 1 of"), 1);
  EXPECT_GT(results()["results"][0]["shortcuts"]["reversed"]["low"], 0.2);
}

TEST_F(Shortcuts, WhatCannotBeAuditedIsRefused) {
  write_job("[evaluations.e]\ntask = 'arrow_of_time'\nshortcuts = true");
  EXPECT_TRUE(mentions(reelmark("run job.toml").log, {"shortcuts", "tasks that tell a video's class"}));
  write_job("[evaluations.e]\ntask = 'linear'\nshortcuts = true");
  const std::string file = trimmed(reelmark("extract job.toml").out);
  const Finished finished =
      reelmark("run job.toml --set datasets.clips.format=features --set datasets.clips.annotations=" + file);
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"the audit needs videos"}));
}

}  // namespace

}  // namespace reelmark::test
