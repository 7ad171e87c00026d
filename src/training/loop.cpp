#include "reelmark/training/loop.hpp"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>
#include <spdlog/spdlog.h>

#include "reelmark/cluster/devices.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/progress.hpp"
#include "saved.hpp"

namespace reelmark {
namespace {

namespace fs = std::filesystem;

// Every tensor has its place in each row of one matrix, so a step needs one all-reduce and one update.
class FlatState {
 public:
  FlatState(const NamedTensors& initial, const Optimiser& optimiser, c10::Device device)
      : optimiser_(optimiser) {
    constexpr std::int64_t alignment = 64;
    std::int64_t size = 0;
    for (const bool decayed : {true, false}) {
      for (const auto& [name, tensor] : initial) {
        if ((std::ranges::count(optimiser.undecayed, name) == 0) != decayed) continue;
        places_[name] = {.offset = size, .shape = tensor.sizes().vec()};
        size += (tensor.numel() + alignment - 1) / alignment * alignment;
      }
      if (decayed) decayed_ = size;
    }
    rows_ = at::zeros({std::ssize(row_names), size}, device);
    gradient_ = at::zeros({size + 1}, device);  // The loss travels at its end.
    weights_ = named(rows_[current]);
    for (const auto& [name, tensor] : weights_) tensor.copy_(initial.at(name));
    for (const auto& [name, gradient] : named(gradient_))
      weights_[name].requires_grad_().mutable_grad() = gradient;
  }

  const NamedTensors& weights() const { return weights_; }
  NamedTensors kept() const { return named(rows_[best]); }
  void keep() const { rows_[best].copy_(rows_[current]); }

  NamedTensors all() const {
    NamedTensors tensors;
    for (std::int64_t row = 0; row < rows_.size(0); ++row) {
      for (const auto& [name, tensor] : named(rows_[row])) tensors[row_names.at(row) + name] = tensor;
    }
    return tensors;
  }

  void copy_from_root(const TensorSum& sum, const Group& group) const {
    if (!group.is_root()) rows_.zero_();
    sum(rows_);
  }

  // Returns the whole group's loss.
  double update(const TensorSum& sum, double own_loss, double rate, std::size_t step) const {
    gradient_[-1].fill_(own_loss);
    sum(gradient_);
    if (!std::isfinite(gradient_.sum().item<double>()))
      fail("training diverged at step {}; lower the learning rate", step + 1);
    if (optimiser_.kind == Optimiser::Kind::sgd) {
      rows_[current].sub_(gradient_.slice(0, 0, -1), rate);
    } else {
      adamw(0, decayed_, rate, optimiser_.weight_decay, step);
      adamw(decayed_, rows_.size(1), rate, 0, step);
    }
    const auto loss = gradient_[-1].item<double>();
    gradient_.zero_();
    return loss;
  }

 private:
  enum Row : std::uint8_t { current, first_moment, second_moment, best };
  static constexpr std::array row_names = {"current.", "first_moment.", "second_moment.", "best."};

  struct Place {
    std::int64_t offset;
    std::vector<std::int64_t> shape;
  };

  NamedTensors named(const at::Tensor& row) const {
    NamedTensors tensors;
    for (const auto& [name, place] : places_)
      tensors[name] =
          row.narrow(0, place.offset, c10::multiply_integers(place.shape)).view(place.shape).detach();
    return tensors;
  }

  void adamw(std::int64_t begin, std::int64_t end, double rate, double decay, std::size_t step) const {
    if (begin == end) return;
    const at::Tensor part = rows_.slice(1, begin, end);
    at::_fused_adamw_({part[current]}, {gradient_.slice(0, begin, end)}, {part[first_moment]},
                      {part[second_moment]}, {},
                      {at::full({}, static_cast<double>(step + 1), rows_.options())}, rate, 0.9, 0.999, decay,
                      1e-8, false, false);
  }

