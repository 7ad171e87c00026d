#pragma once

#include "reelmark/datasets/perception_test.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark {

// One value of the key `answerer`: something that picks among a question's options.
class Answerer {
 public:
  Answerer() = default;
  Answerer(const Answerer&) = delete;
  Answerer& operator=(const Answerer&) = delete;
  virtual ~Answerer() = default;

  // Once, before answer(). Throws InputError if it cannot answer the questions of these videos.
  virtual void open(const PerceptionTruth& truth, std::span<const std::size_t> videos) = 0;
  virtual Needs needs() const = 0;
  virtual Json settings() const = 0;
  // The place of the option that it picks.
  virtual std::size_t answer(const PerceptionVideo& video, const ChoiceQuestion& question) const = 0;
};

std::unique_ptr<Answerer> frequency_answerer(const Setting& settings, std::uint64_t seed);

}  // namespace reelmark
