#pragma once

#include "engine/job_dataset.hpp"

namespace reelmark::engine {

// The one policy for bad videos.
//
// A video is bad if reading it throws VideoError, or if it has damaged frames that its dataset does not
// allow. It is then left out, and a row fails if that leaves out more of a split than `max_failed` allows. In
// training and testing every video has been read before, so one whose file is unchanged gets a second try.

// Records a video as bad for one row, or for all rows on its dataset.
void note_bad_video(Graph& graph, std::size_t video, const std::string& cause, bool for_all_rows);

// Damage is cached with the arrays, so whether it is allowed is decided afresh in each run.
void note_damage(Graph& graph, std::size_t video, std::uint64_t frames, bool for_all_rows);

void read_with_second_try(const Graph& graph, std::size_t video, const std::function<void()>& read);

// Collective, after a row has failed. Leaves out the videos that any rank could not read, and those whose
// files have changed. Returns whether there were any, so that another try is worthwhile.
bool drop_lost_videos(Graph& graph, const Group& world);

// If a split of `videos` has more bad ones than `max_failed` allows, a sentence that says so.
std::optional<std::string> excess_of_bad_videos(const JobDataset& dataset, const Videos& videos,
                                                const std::function<bool(std::size_t)>& has_failed);

}  // namespace reelmark::engine
