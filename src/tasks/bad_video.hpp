#pragma once

#include "engine/stage.hpp"
#include "core/error.hpp"
#include "tasks/task.hpp"
#include "video/reader.hpp"

namespace reelmark {

// Ends a task that reads pixels, so that it can be run again without the video.
[[noreturn]] inline void stop_at_bad_video(const TaskData& data, std::size_t video,
                                           const std::string& cause) {
  data.note_bad(video, cause);
  fail("{}: {}", data.source(video).path.string(), cause);
}

// What `read` gives, which may throw VideoError.
template <class Read>
auto reading_video(const TaskData& data, std::size_t video, Read read) {
  try {
    return read();
  } catch (const VideoError& error) {
    stop_at_bad_video(data, video, error.what());
  }
}

// `videos` has the video of each of the stage's items.
inline void require_no_bad_video(const TaskData& data, const StageReport& report,
                                 std::span<const std::size_t> videos) {
  for (const auto& [item, cause] : report.failures) data.note_bad(videos[item], cause);
  if (const auto first = report.failures.begin(); first != report.failures.end())
    stop_at_bad_video(data, videos[first->first], first->second);
}

}  // namespace reelmark
