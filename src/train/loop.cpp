#include "train/loop.hpp"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>
#include <spdlog/spdlog.h>

#include "core/activity.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "core/saved_work.hpp"
#include "dist/devices.hpp"
#include "dist/messages.hpp"
#include "nn/gpu_modes.hpp"
#include "reelmark/core/error.hpp"
#include "train/flat_state.hpp"

namespace reelmark::train {
namespace {

// As in PyTorch's GradScaler, the loss scale halves at an overflow and doubles after a run without one.
constexpr double first_loss_scale = 65536;
constexpr std::size_t steps_before_doubling = 2000;

// A large state is saved less often, so that saving takes a thirtieth of the time at most.
constexpr double work_per_save = 30;

// Loads the saved state, if there is one, on every rank.
TrainHistory resume(const fs::path& file, const FlatState& state, const TensorSum& sum, const Group& group) {
  TrainHistory history;
  if (const std::optional<TrainedWeights> saved = group.is_root() ? load_checked(file) : std::nullopt) {
    for (const auto& [name, tensor] : state.all()) tensor.copy_(saved->values.tensors.at(name));
    history = saved->history;
  }
  state.copy_from_root(sum, group);
  return broadcast(group, history);
}

// Applies the summed gradient, unless it has overflowed.
void optimiser_step(const TrainConfig& config, const FlatState& state, double scale, TrainHistory& history) {
  const std::size_t step = history.steps++;
  if (state.gradient_is_finite()) {
    state.update(config.lr(step), scale, history.steps - history.skipped_steps);
    if (config.scales_loss && (history.steps - history.last_overflow) % steps_before_doubling == 0)
      history.loss_scale = 2 * scale;
  } else if (scale > 1 && std::isfinite(state.loss().item<double>())) {
    ++history.skipped_steps;
    history.last_overflow = history.steps;
    history.loss_scale = scale / 2;
  } else {
    fail("training diverged at step {}; lower the learning rate{}", history.steps,
         config.scales_loss ? ", or use bf16" : "");
  }
}

// Returns the whole group's loss.
double take_step(const TrainConfig& config, const TrainHooks& hooks, const FlatState& state,
                 GradientSum& gradients, TrainHistory& history) {
  const Activity activity;
  const nn::CudnnBenchmarkScope fastest_convolutions;
  const Step step{.number = history.steps,
                  .loss_scale = history.loss_scale.value_or(config.scales_loss ? first_loss_scale : 1),
                  .before_last_backward = [&] { gradients.overlap(); }};
  gradients.around([&] { state.loss().fill_(hooks.backward(state.weights(), step)); });
  const auto loss = state.loss().item<double>();
  optimiser_step(config, state, step.loss_scale, history);
  state.clear_gradient();
  return loss;
}

bool any_asked_to_stop(const Group& group) {
  double asked = stop_requested() ? 1 : 0;
  group.sum(std::span(&asked, 1));
  return asked > 0;
}

void end_epoch(const TrainConfig& config, const TrainHooks& hooks, const FlatState& state,
               TrainHistory& history) {
  const std::size_t epoch = history.losses.size();
  std::string line = fmt::format("{}: epoch {} of {}, loss {:.4f}", config.name, epoch, config.epochs,
                                 history.losses.back());
  bool is_best = config.validate_every == 0 || (!config.best_folder.empty() && !history.best_for);
  if (!is_best && (epoch % config.validate_every == 0 || epoch == config.epochs)) {
    const c10::NoGradGuard no_gradients;
    const double score = hooks.validate(state.weights());
    is_best =
        std::ranges::all_of(history.validation, [&](const auto& other) { return score >= other.score; });
    history.validation.push_back({.epoch = epoch, .score = score});
    line += fmt::format(", validation {:.4f}", score);
  }
  spdlog::info(line);
  if (!is_best) return;
  history.epoch = epoch;
  if (config.optimiser.ema_decay == 0) state.keep();
}

// A run that resumes with another validation cannot compare its epochs, so it gives up on the best one.
void track_best_epoch(const TrainConfig& config, TrainHistory& history) {
  const std::string name = config.best_folder.filename();
  if (history.losses.empty()) history.best_for = name;
  if (history.best_for == name) return;
  history.best_for.reset();
  history.validation.clear();
}

void save_weights(const TrainConfig& config, const TrainHooks& hooks, const FlatState& state,
                  TrainHistory history, const Group& group) {
  const auto save_kept = [&](const fs::path& folder) {
    const c10::NoGradGuard no_gradients;
    if (hooks.finish) hooks.finish(state.kept());
    if (group.is_root())
      save_checked(trained_file(folder),
                   {.values = {.tensors = state.kept(), .texts = config.texts}, .history = history});
  };
  if (!config.best_folder.empty()) {
    if (std::exchange(history.best_for, std::nullopt)) save_kept(config.best_folder);
    state.keep();
    history.epoch = config.epochs;
  }
  save_kept(config.folder);
}

}  // namespace

void run_training(const TrainConfig& config, const TrainHooks& hooks, const TensorSum& sum,
                  const Cluster& cluster) {
  const Group& group = cluster.world;
  const fs::path state_file = config.folder / "state.safetensors";
  const FlatState state(hooks.initial, config.optimiser, devices_of(cluster.placement)[0]);
  state.keep();
  TrainHistory history = resume(state_file, state, sum, group);
  if (!config.best_folder.empty()) track_best_epoch(config, history);
  const std::size_t first = history.steps;
  const std::size_t steps = config.epochs * config.steps_per_epoch;
  spdlog::info("{}: {} on {}{}", config.name, counted(steps, "step"), counted(group.size(), "rank"),
               first > 0 ? fmt::format(", resuming after step {}", first) : "");

  Progress progress(config.name, "steps", steps, first);
  note_saved(config.name, first, steps, "steps");
  GradientSum gradients(state.buckets(config.bucket_bytes), sum);
  const auto save = [&] {
    save_checked(state_file, {.values = {.tensors = state.all()}, .history = history});
    note_saved(config.name, history.steps, steps, "steps");
    spdlog::debug("{}: saved step {} in {}", config.name, history.steps, state_file.string());
  };
  const auto close_epoch = [&] {
    history.is_validating = true;
    try {
      group.together([&] { end_epoch(config, hooks, state, history); });
    } catch (const Interrupted&) {
      if (group.is_root()) save();
      throw;
    }
    history.is_validating = false;
  };
  if (history.is_validating) close_epoch();
  Stopwatch since_save;
  double save_seconds = config.save_seconds;
  for (std::size_t step = first; step < steps; ++step) {
    if (step % config.steps_per_group == 0 && any_asked_to_stop(group)) {
      if (group.is_root() && step > first) save();
      throw Interrupted();
    }
    const double loss = take_step(config, hooks, state, gradients, history);
    if (step % config.steps_per_epoch == 0) history.losses.push_back(0);
    history.losses.back() += loss / static_cast<double>(config.steps_per_epoch);
    if ((step + 1) % config.steps_per_epoch == 0) close_epoch();
    if (!group.is_root()) continue;
    progress.update(step + 1, fmt::format("loss {:.3f}", loss));
    if (since_save.seconds() < save_seconds || (step + 1) % config.steps_per_group != 0) continue;
    const Stopwatch saving;
    save();
    if (save_seconds > 0) save_seconds = std::max(config.save_seconds, work_per_save * saving.seconds());
    since_save = {};
  }
  save_weights(config, hooks, state, history, group);
  note_saved(config.name, steps, steps, "steps");
  if (group.is_root()) fs::remove(state_file);
  group.barrier();
}

}  // namespace reelmark::train
