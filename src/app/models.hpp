#pragma once

#include "app/selection.hpp"
#include "core/net/endpoint.hpp"
#include "engine/job_model.hpp"
#include "reelmark/core/options.hpp"
#include "store/identity.hpp"

namespace reelmark::app {

inline bool is_served(const Setting& model) { return model.find("endpoint") != nullptr; }

// The keys of a model with weights, other than its view's.
Schema model_schema();

// Checks the keys, and opens no file.
void check_model(const Setting& settings);

JobModel served_model(const Endpoint& endpoint);

// Collective. The root alone asks the hub, expands a glob and reads the weights to hash them. A bad
// checkpoint throws InputError, unless it is one of several.
std::vector<JobModel> open_models(const Setting& settings, std::uint64_t job_seed, Selection& selection,
                                  IdentityMemo& memo, const Cluster& cluster);

// Downloads "owner/name" or "owner/name@revision", and returns its folder. `model` is its table in a job.
std::filesystem::path fetch_hub_model(const std::string& id, const Setting& model);

}  // namespace reelmark::app
