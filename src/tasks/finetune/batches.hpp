#pragma once

#include "core/indices.hpp"
#include "core/read_ahead.hpp"
#include "tasks/finetune/finetuning.hpp"

namespace reelmark::tasks {

// One rank's share of the batches of training, which threads read ahead of their use. An epoch takes each of
// `items` things `clips_per_epoch` times, in an order that depends only on the seed.
template <class Sample>
class Batches {
 public:
  // `use` is below items * clips_per_epoch. `number` counts the samples of all ranks and epochs.
  using Read = std::function<Sample(std::size_t use, std::size_t number)>;

  Batches(const Recipe& recipe, std::size_t items, std::uint64_t seed, const Cluster& cluster, Read read)
      : recipe_(recipe),
        uses_(items * recipe.clips_per_epoch),
        seed_(seed),
        threads_(cluster.placement.threads),
        read_(std::move(read)) {
    for (const std::size_t micro_batch : recipe.own_micro_batches(cluster.world)) {
      for (std::size_t place = recipe.micro_batch_begin(micro_batch);
           place < recipe.micro_batch_begin(micro_batch + 1); ++place)
        own_places_.push_back(place);
    }
  }

  // The last, partial batch is left out.
  std::size_t per_epoch() const { return uses_ / recipe_.batch_size; }

  // Gives the samples of the rank's micro-batches in order, from any batch on. Valid until the next call.
  const Sample& next(std::size_t batch) {
    if (const std::size_t own = own_places_.size(); !samples_ || next_ / own != batch) {
      next_ = batch * own;
      const std::size_t batches = recipe_.epochs * per_epoch() + recipe_.precise_norm_batches;
      samples_.emplace([this, own](std::size_t i) { return read(i / own, own_places_[i % own]); }, next_,
                       batches * own, 4 * std::max(std::min(own, recipe_.micro_batch), threads_), threads_);
    }
    ++next_;
    return samples_->next();
  }

 private:
  Sample read(std::size_t batch, std::size_t place) {
    return read_(use_at(batch, place), batch * recipe_.batch_size + place);
  }

  std::size_t use_at(std::size_t batch, std::size_t place) {
    const std::size_t epoch = batch / per_epoch();
    const std::scoped_lock lock(mutex_);
    if (!orders_.contains(epoch)) {
      if (orders_.size() > 1) orders_.erase(orders_.begin());
      orders_[epoch] = indices_below(uses_);
      RandomStream(seed_, "order", epoch).shuffle(std::span(orders_[epoch]));
    }
    return orders_[epoch][batch % per_epoch() * recipe_.batch_size + place];
  }

  const Recipe& recipe_;
  std::size_t uses_;
  std::uint64_t seed_;
  std::size_t threads_;
  Read read_;
  std::vector<std::size_t> own_places_;  // In a batch.
  std::size_t next_ = 0;                 // Among the rank's samples.

  std::mutex mutex_;
  std::map<std::size_t, std::vector<std::size_t>> orders_;  // Of the latest epochs.
  std::optional<ReadAhead<Sample>> samples_;  // Declared last, because its threads use the other members.
};

}  // namespace reelmark::tasks
