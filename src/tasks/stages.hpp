#pragma once

#include "engine/stage.hpp"
#include "store/feature_cache.hpp"
#include "tasks/task.hpp"

namespace reelmark {

// Arrays that a task has worked out for some of the dataset's videos. A video for which the work throws
// VideoError, or reports damaged frames that the dataset does not allow, counts as failed.
struct TaskStage {
  CachedStage cached;
  std::vector<std::size_t> videos;
  std::vector<Digest> keys;         // One for each of the videos.
  std::function<VideoWork()> load;  // Its work is called with places among the videos.
  bool decodes = true;              // Whether it counts among the run's `videos_decoded`.
};

// Where the stage `name` keeps the arrays that `recipe` decides. The recipe should hold a version.
inline CachedStage cached_stage(const std::string& name, const Json& recipe, const TaskData& data,
                                int workers = 1) {
  return {.name = name,
          .recipe = recipe,
          .folder = recipe_folder(data.cache, recipe, "stages"),
          .array = name,
          .shard_seconds = data.save_seconds,
          .workers = static_cast<std::size_t>(workers)};
}

}  // namespace reelmark
