#include "tasks/attentive/probe_training.hpp"

#include "core/indices.hpp"
#include "core/read_ahead.hpp"
#include "dist/devices.hpp"
#include "dist/gpus.hpp"
#include "engine/tensor_pool.hpp"
#include "nn/gpu_modes.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {
namespace {

// What a pass may keep for its backward half, on a CPU and as a share of a GPU's free memory.
constexpr std::size_t cpu_pass_bytes = std::size_t{512} << 20;
constexpr std::size_t gpu_pass_percent = 40;
constexpr std::size_t read_ahead_bytes = std::size_t{1} << 30;

class GridTrainer {
 public:
  GridTrainer(const ProbeTraining& training, const Cluster& cluster)
      : job_(training),
        world_(cluster.world),
        device_(devices_of(cluster.placement)[0]),
        threads_(cluster.placement.threads),
        lanes_(job_.videos.size(), job_.recipe.batch_size_for(job_.videos.size()), job_.seed) {
    // Only the tokens themselves show their size at every layer and for every kind of network.
    const TokenFeed::Sample sample = job_.feed.read(job_.videos[0], 0);
    const at::Tensor example = job_.feed.tokens(sample, 0);
    std::size_t bytes = 1;
    for (const at::Tensor& part : sample) bytes += part.storage().nbytes();
    window_ = std::clamp(read_ahead_bytes / bytes, threads_ + 1, 4 * threads_);
    tokens_ = example.size(0);
    if (tokens_ == 1)
      fail<InputError>(
          "the network gives one vector for a video, so a probe has nothing to attend to; use task = "
          "\"linear\"");
    shape_ = job_.recipe.shape(example.size(1), job_.classes);
  }

  std::size_t steps_per_epoch() const { return lanes_.steps_per_epoch(); }

  // Gives the weights as they start, and each one's rates to the optimiser.
  nn::NamedTensors start(Optimiser& optimiser) {
    nn::NamedTensors all;
    for (const auto& [learning_rate, weight_decay] : job_.grid) {
      nn::NamedTensors own;
      probes_.push_back(draw_probe(own, probe_prefix(probes_.size()), shape_, job_.seed));
      for (const auto& [name, weight] : own)
        optimiser.factors[name] = {.lr = learning_rate, .decay = weight_decay};
      all.merge(own);
    }
    return all;
  }

  double backward(const nn::NamedTensors& weights, const Step& step) {
    if (pass_bytes_ == 0)  // By now the optimiser's state has taken its memory.
      pass_bytes_ =
          device_.is_cpu() ? cpu_pass_bytes : free_gpu_memory(device_.index()) / 100 * gpu_pass_percent;
    const std::size_t place = step.number % steps_per_epoch();
    if (place == 0 || !samples_) begin_epoch(step.number / steps_per_epoch(), place);
    const nn::Context context{
        .params = weights, .type = job_.type, .training = {.activation_bytes = pass_bytes_}};
    const double share = 1 / static_cast<double>(lanes_.batch_size(place));
    // Probes with blocks go one by one, so that only one's activations are kept at a time.
    const std::size_t together = shape_.depth == 1 ? probes_.size() : 1;
    const at::Tensor total = at::zeros({}, device_);
    while (next_ < places_.size() && places_[next_].step == place) {
      const auto [tokens, labels] = next_micro_batch();
      for (std::size_t first = 0; first < probes_.size(); first += together) {
        const at::Tensor logits = probe_logits(context, std::span(probes_).subspan(first, together), tokens);
        const at::Tensor loss =
            share * at::cross_entropy_loss(logits.flatten(0, 1), labels.repeat({logits.size(0)}), {},
                                           at::Reduction::Sum);
        (loss * step.loss_scale).backward();
        total.add_(loss.detach());
      }
    }
    return total.item<double>() / static_cast<double>(probes_.size());
  }

 private:
  // The read-out keeps the tokens, their norm and each head's weights. A block keeps about 18 tensors more.
  std::size_t bytes_for_each_video() const {
    const std::int64_t scores = 3 * shape_.heads * (shape_.depth == 1 ? std::ssize(probes_) : 1);
    return 4 * tokens_ * (shape_.width * (3 + 18 * (shape_.depth - 1)) + scores);
  }

