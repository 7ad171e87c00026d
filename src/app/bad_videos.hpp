#pragma once

#include <set>

#include "app/plan.hpp"

namespace reelmark {

// Each with its cause, whether it is bad for all tasks or only for some.
std::set<std::pair<std::size_t, std::string>> bad_videos_of(const Plan& plan, const Source& source);

// If a split has more bad videos than max_failed allows, a sentence that says so.
std::optional<std::string> excess_of_bad_videos(const Demand& demand);
// The same for any use of a dataset.
std::optional<std::string> excess_of_bad_videos(const Plan& plan, const Source& source);

void log_bad_video(const Source& source, std::size_t index, const std::string& cause);
void log_bad_videos(const Plan& plan);

// The `failed_videos` and `damaged_videos` of results.json.
Json list_bad_videos(const Plan& plan);

// For messages.
std::string name_of_video(const Source& source, std::size_t index);
std::string note_of_damage(std::uint64_t frames);

}  // namespace reelmark
