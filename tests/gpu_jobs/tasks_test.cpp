// Every task gives the CPU's results on GPUs. To add a job, write job.toml and call expect_cpu_results().
#include <boost/algorithm/string.hpp>
#include <set>

#include "app/on_backbones.hpp"
#include "app/on_cycles.hpp"
#include "app/on_motion.hpp"
#include "app/on_perception.hpp"
#include "app/on_squares.hpp"
#include "app/stripes.hpp"
#include "app/timed_events.hpp"
#include "gpu_jobs/cpu_results.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

using Kinds = std::set<std::string>;

// The tasks and matchers in each test's job. Each test checks its own line, and the last that none is
// missing.
const std::map<std::string, Kinds> kinds_by_test = {
    {"FrozenFeatures",
     {"linear", "knn", "retrieval", "few_shot", "prototype", "tsn", "simpleshot", "nearest", "bimhm",
      "otam"}},
    {"Classifiers", {"classify"}},
    {"ShippedComparison", {"linear", "attentive", "few_shot", "prototype"}},
    {"AttentiveProbes", {"attentive"}},
    {"Finetuning", {"finetune", "augmented_linear", "arrow_of_time"}},
    {"TrainedMatchers", {"few_shot", "trx", "trokens"}},
    {"TrokensWithCoTracker", {"few_shot", "trokens"}},
    {"Detection", {"action_detection"}},
    {"Counting", {"repetition_count"}},
    {"LocalisationInVideos", {"action_localisation"}},
    {"LocalisationInFeatures", {"sound_localisation"}},
    {"Tracking", {"object_tracking", "point_tracking", "grounded_question"}}};

// These count answers or ask a server.
const Kinds kinds_without_a_device = {"mc_question", "benchcheck", "hard_set"};

void expect_cpu_results_of_listed_kinds(const Scratch& here, Metrics metrics = Metrics::stable) {
  Kinds kinds;
  for (const Json& row : expect_cpu_results(here, metrics)) {
    kinds.insert(to_plain_text(row["task"]));
    const std::string matcher = row["settings"].value("matcher", "");
    if (!matcher.empty()) kinds.insert(matcher.substr(0, matcher.find('(')));
  }
  if (gpus_are_simulated()) {
    const Kinds on_tensor_cores = {"linear",        "attentive",           "trx",
                                   "trokens",       "action_localisation", "sound_localisation",
                                   "point_tracking"};
    const char* usual = fs::exists(here / "default_precision") ? "default_precision" : "one_rank";
    EXPECT_EQ(
        simulator_report(here, usual)["tf32_operators"] > 0,
        std::ranges::any_of(kinds, [&](const std::string& kind) { return on_tensor_cores.contains(kind); }));
  }
  EXPECT_EQ(kinds, kinds_by_test.at(::testing::UnitTest::GetInstance()->current_test_info()->name()));
}

using GpuStripes = OnGpu<OnStripes>;
using GpuBackbones = OnGpu<OnBackbones>;
using GpuMotion = OnGpu<OnMotion>;
using GpuSquares = OnGpu<ActionDetection>;
using GpuCycles = OnGpu<Counting>;
using GpuEvents = OnGpu<TimedEvents>;
using GpuPerception = OnGpu<OnPerception>;

TEST_F(GpuStripes, FrozenFeatures) {
  write_job(fixture_model("video", "models/videomae", "batch_size = 8") +
            fixture_model("image", "models/dinov2") + R"(
[evaluations.probe]
task = "linear"
models = ["tiny"]
weight_decay = 0.01
[evaluations.near]
task = "knn"
neighbours = 3
[evaluations.ranked]
task = "retrieval"
[evaluations.episodes]
task = "few_shot"
models = ["video"]
split = "all"
episodes = 200
shots = 2
matcher = ["prototype", "tsn", "simpleshot", "nearest", "bimhm", "otam"]
)");
  expect_cpu_results_of_listed_kinds(here);
}