  void begin_epoch(std::size_t epoch, std::size_t first_step) {
    samples_.reset();
    places_ = lanes_.share(epoch, world_.rank(), world_.size());
    next_ = std::ranges::lower_bound(places_, first_step, {}, &Lanes::Place::step) - places_.begin();
    const auto read = [this](std::size_t i) {
      return job_.feed.read(job_.videos[places_[i].item], places_[i].number);
    };
    samples_.emplace(read, next_, places_.size(), window_, threads_);
  }

  // The tokens in fp32 and the labels of as many of the step's videos as fit in a pass.
  std::pair<at::Tensor, at::Tensor> next_micro_batch() {
    const std::size_t step = places_[next_].step;
    const std::size_t fitting = pass_bytes_ / bytes_for_each_video();
    std::size_t count = 1;
    while (count < fitting && next_ + count < places_.size() && places_[next_ + count].step == step) ++count;
    at::Tensor tokens = at::empty({static_cast<std::int64_t>(count), tokens_, shape_.width}, device_);
    std::vector<std::int64_t> labels;
    for (; labels.size() < count; ++next_) {
      tokens[std::ssize(labels)].copy_(job_.feed.tokens(samples_->next(), places_[next_].number));
      labels.push_back(job_.labels[places_[next_].item]);
    }
    // Blocks are computed twice to save memory only if their input needs a gradient.
    tokens.requires_grad_(fitting == 0 && shape_.depth > 1);
    return {tokens, at::tensor(labels).to(device_, /*non_blocking=*/true)};
  }

  const ProbeTraining& job_;
  Group world_;
  c10::Device device_;
  std::size_t threads_;
  std::size_t window_ = 0;  // How many samples are read ahead.
  Lanes lanes_;
  std::int64_t tokens_ = 0;  // Of one video.
  ProbeShape shape_;
  std::vector<AttentiveProbe> probes_;
  std::size_t pass_bytes_ = 0;

  std::vector<Lanes::Place> places_;  // The rank's, in this epoch.
  std::size_t next_ = 0;
  std::optional<ReadAhead<TokenFeed::Sample>> samples_;  // Last, because its threads use the other members.
};

}  // namespace

Lanes::Lanes(std::size_t items, std::size_t batch_size, std::uint64_t seed)
    : dealt_(indices_below(items)), lanes_(batch_size), seed_(seed) {
  RandomStream(seed, "lanes").shuffle(std::span(dealt_));
}

std::size_t Lanes::batch_size(std::size_t step) const {
  return std::min(lanes_, dealt_.size() - step * lanes_);
}

std::vector<Lanes::Place> Lanes::share(std::size_t epoch, std::size_t rank, std::size_t ranks) const {
  std::vector<Place> places;
  for (std::size_t lane = rank; lane < lanes_; lane += ranks) {
    std::vector<std::size_t> items;
    for (std::size_t i = lane; i < dealt_.size(); i += lanes_) items.push_back(dealt_[i]);
    RandomStream(seed_, "lane", epoch * lanes_ + lane).shuffle(std::span(items));
    for (std::size_t step = 0; step < items.size(); ++step)
      places.push_back(
          {.item = items[step], .step = step, .number = epoch * dealt_.size() + step * lanes_ + lane});
  }
  std::ranges::sort(places, {}, &Place::number);
  return places;
}

std::string probe_prefix(std::size_t index) { return fmt::format("classifiers.{}.", index); }

void train_probes(const ProbeTraining& training, TrainConfig config, const TensorSum& sum,
                  const Cluster& cluster) {
  const nn::Tf32Scope tensor_cores(devices_of(cluster.placement)[0], training.allows_tf32);
  const TensorPool pool;
  GridTrainer trainer(training, cluster);
  config.epochs = training.recipe.epochs_for(training.videos.size());
  config.steps_per_epoch = trainer.steps_per_epoch();
  config.optimiser = {.weight_decay = 1};
  config.lr = [&](std::size_t step) {
    return training.recipe.lr_factor(step, config.epochs * config.steps_per_epoch);
  };
  config.scales_loss = training.type == at::kHalf;
  const TrainHooks hooks{.initial = trainer.start(config.optimiser),
                         .backward = std::bind_front(&GridTrainer::backward, &trainer)};
  run_training(config, hooks, sum, cluster);
}

}  // namespace reelmark::tasks
