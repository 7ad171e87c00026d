#include "tasks/finetune/presets.hpp"

namespace reelmark {
namespace {

const Preset& named(const std::string& name) { return *std::ranges::find(presets(), name, &Preset::name); }

Setting parsed(const std::string& text, const Preset& preset) {
  return parse_toml(text, "the recipe " + preset.name, {}, false);
}

std::string transformer_preset(const Occasion& occasion, bool large) {
  if (occasion.linear) {
    if (occasion.multi_label) return "sigma_linear_charades";
    return occasion.benchmark == "ssv2" ? "sigma_linear_ssv2" : "sigma_linear";
  }
  if (occasion.multi_label) return "videomae_charades";
  if (occasion.benchmark == "ssv2") return "videomae_ssv2";
  return large ? "videomae_k400" : "videomae_ucf";
}

std::string convolutional_preset(const Occasion& occasion, bool large) {
  const std::string& benchmark = occasion.benchmark;
  if (occasion.multi_label) return occasion.linear ? "severe_linear_charades" : "severe_charades";
  if (occasion.linear) return large ? "severe_linear_k400" : "severe_linear";
  if (benchmark == "ntu60") return "severe_ntu";
  if (benchmark == "vault" || benchmark == "floor") return "severe_gym_subset";
  if (benchmark == "fx_s1" || benchmark == "ub_s1")
    return occasion.from_scratch ? "severe_gym_set_scratch" : "severe_gym_subset";
  return std::string(large ? "severe_ssv2" : "severe") + (occasion.from_scratch ? "_scratch" : "");
}

}  // namespace

const std::vector<Preset>& presets() {
  static const std::string charades_at_224 =
      "stride = 16\nstride_fps = 24\nstarts = 'any_frame'\nclips = 10\ncrops = 3";
  static const std::string unmixed = "smoothing = 0\naugment = { mixup = 0, cutmix = 0 }";
  static const std::vector<Preset> all = {
      {.name = "severe",
       .source = "SEVERE",
       .benchmarks = {"ucf101", "hmdb51", "gym99", "gym288", "diving48"},
       .keys = "optimiser = 'adam'\nlearning_rate = 1e-4\nbatch_size = 32\nmicro_batch = 4\nclips_per_epoch "
               "= 10\n"
               "epochs = 16\nmilestones = [6, 10, 14]\nstep_decay = 0.3",
       .augmentation = Augmentation::severe,
       .scores_best_epoch = true},
      {.name = "severe_scratch",
       .base = "severe",
       .source = "SEVERE",
       .benchmarks = {"ucf101", "hmdb51", "gym99", "gym288"},
       .keys = "epochs = 20\nmilestones = [10, 15, 18]\nweight_decay = 1e-4"},
      {.name = "severe_gym_subset",
       .base = "severe",
       .source = "SEVERE",
       .benchmarks = {"vault", "floor", "fx_s1", "ub_s1"},
       .keys = "epochs = 18\nmilestones = [7, 12, 16]"},
      {.name = "severe_gym_set_scratch",
       .base = "severe_gym_subset",
       .source = "SEVERE",
       .benchmarks = {"fx_s1", "ub_s1"},
       .keys = "weight_decay = 1e-5"},
      {.name = "severe_ssv2",
       .base = "severe",
       .source = "SEVERE",
       .benchmarks = {"ssv2"},
       .keys = "clips_per_epoch = 2\nepochs = 22\nmilestones = [12, 17, 20]"},
      {.name = "severe_ssv2_scratch",
       .base = "severe_ssv2",
       .source = "SEVERE",
       .benchmarks = {"ssv2"},
       .keys = "epochs = 25\nmilestones = [12, 19, 22]\nweight_decay = 1e-4"},
      {.name = "severe_ntu",
       .base = "severe",
       .source = "SEVERE",
       .benchmarks = {"ntu60"},
       .keys = "batch_size = 64\nmicro_batch = 8\nepochs = 18\nmilestones = [9, 14, 16]",
       .view = "frames = 16"},
      {.name = "severe_linear",
       .base = "severe",
       .source = "SEVERE",
       .benchmarks = {"ucf101"},
       .keys = "trained = 'head'\nhead_std = 0.01\nlearning_rate = 0.01\nbatch_size = 128\nmicro_batch = 16\n"
               "epochs = 10\nmilestones = [4, 8, 10]",
       .view = "frames = 16"},
      {.name = "severe_linear_k400",
       .base = "severe_linear",
       .source = "SEVERE",
       .benchmarks = {"kinetics400"},
       .keys =
           "batch_size = 64\nmicro_batch = 8\nclips_per_epoch = 1\nepochs = 40\nmilestones = [10, 20, 30]"},
      {.name = "severe_charades",
       .source = "SEVERE",
       .benchmarks = {"charades"},
       .keys =
           "optimiser = 'sgd'\nmomentum = 0.9\nlearning_rate = 0.0375\nweight_decay = 1e-4\n"
           "undecayed = 'batch_norm'\nbatch_size = 16\nmicro_batch = 16\nepochs = 57\nmilestones = [41, 49]\n"
           "step_decay = 0.1\nwarmup_epochs = 4\nwarmup_rate = 1e-4\ndropout = 0.5\nhead_std = 0.01\n"
           "precise_norm_batches = 200",
       .view = "preset = 'charades'",
       .augmentation = Augmentation::charades},
      {.name = "severe_linear_charades", .base = "severe_charades", .keys = "trained = 'head'"},

      {.name = "videomae_k400",
       .source = "VideoMAE",
       .benchmarks = {"kinetics400"},
       .keys =
           "optimiser = 'adamw'\nlearning_rate = 1e-3\nrate_batch = 256\nweight_decay = 0.05\n"
           "undecayed = 'vectors'\nlayer_decay = 0.75\nbatch_size = 512\nmicro_batch = 8\nepochs = 100\n"
           "schedule = 'cosine'\nwarmup_epochs = 5\nwarmup_rate = 1e-6\nfinal_rate = 1e-6\ndrop_path = 0.1\n"
           "smoothing = 0.1\nhead_std = 2e-5",
       .augmentation = Augmentation::videomae},
      {.name = "videomae_ucf",
       .base = "videomae_k400",
       .source = "VideoMAE",
       .benchmarks = {"ucf101"},
       .keys = "learning_rate = 5e-4\nbatch_size = 128\nrepeats = 2\nlayer_decay = 0.7\ndrop_path = 0.2\n"
               "dropout = 0.5\nwarmup_rate = 1e-8\nfinal_rate = 1e-5"},
      {.name = "videomae_ssv2",
       .base = "videomae_k400",
       .source = "VideoMAE",
       .benchmarks = {"ssv2"},
       .keys = "learning_rate = 5e-4\nepochs = 50\nwarmup_epochs = 5\naugment.flip = false",
       .view = "spread = 'segments'\nclips = 2"},
      {.name = "videomae_charades", .base = "videomae_ucf", .keys = unmixed, .view = charades_at_224},
      {.name = "sigma_linear",
       .base = "videomae_k400",
       .keys = "trained = 'head_and_norm'\nbatch_size = 384\nrepeats = 2\nepochs = 30\nwarmup_epochs = 5"},
      {.name = "sigma_linear_ssv2",
       .base = "sigma_linear",
       .source = "SIGMA",
       .benchmarks = {"ssv2"},
       .keys = "augment.flip = false",
       .view = "spread = 'segments'\nclips = 2"},
      {.name = "sigma_linear_charades", .base = "sigma_linear", .keys = unmixed, .view = charades_at_224}};
  return all;
}

bool Preset::source_scores_best_epoch() const {
  return scores_best_epoch || (!base.empty() && named(base).source_scores_best_epoch());
}

Recipe Preset::recipe() const {
  Recipe recipe = base.empty() ? Recipe{.augment = augmentation()} : named(base).recipe();
  recipe.apply(parsed(keys, *this));
  return recipe;
}

View Preset::view_from(View usual) const {
  if (!base.empty()) usual = named(base).view_from(usual);
  usual.apply(parsed(view, *this));
  return usual;
}

const Preset& default_preset(const Occasion& occasion) {
  const std::string& benchmark = occasion.benchmark;
  const bool large = benchmark == "ssv2" || benchmark == "kinetics400" || benchmark.starts_with("epic100");
  return named(occasion.transformer ? transformer_preset(occasion, large)
                                    : convolutional_preset(occasion, large));
}

}  // namespace reelmark