TEST_F(GpuStripes, AttentiveProbes) {
  write_job(fixture_model("video", "classifiers/vjepa2", "crops = 2") + R"(
[evaluations.cached]
task = "attentive"
learning_rates = [0.003, 1e-9]
weight_decays = [0.1]
epochs = 4
[evaluations.augmented]
task = "attentive"
models = ["video"]
recipe = "vjepa2"
depth = 2
learning_rates = [0.003, 1e-9]
weight_decays = [0.1]
augment.erase = 0
epochs = 2
batch_size = 12
)");
  expect_cpu_results_of_listed_kinds(here);
}

// The probes train briefly, since over a long run rounding would lead the devices to different ones.
TEST_F(GpuBackbones, ShippedComparison) {
  here.write(
      "job.toml",
      read_text(here / "job.toml") +
          "[evaluations.attentive]\nepochs = 3\nlearning_rates = [0.003, 1e-9]\nweight_decays = [0.1]\n"
          "[evaluations.linear]\nweight_decay = 0.01\nstandardise = true\n");
  expect_cpu_results_of_listed_kinds(here);
}

TEST_F(GpuStripes, Classifiers) {
  std::string list = "path,label\n";
  for (const fs::path& video : files_under(here.path(), ".mp4")) list += video.string() + ",1\n";
  here.write("clips.csv", list);
  write_job(fixture_model("vjepa", "classifiers/vjepa2") + fixture_model("convolutions", "models/r2plus1d") +
            fixture_model("image", "models/dinov2_swiglu") +
            "[evaluations.own]\ntask = 'classify'\nmodels = ['vjepa', 'convolutions', 'image']\n");
  expect_cpu_results_of_listed_kinds(here);
}

// At a usual rate so small a network magnifies rounding within a step.
TEST_F(GpuStripes, Finetuning) {
  const std::string brief =
      "epochs = 1\nclips_per_epoch = 1\nbatch_size = 16\nmicro_batch = 8\nlearning_rate = 1e-5\n";
  write_job(fixture_model("video", "models/videomae") + fixture_model("beit", "layouts/vindlu.pth") +
            fmt::format(R"(
[evaluations.relative_biases]
task = "finetune"
models = ["beit"]
{0}
[evaluations.convolutions]
task = "finetune"
models = ["tiny"]
recipe = "severe"
{0}
[evaluations.attention]
task = "finetune"
models = ["video"]
augment.mixup = 0.8
{0}
[evaluations.head]
task = "augmented_linear"
models = ["tiny"]
{0}
[evaluations.arrow]
task = "arrow_of_time"
models = ["video"]
{0})",
                        brief));
  expect_cpu_results_of_listed_kinds(here);
}

TEST_F(GpuStripes, TorchScript) {
  write_job(fixture_model("traced", "layouts/other.pt", "architecture = 'torchscript'") +
            "[evaluations.ranked]\ntask = 'retrieval'\nmodels = ['traced']\n");
  expect_cpu_results(here);
  EXPECT_EQ(read_json_object(here / "default_precision/results.json")["results"][0]["precision"], "fp16");
}

TEST_F(GpuMotion, TrainedMatchers) {
  const std::string brief =
      "train_queries = 1, epochs = 2, episodes_per_epoch = 4, validate_every = 2, validation_episodes = 20";
  write_motion_job(
      3, fmt::format(
             "episodes = 200\nshots = 1\nmatcher = [{{name = 'trx', width = 8, episodes_per_step = 2, {0}}}, "
             "{{name = 'trokens', points = 16, heads = 2, {0}}}]",
             brief));
  expect_cpu_results_of_listed_kinds(here);
}

// The tracker is slow, so there are only eight videos.
TEST_F(GpuStripes, TrokensWithCoTracker) {
  std::string list = "path,label,split\n";
  for (const auto& [label, split] :
       {std::pair("east", "train"), {"north", "train"}, {"west", "test"}, {"south", "test"}})
    list += fmt::format("{0}/000.mp4,{0},{1}\n{0}/001.mp4,{0},{1}\n", label, split);
  here.write("clips.csv", list);
  write_job(R"([models.narrow]
architecture = "dinov2"
weights = "random"
config = { hidden_size = 32, num_hidden_layers = 1, num_attention_heads = 2, patch_size = 8, image_size = 32 }
resize = [32, 32]
crop = 32
[evaluations.e]
task = "few_shot"
models = ["narrow"]
episodes = 20
ways = 2
shots = 1
[evaluations.e.matcher]
name = "trokens"
tracker = "random"
tracker_resolution = 64
tracker_iterations = 1
tracking_fps = 2.5
points = 9
heads = 2
train_ways = 2
train_queries = 1
epochs = 1
episodes_per_epoch = 2
)");
  expect_cpu_results_of_listed_kinds(here, Metrics::chaotic);
}

