#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// What a run says of its bad and damaged videos.

using BadVideos = std::set<std::pair<std::size_t, std::string>>;

// Each with its cause, whether it is bad for all rows or only for some.
BadVideos bad_videos_of(const Plan& plan, const JobDataset& dataset);

// If any use of a dataset has more bad videos than `max_failed` allows, a sentence that says so.
std::optional<std::string> excess_of_bad_videos(const Plan& plan, const JobDataset& dataset);

// Logs those that are not yet in `logged`, and adds them to it.
void log_bad_videos(const Plan& plan, std::set<std::string>& logged);

// The `failed_videos` and `damaged_videos` of results.json.
Json list_bad_videos(const Plan& plan);

std::string note_of_damage(std::uint64_t frames);

}  // namespace reelmark::app
