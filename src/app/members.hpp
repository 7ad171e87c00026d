#pragma once

#include "engine/extraction.hpp"
#include "store/identity.hpp"
#include "app/selection.hpp"

namespace reelmark {

struct Endpoint;

// One set of weights of a job's model, which has several if its `weights` is a glob.
struct Member {
  std::shared_ptr<const Network> network;
  Setting settings;
  std::optional<std::int64_t> step;
  Digest weights;
  Json identity;
  View default_view;
  int smallest_crop = 1;
  std::string fault;  // Why one of a sweep could not be opened. Its network then has only a name.
  const Endpoint* endpoint = nullptr;  // Likewise for one that a server runs.

  bool has_weights() const { return fault.empty() && endpoint == nullptr; }

  // The model's own keys beat `named`, which may be null, and that beats the task's default or the
  // architecture's.
  View view(const Setting* named, const std::optional<View>& task_default) const;
};

inline bool is_served(const Setting& model) { return model.find("endpoint") != nullptr; }
Member served_member(const Endpoint& endpoint);

// Checks the keys, and touches no file.
void check_model(const Setting& settings);

// Collective. The root alone asks the hub, expands the glob and reads the weights to hash them.
// A bad checkpoint throws InputError, unless it is one of several.
std::vector<Member> open_members(const Setting& settings, std::uint64_t job_seed, Selection& selection,
                                 IdentityMemo& memo, const Cluster& cluster);

}  // namespace reelmark
