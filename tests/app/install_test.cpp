#include "helpers/program.hpp"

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
#include <reelmark/job/run.hpp>
int main() { std::cout << reelmark::run_job({.job = "job.toml", .out = "out", .cache = "cache", .device = "cpu"}, {}).text; }
)");
  write_job(
      "[evaluations.near]\ntask = 'knn'\ndatasets = ['made']\n[datasets.made]\nformat = "
      "'synthetic'\nvideos_per_class = 3\n");
  const Finished finished = shell(here,
                                  "cmake -S mine -B built -GNinja -Dreelmark_ROOT=\"$PWD/the prefix\" && "
                                  "cmake --build built && built/mine");
  EXPECT_TRUE(mentions(finished.out, {"near: knn"})) << finished.log;
}

}  // namespace
}  // namespace reelmark::test
