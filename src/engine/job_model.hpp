#pragma once

#include "reelmark/core/hash.hpp"
#include "reelmark/engine/network.hpp"
#include "reelmark/video/view.hpp"

namespace reelmark {
struct Endpoint;
}

namespace reelmark::engine {

// One set of weights of a job's model, which has several if its `weights` is a glob; or a served model.
struct JobModel {
  bool has_weights() const { return network.model != nullptr; }

  // The model's own keys beat those of `named`, which may be null. Those beat the task's default, or else the
  // architecture's.
  View view(const Setting* named, const std::optional<View>& task_default) const;

  Network network;  // Without weights it has only a name.
  Setting settings;
  std::optional<std::int64_t> step;
  Digest weights;
  Json identity;
  bool keeps_steps = false;  // Whether features are stored with their steps, even if no task needs those.
  std::string fault;         // Why a checkpoint of a sweep could not be opened.
  const Endpoint* endpoint = nullptr;
};

// The layer and the pooling, as cache keys and results state them.
Json feature_of(const Network& network);

}  // namespace reelmark::engine