  Optimiser optimiser_;
  std::map<std::string, Place> places_;
  std::int64_t decayed_ = 0;
  at::Tensor rows_;
  at::Tensor gradient_;
  NamedTensors weights_;
};

// Returns the history, on every rank.
Json resume(const fs::path& file, const FlatState& state, const TensorSum& sum, const Group& group) {
  Json history = {{"steps", 0}, {"epoch", 0}, {"losses", Json::array()}, {"validation", Json::array()}};
  if (const std::optional<Trained> saved = group.is_root() ? load_checked(file) : std::nullopt) {
    for (const auto& [name, tensor] : state.all()) tensor.copy_(saved->values.tensors.at(name));
    history = saved->history;
  }
  state.copy_from_root(sum, group);
  return Json::parse(group.broadcast(to_text(history)));
}

void end_epoch(const Course& course, const Learner& learner, const FlatState& state, Json& history) {
  const std::size_t epoch = history["losses"].size();
  std::string news = fmt::format("{}: epoch {} of {}, loss {:.4f}", course.name, epoch, course.epochs,
                                 history["losses"].back().get<double>());
  bool is_best = course.validate_every == 0;
  if (!is_best && (epoch % course.validate_every == 0 || epoch == course.epochs)) {
    const c10::NoGradGuard no_gradients;
    const double score = learner.validate(state.weights());
    is_best = std::ranges::all_of(history["validation"],
                                  [&](const Json& other) { return score >= other["score"].get<double>(); });
    history["validation"].push_back({{"epoch", epoch}, {"score", score}});
    news += fmt::format(", validation {:.4f}", score);
  }
  spdlog::info(news);
  if (!is_best) return;
  history["epoch"] = epoch;
  state.keep();
}

}  // namespace

fs::path trained_file(const fs::path& folder) { return folder / "weights.safetensors"; }

std::optional<Trained> read_trained(const fs::path& folder) { return load_checked(trained_file(folder)); }

void train(const Course& course, const Learner& learner, const TensorSum& sum, const Cluster& cluster) {
  const Group& group = cluster.world;
  const fs::path state_file = course.folder / "state.safetensors";
  const FlatState state(learner.initial, course.optimiser, devices_of(cluster.placement)[0]);
  state.keep();
  Json history = resume(state_file, state, sum, group);
  const std::size_t first = history["steps"];
  const std::size_t steps = course.epochs * course.steps_per_epoch;
  spdlog::info("{}: {} on {}{}", course.name, counted(steps, "step"), counted(group.size(), "rank"),
               first > 0 ? fmt::format(", resuming after step {}", first) : "");

  std::optional<Progress> progress;
  if (group.is_root()) progress.emplace(course.name, "steps", steps - first);
  Stopwatch since_save;
  for (std::size_t step = first; step < steps; ++step) {
    const std::size_t epoch = step / course.steps_per_epoch;
    const double loss = state.update(sum, learner.backward(state.weights(), step), course.rate(epoch), step);
    if (step % course.steps_per_epoch == 0) history["losses"].push_back(0.0);
    Json& mean_loss = history["losses"].back();
    mean_loss = mean_loss.get<double>() + loss / static_cast<double>(course.steps_per_epoch);
    history["steps"] = step + 1;
    if ((step + 1) % course.steps_per_epoch == 0) end_epoch(course, learner, state, history);
    if (!group.is_root()) continue;
    progress->update(step + 1 - first, fmt::format("loss {:.3f}", loss));
    if (since_save.seconds() < course.save_seconds) continue;
    save_checked(state_file, {.values = {.tensors = state.all()}, .history = history});
    since_save = {};
  }
  if (group.is_root()) {
    save_checked(trained_file(course.folder),
                 {.values = {.tensors = state.kept(), .texts = course.texts}, .history = history});
    fs::remove(state_file);
  }
  group.barrier();
}

}  // namespace reelmark
