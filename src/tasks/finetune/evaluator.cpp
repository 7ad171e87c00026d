#include "tasks/finetune/evaluator.hpp"

#include "tasks/bad_video.hpp"
#include "metrics/ranking.hpp"
#include "models/model.hpp"
#include "nn/ops/matrices.hpp"
#include "engine/stage.hpp"
#include "engine/view_features.hpp"
#include "store/feature_cache.hpp"
#include "core/error.hpp"

namespace reelmark {

Evaluator::Logits Evaluator::load(const NamedTensors& weights, const View& view) const {
  Checkpoint checkpoint{.path = "the finetuned " + data_.network->name, .texts = network_.texts};

  for (const auto& [name, weight] : weights) checkpoint.tensors[name] = weight.detach().cpu();
  Network tuned = *data_.network;
  tuned.model = std::make_shared<Model>(checkpoint, Setting{}, 0);
  return [this, view, features = std::make_shared<ViewFeatures>(tuned, view, cluster_.placement),
          head = checkpoint.tensors.at(network_.head_name + ".weight"),
          bias = checkpoint.tensors.at(network_.head_name + ".bias")](std::size_t video, std::size_t worker) {
    const DecodedVideo decoded = decode_views(data_.source(video), {&view, 1});
    std::vector<at::Tensor> ways = {(*features)(decoded.views[0], false, worker)};
    if (objective_.of_direction()) ways.push_back((*features)(decoded.views[0], true, worker));
    at::Tensor logits = at::linear(at::stack(ways), head, bias);
    if (!logits.isfinite().all().item<bool>()) {
      fail("the finetuned {} gives NaN or infinity for {}{}", data_.network->name,
           data_.dataset->videos[video].id,
           data_.network->precision == "fp16"
               ? "; it may overflow fp16, so give the model precision = \"bf16\""
               : "");
    }
    return logits;
  };
}

Scores Evaluator::test(const NamedTensors& weights, const std::string& key, const Videos& videos) const {
  View view = data_.view;
  view.order = data_.order.value_or(view.order);
  Json recipe = {{"finetuned", key}, {"network", data_.recipe}};
  recipe["network"]["view"] = view.to_json();
  const CachedStage stage{.name = "testing",
                          .recipe = recipe,
                          .folder = recipe_folder(data_.cache, recipe, "scores"),
                          .array = "scores",
                          .shard_seconds = data_.save_seconds,
                          .workers = static_cast<std::size_t>(cluster_.placement.threads)};
  std::vector<Digest> keys;
  for (const std::size_t video : videos) keys.push_back(data_.identity(video));
  const StageReport report = run_stage(stage, keys, cluster_.world, [&]() -> VideoWork {
    return [&, logits = load(weights, view)](std::size_t i, std::size_t worker) {
      std::vector<at::Tensor> ways = logits(videos[i], worker).unbind();
      for (at::Tensor& way : ways) way = objective_.combine(way);
      return VideoArrays{.arrays = {{stage.array, as_matrix(at::stack(ways))}}};
    };
  });
  require_no_bad_video(data_, report, videos);
  if (!cluster_.world.is_root()) return {};

  Matrix scores;
  FeatureIndex(stage.folder, stage.array, FeatureIndex::Mode::read)
      .read(keys, [&](std::size_t i, const Matrix& ways) {
        if (scores.rows == 0) scores = Matrix(videos.size() * ways.rows, ways.columns);
        std::ranges::copy(ways.values, scores.row(i * ways.rows).begin());
      });
  return objective_.judge(videos, scores);
}

double Evaluator::quick_test(const NamedTensors& weights, const Videos& videos) const {
  View view = data_.view;
  view.clips = std::min(view.clips, 3);
  view.crops = 1;
  const Logits logits_of = load(weights, view);
  // For each video: its scores, or how many of its clips are right.
  Matrix found(videos.size(), objective_.multi_label() ? objective_.classes().size() : 1);
  const SharedWork work{.activity = "choosing an epoch",
                        .unit = "videos",
                        .items = videos.size(),
                        .workers = static_cast<std::size_t>(cluster_.placement.threads)};
  const OneThreadEach one_each;
  share_out(work, cluster_.world, [&](std::size_t i, std::size_t worker) {
    const at::Tensor logits = reading_video(data_, videos[i], [&] { return logits_of(videos[i], worker); });
    const at::Tensor truth = objective_.of_direction() ? at::arange(2).unsqueeze(1)
                                                       : at::tensor(data_.dataset->videos[videos[i]].label);
    as_tensor(found, at::kCPU)[static_cast<std::int64_t>(i)].copy_(
        objective_.multi_label() ? objective_.combine(logits[0])
                                 : (logits.argmax(2) == truth).to(at::kFloat).mean());
  });
  cluster_.world.sum(std::span(found.values));
  return objective_.multi_label() ? objective_.judge(videos, found).metrics[0].value
                                  : as_tensor(found, at::kCPU).mean(at::kDouble).item<double>();
}

}  // namespace reelmark
