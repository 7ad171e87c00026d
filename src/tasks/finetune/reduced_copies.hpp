#pragma once

#include <atomic>
#include <map>

#include "reelmark/engine/graph.hpp"
#include "train/augment/augmentation.hpp"

namespace reelmark::tasks {

// The cache's reduced copies of a row's large training videos, which every epoch reads instead of them.
class ReducedCopies {
 public:
  ReducedCopies() = default;
  explicit ReducedCopies(const LeastSize& least) : least_(least) {}

  // All but the video that decides a copy's pixels.
  Json recipe() const;

  // For a step. Declares the nodes that make the copies.
  void declare(Graph& graph);

  // These know of no copy until those nodes have run.
  bool empty() const { return copied_.empty(); }
  bool has(std::size_t video) const { return copied_.contains(video); }

  // As read_copied_clip(). A copy that has been pruned or damaged is made again.
  at::Tensor read(const Graph& graph, std::size_t video, std::span<const std::size_t> frames) const;

 private:
  std::filesystem::path file_of(const Graph& graph, std::size_t video) const;

  LeastSize least_;
  std::filesystem::path folder_;
  mutable std::map<std::size_t, std::atomic<bool>>
      copied_;  // With whether this process has checked the file.
};

}  // namespace reelmark::tasks
