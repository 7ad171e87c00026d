// Each test compares a device with the CPU. The Ranks.* twins run the same bodies without a GPU.
#include "gpu/gpu.hpp"
#include "core/indices.hpp"
#include "core/random.hpp"
#include "engine/engine.hpp"
#include "helpers/ranks.hpp"
#include "models/reference.hpp"
#include "store/feature_cache.hpp"
#include "train/linear_heads.hpp"

namespace reelmark::test {
namespace {

// The whole pipeline, on overlapping segments, in batches that span them and end with a short one.
at::Tensor extracted(const Model& model, const View& view, const std::string& precision,
                     const Placement& placement) {
  const Scratch here;
  const JobModel job_model{.network = {.name = "model",
                                       .model = std::make_shared<Model>(model),
                                       .precision = precision,
                                       .batch_size = placement.gpus.size() + 3},
                           .identity = Json::object()};
  JobDataset dataset;
  for (int i = 0; i < 5; ++i) {
    dataset.dataset.videos.push_back({.path = fixture("frames"), .segment = {.start = i / 30.0}});
    dataset.identities.push_back({.key = digest_of(std::to_string(i))});
  }
  Workspace workspace{.cache = here.path()};
  Graph graph({.workspace = &workspace,
               .dataset = &dataset,
               .model = &job_model,
               .videos = dataset.share({.test = indices_below(5)}),
               .options = Options(here.toml("task = 'features'"))});
  graph.need_videos(view);
  const Arrays features = graph.infer(
      {.name = "features"},
      {.module = pooled_module(job_model.network),
       .view = view,
       .reduce = [](std::size_t, const Outputs& outputs) { return std::vector{outputs.stacked()}; }});

  configure_torch(placement);
  TimeReport times;
  compute_inputs({&graph}, {.placement = placement}, times);
  std::vector<at::Tensor> rows;
  for (const Matrix& values : features.read(graph.listed().test)) rows.push_back(at::tensor(values.values));
  return at::stack(rows);
}

void expect_cpu_features(const Model& model, const View& view, const Placement& placement) {
  const at::Tensor expected = extracted(model, view, "fp32", {.threads = 4});
  const double fp32_bound = placement.gpus.empty() ? 1e-5 : 1e-4;
  for (const auto& [precision, bound] : {std::pair{"fp32", fp32_bound}, {"fp16", 0.02}, {"bf16", 0.1}}) {
    const double error = relative_error(extracted(model, view, precision, placement), expected);
    EXPECT_LT(error, bound) << model.summary() << " in " << precision;
    if (!placement.gpus.empty()) fmt::println("{} in {}: {:.2g}", model.summary(), precision, error);
  }
}

const View small_view = {.frames = 4, .clips = 2, .crops = 3, .short_side = 28, .crop = {24, 24}};

TEST(Ranks, FeaturesAreTheSameOnOneThread) { expect_cpu_features(reference_model("dinov2"), small_view, {}); }

TEST(Ranks, AShortVideosClipsAllGetTheirFeatures) {
  View view = small_view;
  view.apply(parse_toml("frames = 16\nstride = 1\nclips = 1", "test", {}));
  const at::Tensor once = extracted(reference_model("dinov2"), view, "fp32", {});
  view.clips = 3;
  EXPECT_LT(relative_error(extracted(reference_model("dinov2"), view, "fp32", {}), once.repeat({1, 3})),
            1e-5);
}

TEST_F(Gpu, FeaturesOfTheFixturesMatchTheCpu) {
  for (const std::string& name : reference_models)
    expect_cpu_features(reference_model(name), small_view, {.gpus = {0}, .threads = 2});
}

TEST_F(Gpu, FeaturesOfFullSizeNetworksMatchTheCpu) {
  if (gpus_are_simulated()) GTEST_SKIP() << "needs a real GPU, whose kernels differ by size";
  for (const char* name : {"r2plus1d_18", "videomae_base", "dinov2_small"}) {
    const Model model(std::nullopt, parse_toml(fmt::format("architecture = '{}'", name), "test", {}), 0);
    View view = model.default_view();
    view.clips = view.crops = 1;
    expect_cpu_features(model, view, {.gpus = {0}, .threads = 2});
  }
}

// Four overlapping clusters. `stride` ranks share them, this one from `first`.
Examples clusters(std::size_t total, std::uint64_t seed, std::size_t first, std::size_t stride) {
  Examples examples{.features = Matrix((total - first + stride - 1) / stride, 12), .total = total};
  for (std::size_t position = first; position < total; position += stride) {
    RandomStream random(seed, "clusters", position);
    const std::span<float> row = examples.features.row(examples.labels.size());
    for (float& value : row) value = static_cast<float>(random.uniform());
    row[position % 4] += 0.5F;
    examples.labels.push_back(static_cast<int>(position % 4));
    examples.positions.push_back(position);
  }
  return examples;
}

std::vector<std::vector<Prediction>> trained(const Cluster& cluster, const TensorSum& sum) {
  HeadTrainer trainer(clusters(500, 0, cluster.world.rank(), cluster.world.size()), 4, sum, cluster);
  const HeadGrid grid{{true, false}, {1}, {1e-4, 0.1}};
  std::vector<std::vector<Prediction>> verdicts;
  for (const LinearHead& head : trainer.fit(grid.points(), {.steps = 100, .batch_size = 100}))
    verdicts.push_back(predict_with(head, clusters(2000, 1, 0, 1), cluster.placement));
  return verdicts;
}

void expect_same_heads(const std::vector<std::vector<Prediction>>& a,
                       const std::vector<std::vector<Prediction>>& b) {
  ASSERT_EQ(a.size(), 4);
  for (std::size_t head = 0; head < a.size(); ++head) {
    int differences = 0;
    for (std::size_t row = 0; row < a[head].size(); ++row)
      differences += a[head][row].predicted != b[head][row].predicted ? 1 : 0;
    EXPECT_LE(differences, 2) << "of 2000, which is 0.1 point";
    EXPECT_GT(std::ranges::count(a[head], 0, &Prediction::place), 1200);  // Chance is 500.
  }
}

TEST(Ranks, HeadsEqualThoseOfOneRank) {
  expect_same_heads(trained({.world = world()}, *mpi_sum(world())), trained({}, *mpi_sum({})));
}

// With fewer examples than features the heads train in the examples' span. The objective is that of the
// manual.
TEST(Ranks, WideHeadsReachTheOptimumOfAllTheFeatures) {
  const at::Tensor features = at::randn({11, 40}, nn::generator_for(0, "wide")) * at::arange(1, 41) + 5;
  features[10].copy_(features[1]);
  const at::Tensor labels = at::arange(11) % 3;
  Examples own{.features = Matrix(0, 40), .total = 11};
  for (int row = world().rank(); row < 11; row += world().size(), ++own.features.rows) {
    std::ranges::copy(std::span(features[row].data_ptr<float>(), 40),
                      std::back_inserter(own.features.values));
    own.labels.push_back(row % 3);
    own.positions.push_back(row);
  }
  const std::unique_ptr<TensorSum> sum = mpi_sum(world());
  HeadTrainer trainer(own, 3, *sum, {.world = world()});
  const HeadGrid grid{{true, false}, {1}, {0.5}};
  for (const LinearHead& head : trainer.fit(grid.points(), {.steps = 200, .batch_size = 11})) {
    const at::Tensor weights = at::tensor(head.weights.values).view({40, 3}).requires_grad_();
    const at::Tensor bias = at::tensor(head.bias.values).requires_grad_();
    const at::Tensor variances = features.var(0, /*unbiased=*/false).unsqueeze(1);
    const at::Tensor penalty =
        (weights.square() * (head.settings.standardise ? variances : variances.mean())).sum();
    const at::Tensor logits = (features - features.mean(0)).mm(weights) + bias;
    (at::cross_entropy_loss(logits, labels) + 0.5 * penalty / 2).backward();
    EXPECT_LT(weights.grad().abs().max().item<double>(), 1e-3);
    EXPECT_LT(bias.grad().abs().max().item<double>(), 1e-4);
  }
}

TEST_F(Gpu, NcclHeadsMatchMpiHeads) {
  const Cluster cluster = on_all_ranks();
  configure_torch(cluster.placement);
  const std::unique_ptr<TensorSum> nccl = best_sum(world(), cluster.placement);
  ASSERT_EQ(nccl->name(), "NCCL");
  const auto by_nccl = trained(cluster, *nccl);
  expect_same_heads(by_nccl, trained(cluster, *mpi_sum(world())));
  expect_same_heads(by_nccl, trained({}, *mpi_sum({})));
}

}  // namespace
}  // namespace reelmark::test