TEST_F(GpuSquares, Detection) {
  write_squares(here.path(), 3, 16);
  write("r2plus1d", "epochs = 2\nlearning_rate = 1e-5\nmicro_batch = 4");
  expect_cpu_results_of_listed_kinds(here);
}

// Each guess follows the head's last answer, so with any learning even two CPU ranks drift from one.
TEST_F(GpuCycles, Counting) {
  for (const int period : {8, 12}) film("train", 60, period);
  for (const int period : {7, 10}) film("val", 40, period);
  write("epochs = 1\nclips_per_epoch = 2\nlearning_rate = 0");
  std::string job = read_text(here / "job.toml");
  for (const auto& [key, smaller] : {std::pair("frames = 16", "frames = 4"),
                                     {"batch_size = 16", "batch_size = 4"},
                                     {"micro_batch = 8", "micro_batch = 2"}})
    boost::replace_first(job, key, smaller);
  here.write("job.toml", job);
  expect_cpu_results_of_listed_kinds(here, Metrics::chaotic);
}

constexpr const char* brief_localisation =
    "width = 16\nheads = 2\nlength = 32\nbatch_size = 4\nepochs = 2\nwindow_step = 0.5\nsound_step = 0.5\n";

TEST_F(GpuPerception, LocalisationInVideos) {
  PerceptionStandIn{.training = 4, .test = 0}.write(here / "data");
  write_perception_job(std::string("[evaluations.e]\ntask = 'action_localisation'\n") + brief_localisation);
  expect_cpu_results_of_listed_kinds(here);
}

// Features stand in for the sound, whose log-mel is computed on the CPU and needs ffmpeg to make.
TEST_F(GpuEvents, LocalisationInFeatures) {
  write_activitynet();
  write_perception_test(11);
  here.write("job.toml", std::string("[datasets.events]\nformat = 'perception_test'\nannotations = "
                                     "'truth.json'\nsound_features = 'tsp'\n"
                                     "[evaluations.e]\ntask = 'sound_localisation'\n") +
                             brief_localisation);
  expect_cpu_results_of_listed_kinds(here);
}

TEST_F(GpuPerception, Tracking) {
  PerceptionStandIn{.validation = 2, .training = 0, .test = 0, .frames = 20}.write(here / "data");
  write_perception_job(R"([evaluations.objects]
task = "object_tracking"
[evaluations.points]
task = "point_tracking"
[evaluations.grounded]
task = "grounded_question"
boxes = "data/grounded_boxes.csv"
[evaluations.cotracker]
task = "point_tracking"
tracker = "cotracker3"
tracker_weights = "random"
tracker_resolution = 64
tracker_iterations = 1
tracker_window = 4
tracking_fps = 3
)");
  expect_cpu_results_of_listed_kinds(here);
}

// The program lists the kinds that it knows when it is given one that it does not.
TEST_F(GpuStripes, EveryTaskAndMatcherHasAJob) {
  Kinds covered = kinds_without_a_device;
  for (const auto& [test, kinds] : kinds_by_test) covered.insert(kinds.begin(), kinds.end());
  Kinds known;
  for (const std::string keys : {"task = '?'", "task = 'few_shot'\nmatcher = '?'"}) {
    write_job("[evaluations.e]\n" + keys);
    const std::string log = reelmark("run job.toml").log;
    const std::string lead = "expected one of: ";
    ASSERT_TRUE(mentions(log, {lead}));
    Names names;
    boost::split(names, trimmed(log.substr(log.find(lead) + lead.size())),
                 [](char letter) { return letter == ','; });
    for (const std::string& name : names) known.insert(trimmed(name));
  }
  EXPECT_EQ(covered, known);
}

}  // namespace
}  // namespace reelmark::test
