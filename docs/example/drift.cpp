// A task that needs no model. It measures which way each video's picture drifts, and gives a test video the
// class of the training video that drifts most alike.
#include <algorithm>
#include <cmath>
#include <reelmark/app/command_line.hpp>
#include <reelmark/tasks/task.hpp>

namespace {

using reelmark::Matrix;
using reelmark::Options;
using reelmark::data::Dataset;
using reelmark::data::Split;
using reelmark::engine::Graph;
using reelmark::store::VideoArrays;
namespace engine = reelmark::engine;
namespace tasks = reelmark::tasks;
namespace video = reelmark::video;

// The sum over a video of its change in time times its gradient in space, which points along the motion.
VideoArrays measure_drift(const video::VideoSource& source, int reach) {
  const auto reader = video::open_video(source);
  Matrix drift(1, 2);
  Matrix before;
  while (reader->advance()) {
    const video::ImageView image = reader->rgb();
    Matrix green(image.size.height, image.size.width);
    for (int y = 0; y < image.size.height; ++y) {
      for (int x = 0; x < image.size.width; ++x) green.row(y)[x] = image.row(y)[video::rgb_bytes * x + 1];
    }
    const bool is_comparable = before.rows == green.rows && before.columns == green.columns;
    for (int y = reach; is_comparable && y + reach < image.size.height; ++y) {
      for (int x = reach; x + reach < image.size.width; ++x) {
        const float change = green.row(y)[x] - before.row(y)[x];
        drift.values[0] -= change * (green.row(y)[x + reach] - green.row(y)[x - reach]);
        drift.values[1] -= change * (green.row(y + reach)[x] - green.row(y - reach)[x]);
      }
    }
    before = std::move(green);
  }
  source.require_unchanged();
  return {.damaged_frames = reader->damaged_frames(), .arrays = {{"drift", drift}}};
}

class Drift final : public tasks::Task {
 public:
  // This one call parses and checks the key, documents it, and makes it part of the cache's keys.
  explicit Drift(const Options& options)
      : reach_(
            options.integer("reach", 1, {1, 16}, "How many pixels to each side a gradient is taken over.")) {}

  tasks::Needs needs() const override { return {.baseline = "gradients", .videos = true}; }

  tasks::Evaluation open(const Dataset& dataset) override {
    return {.videos = {.train = dataset.labelled(Split::train), .test = dataset.labelled(Split::test)}};
  }

  // The engine shares the videos out over the ranks, caches the arrays, and leaves out videos that are bad.
  void plan(Graph& graph) override {
    drifts_ = graph.map({.name = "drift"}, [this, &graph](std::size_t video) {
      return measure_drift(graph.source(video), reach_);
    });
  }

  tasks::Scores score(const Graph& graph, const reelmark::dist::Cluster& /*cluster*/) const override {
    const engine::Videos train = graph.train_videos();
    const engine::Videos test = graph.test_videos();
    if (train.empty() || test.empty()) throw std::runtime_error("there must be videos to train and test on");
    const std::vector<Matrix> known = drifts_.read(train);
    const auto angle = [](const Matrix& drift) { return std::atan2(drift.values[1], drift.values[0]); };

    std::size_t hits = 0;
    for (const std::size_t video : test) {
      const float own = angle(drifts_.read(video));
      const auto nearest = std::ranges::max_element(
          known, {}, [&](const Matrix& other) { return std::cos(angle(other) - own); });
      const auto& videos = graph.dataset().videos;
      hits += videos[train[nearest - known.begin()]].label == videos[video].label ? 1 : 0;
    }
    return {.metrics = {reelmark::metrics::rate_metric("accuracy", hits, test.size())}};
  }

 private:
  int reach_;
  engine::Arrays drifts_;
};

}  // namespace

int main(int count, char** arguments) {
  tasks::register_task({.name = "drift",
                        .summary = "Classifies videos by the direction in which their picture drifts.",
                        .make = tasks::make_task<Drift>});
  return reelmark::app::run_command_line(count, arguments);
}
