#include "reelmark/engine/graph.hpp"

#include "helpers/files.hpp"
#include "reelmark/app/run.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/engine/module.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark::test {
namespace {

using Declare = std::function<Arrays(Graph&)>;

// Its score is the mean of the one number that its stage gives for each test video.
class MeanTask final : public Task {
 public:
  MeanTask(const Options& options, Declare declare) : declare_(std::move(declare)) {
    options.file("table", "Any file.");
  }

  Needs needs() const override { return {.baseline = "none"}; }
  Evaluation open(const Dataset& dataset) override {
    return {.videos = {.test = dataset.labelled(Split::test)}};
  }
  void plan(Graph& graph) override { arrays_ = declare_(graph); }

  Scores score(const Graph& graph, const Cluster& /*cluster*/) const override {
    const std::vector<Matrix> all = arrays_.read(graph.test_videos());
    double sum = 0;
    for (const Matrix& array : all) sum += array.values[0];
    return {.metrics = {{.name = "accuracy", .value = sum / static_cast<double>(all.size())}}};
  }

 private:
  Declare declare_;
  Arrays arrays_;
};

VideoArrays filled(float value, std::size_t columns = 1) {
  Matrix array(1, columns);
  array.values[0] = value;
  return {.arrays = {{"n", array}}};
}

Declare constant(float value) {
  return [=](Graph& graph) { return graph.map({.name = "n"}, [=](std::size_t) { return filled(value); }); };
}

// Jobs of tasks from outside the tree, as docs/extending.md describes them.
class OwnTask : public ::testing::Test {
 protected:
  void add(const Declare& declare, const std::string& keys = "") {
    static int count = 0;
    const std::string name = fmt::format("task_{}", ++count);
    register_task({.name = name, .make = [=](const Options& options) {
                     return std::make_unique<MeanTask>(options, declare);
                   }});
    job_ += fmt::format("[evaluations.{0}]\ntask = '{0}'\n{1}\n", name, keys);
  }

  Json run() const {
    run_job(
        {.job = here.write("job.toml", job_), .out = here / "out", .cache = here / "cache", .device = "cpu"},
        {});
    return read_json_object(here / "out/results.json");
  }

  std::string error() const {
    return message_of<std::runtime_error>([&] { run(); });
  }

  Scratch here;

 private:
  std::string job_ = "[datasets.made]\nformat = 'synthetic'\nvideos_per_class = 3\n";
};

double mean_of(const Json& row) { return row["metrics"]["accuracy"]["value"]; }

TEST_F(OwnTask, TwoTasksDoNotShareAStageOfOneName) {
  add(constant(0.25));
  add(constant(0.5));
  const Json rows = run()["results"];
  EXPECT_EQ(mean_of(rows[0]), 0.25);
  EXPECT_EQ(mean_of(rows[1]), 0.5);
}

TEST_F(OwnTask, AStageIsComputedAgainWhenAnOptionsFileChanges) {
  add([&](Graph& graph) { return constant(std::stof(read_text(here / "table.txt")))(graph); },
      "table = 'table.txt'");
  here.write("table.txt", "0.25");
  EXPECT_EQ(mean_of(run()["results"][0]), 0.25);
  EXPECT_EQ(run()["work"]["stages_computed"], 0);
  here.write("table.txt", "0.75");
  EXPECT_EQ(mean_of(run()["results"][0]), 0.75);
}

TEST_F(OwnTask, InputsThatComeAfterAStageAreRefused) {
  add([](Graph& graph) {
    Arrays arrays = constant(1)(graph);
    graph.set_inputs(digest_of("late"));
    return arrays;
  });
  EXPECT_TRUE(mentions(error(), {"set_inputs() before"}));
}

TEST_F(OwnTask, VideosThatWereNeverIdentifiedAreRefused) {
  add([](Graph& graph) {
    return graph.map({.name = "n", .decodes = false}, [](std::size_t) { return filled(1); });
  });
  EXPECT_TRUE(mentions(error(), {"need_videos()"}));
}

TEST_F(OwnTask, ItemsThatAreNoVideosAreRefused) {
  add([](Graph& graph) {
    return graph.map({.name = "n", .items = Videos{1000}}, [](std::size_t) { return filled(1); });
  });
  EXPECT_TRUE(mentions(error(), {"`video_of`"}));
}

TEST_F(OwnTask, AnArrayWhoseWidthVariesIsRefused) {
  add([](Graph& graph) {
    return graph.map({.name = "n"}, [](std::size_t video) { return filled(1, 1 + video); });
  });
  EXPECT_TRUE(mentions(error(), {"the array 'n' has", "columns"}));
}

TEST_F(OwnTask, AModuleThatFailsAloneLeavesTheOtherRows) {
  const auto scaling = [](float factor) -> Declare {
    const auto load = [=](c10::Device) -> Forward {
      if (factor == 0) throw InputError("no weights");
      return [=](const Batch& batch) { return std::vector{factor * batch.values}; };
    };
    const auto module =
        std::make_shared<const Module>(Module{.name = "scaler", .load = load, .fails_alone = true});
    return [=](Graph& graph) {
      return graph.map({.name = "n"}, {module}, [=](std::size_t, Runner& runner) {
        const auto value = run_module(runner, *module, Inputs(at::ones({1, 1}))).stacked().item<float>();
        module->require_finite({&value, 1}, "a video");
        return filled(value);
      });
    };
  };
  for (const float factor : {0.0F, NAN, 0.5F}) add(scaling(factor));
  const Json rows = run()["results"];
  EXPECT_EQ(rows[0]["error"], "no weights");
  EXPECT_TRUE(mentions(rows[1].value("error", ""), {"scaler", "NaN"}));
  EXPECT_EQ(mean_of(rows[2]), 0.5);
}

}  // namespace
}  // namespace reelmark::test
