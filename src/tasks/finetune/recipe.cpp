#include <fmt/format.h>

#include <numbers>

#include "tasks/finetune/finetuning.hpp"

namespace reelmark {
namespace {

struct Choice {
  std::string name;
  std::string Recipe::* field;
  Names allowed;
};

struct Count {
  std::string name;
  std::size_t Recipe::* field;
  std::int64_t least;
};

struct Number {
  std::string name;
  double Recipe::* field;
  double most;
};

constexpr std::int64_t max_count = 100'000;

const std::vector<Choice> choices = {{"optimiser", &Recipe::optimiser, {"adam", "adamw", "sgd"}},
                                     {"schedule", &Recipe::schedule, {"steps", "cosine"}},
                                     {"undecayed", &Recipe::undecayed, {"none", "batch_norm", "vectors"}},
                                     {"trained", &Recipe::trained, {"all", "head", "head_and_norm"}},
                                     {"batch_norm", &Recipe::batch_norm, {"batch", "frozen"}}};

const std::vector<Count> counts = {{"epochs", &Recipe::epochs, 1},
                                   {"batch_size", &Recipe::batch_size, 1},
                                   {"micro_batch", &Recipe::micro_batch, 1},
                                   {"clips_per_epoch", &Recipe::clips_per_epoch, 1},
                                   {"repeats", &Recipe::repeats, 1},
                                   {"rate_batch", &Recipe::rate_batch, 0},
                                   {"precise_norm_batches", &Recipe::precise_norm_batches, 0}};

const std::vector<Number> numbers = {
    {"learning_rate", &Recipe::learning_rate, 100}, {"warmup_epochs", &Recipe::warmup_epochs, max_count},
    {"warmup_rate", &Recipe::warmup_rate, 100},     {"final_rate", &Recipe::final_rate, 100},
    {"step_decay", &Recipe::step_decay, 1},         {"momentum", &Recipe::momentum, 0.999},
    {"weight_decay", &Recipe::weight_decay, 100},   {"layer_decay", &Recipe::layer_decay, 1},
    {"drop_path", &Recipe::drop_path, 0.99},        {"dropout", &Recipe::dropout, 0.99},
    {"smoothing", &Recipe::smoothing, 1},           {"head_std", &Recipe::head_std, 100}};

}  // namespace

const Names& Recipe::keys() {
  static const Names keys = [] {
    Names all = {"milestones", "augment"};
    for (const Names& more : {names_of(choices), names_of(counts), names_of(numbers)})
      all.insert(all.end(), more.begin(), more.end());
    return all;
  }();
  return keys;
}

void Recipe::apply(const Setting& settings) {
  const auto epochs_before = static_cast<double>(epochs);
  for (const auto& [key, field, allowed] : choices)
    this->*field = settings.choice_or(key, this->*field, allowed);
  for (const auto& [key, field, least] : counts)
    this->*field = settings.integer_or(key, static_cast<std::int64_t>(this->*field), least, max_count);

  const double stretch = static_cast<double>(epochs) / epochs_before;
  warmup_epochs *= stretch;
  for (double& milestone : milestones) milestone *= stretch;
  for (const auto& [key, field, most] : numbers)
    this->*field = settings.number_or(key, this->*field, 0, most);
  if (const Setting* given = settings.find("milestones")) {
    milestones.clear();
    for (const Setting& each : given->kind == Setting::Kind::list ? given->children : given->items())
      milestones.push_back(each.number(0, max_count));
  }
  if (const Setting* table = settings.find("augment")) augment.apply(*table);
}

Json Recipe::to_json() const {
  Json json;
  for (const Choice& each : choices) json[each.name] = this->*each.field;
  for (const Count& each : counts) json[each.name] = this->*each.field;
  for (const Number& each : numbers) json[each.name] = this->*each.field;
  json.update({{"milestones", milestones}, {"augment", augment.to_json()}});
  return json;
}

double Recipe::rate(std::size_t step, std::size_t steps_per_epoch) const {
  const double scale = rate_batch > 0 ? static_cast<double>(batch_size) / static_cast<double>(rate_batch) : 1;
  const auto done = static_cast<double>(step);
  const auto epoch = static_cast<double>(steps_per_epoch);
  const double warmup = warmup_epochs * epoch;
  if (schedule == "cosine") {
    // VideoMAE's warm-up reaches the full rate at its own last step, and SlowFast's at the next.
    if (done < warmup)
      return scale * std::lerp(warmup_rate, learning_rate, std::min(1.0, done / std::max(1.0, warmup - 1)));
    const double angle = std::numbers::pi * (done - warmup) / (static_cast<double>(epochs) * epoch - warmup);
    return scale * std::lerp(final_rate, learning_rate, (1 + std::cos(angle)) / 2);
  }
  const auto passed = std::ranges::count_if(
      milestones, [&](double milestone) { return std::max(done, warmup) >= milestone * epoch; });
  const double full = learning_rate * std::pow(step_decay, passed);
  return scale * (done < warmup ? std::lerp(warmup_rate, full, done / warmup) : full);
}

std::vector<std::size_t> Recipe::own_passes(const Group& group) const {
  std::vector<std::size_t> own;
  for (std::size_t pass = group.rank(); pass < passes(); pass += group.size()) own.push_back(pass);
  return own;
}

}  // namespace reelmark
