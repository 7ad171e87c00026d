#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

class Installed : public Program {
 protected:
  void SetUp() override {
    const Finished finished =
        shell(here, fmt::format("cmake --install {} --prefix first && mv first 'the prefix'",
                                shell_word(program_path().parent_path())));
    ASSERT_EQ(finished.code, 0) << finished.log;
  }

  Finished with_path(const std::string& line) const {
    return shell(here, fmt::format("{} PATH=\"$PWD/the prefix/bin:$PATH\" REELMARK_CACHE=cache bash -c {}",
                                   without_gpus, shell_word(line)));
  }
};

TEST_F(Installed, TheProgramRunsShippedJobsByNameAndCompletesThem) {
  const Finished demo = with_path("reelmark run demo --only five_way --only image");
  EXPECT_TRUE(mentions(demo.out, {"five_way: few_shot"})) << demo.log;
  EXPECT_TRUE(exists(here / "runs/demo/report.html"));
  EXPECT_TRUE(mentions(with_path("reelmark check severe --model m=random").out,
                       {"the prefix/share/reelmark/jobs/site.toml"}));
  EXPECT_TRUE(mentions(with_path("reelmark run sever").log, {"did you mean 'severe'"}));
  EXPECT_TRUE(mentions(with_path("'the prefix/share/reelmark/slurm/submit'").log, {"usage:"}));

  const auto completed = [&](const Names& words) {
    return with_path(fmt::format(". 'the prefix/share/bash-completion/completions/reelmark'; "
                                 "COMP_WORDS=({}); COMP_CWORD={}; "
                                 "_reelmark reelmark {} {}; echo ${{COMPREPLY[*]}}",
                                 fmt::join(words, " "), words.size() - 1, words.back(),
                                 words[words.size() - 2]))
        .out;
  };
  EXPECT_EQ(completed({"reelmark", "co"}), "compare\n");
  EXPECT_EQ(completed({"reelmark", "compare", "--fail"}), "--fail-on-regression\n");
  EXPECT_EQ(completed({"reelmark", "run", "dem"}), "demo\n");
}

TEST_F(Installed, AnotherProjectFindsTheLibrary) {
  here.write("mine/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.24)
project(mine CXX)
find_package(reelmark 0.1 REQUIRED)
add_executable(mine mine.cpp)
target_link_libraries(mine PRIVATE reelmark::reelmark)
)");
  here.write("mine/mine.cpp", R"(#include <iostream>
#include <reelmark/app/run.hpp>
int main() { std::cout << reelmark::app::run_job({.job = "job.toml", .out = "out", .cache = "cache", .device = "cpu"}, {}).text; }
)");
  write_job(
      "[evaluations.near]\ntask = 'knn'\ndatasets = ['made']\n[datasets.made]\nformat = "
      "'synthetic'\nvideos_per_class = 3\n");
  const Finished finished = shell(here,
                                  "cmake -S mine -B built -GNinja -Dreelmark_ROOT=\"$PWD/the prefix\" && "
                                  "cmake --build built && built/mine");
  EXPECT_TRUE(mentions(finished.out, {"near: knn"})) << finished.log;
}

TEST_F(Installed, TheExampleTaskSharesOutItsStageAndResumesAfterAKill) {
  fs::copy(here / "the prefix/share/doc/reelmark/docs/example", here.path());
  const Finished built =
      shell(here, "cmake -S . -B built -GNinja -Dreelmark_ROOT=\"$PWD/the prefix\" && cmake --build built");
  ASSERT_EQ(built.code, 0) << built.out << built.log;
  const auto drift = [&](const std::string& flags, int ranks, const std::string& variables = "") {
    return shell(here, fmt::format("{}{} {} built/drift run job.toml --threads 1 --set shard_seconds=0 {}",
                                   variables, without_gpus, launcher(ranks), flags));
  };
  const auto results_in = [&](const std::string& folder) {
    return read_json_object(here / folder / "results.json");
  };

  // Each of the 8 classes of stripes drifts in a direction of its own.
  ASSERT_EQ(drift("--out alone --cache alone/cache", 1).code, 0);
  const Json alone = results_in("alone");
  EXPECT_GT(alone["results"][0]["metrics"]["accuracy"]["value"], 0.9);
  EXPECT_EQ(alone["work"]["stages_computed"], 240);

  // The second rank is killed as it writes its fourth shard, which it has only if the videos are shared out.
  const Finished killed =
      drift("--cache cache", 2, Fault{.action = "kill", .on = "/stages/", .at = 8, .rank = 1}.variables());
  EXPECT_TRUE(mentions(killed.log, {"injecting", "signal 9"})) << killed.log;
  const std::size_t shards = files_under(here / "cache/stages", ".h5").size();

  const Finished resumed = drift("--cache cache", 3);
  ASSERT_EQ(resumed.code, 0) << resumed.log;
  EXPECT_GT(shards, 0);
  EXPECT_EQ(results()["work"]["stages_reused"], shards);
  EXPECT_EQ(results()["work"]["stages_computed"], 240 - shards);
  expect_same_scores(results()["results"], alone["results"]);

  ASSERT_EQ(drift("--cache cache --set evaluations.drift.reach=2", 1).code, 0);
  EXPECT_EQ(results()["work"]["stages_computed"], 240) << "the option is not part of the stage's key";
  EXPECT_TRUE(mentions(shell(here, "built/drift keys drift").out, {"`reach`", "from 1 to 16"}));
}

}  // namespace
}  // namespace reelmark::test
