// Reads SSv2's annotations and finds its videos, for tools/benchmark. Prints the seconds and the counts.
// Usage: annotations FOLDER, which holds labels/ and videos/
#include <fmt/format.h>

#include <algorithm>

#include "core/threads.hpp"
#include "data/formats/builtin.hpp"
#include "data/published_splits.hpp"

int main(int count, char** arguments) try {
  using namespace reelmark;
  using namespace reelmark::data;
  const Setting settings =
      parse_toml("annotations = 'labels'\nvideos = 'videos'", "", Names(arguments, arguments + count).at(1));
  const Stopwatch watch;
  const Dataset dataset = ssv2_format().read(settings);
  match_published_split(dataset);  // As a job does with every dataset.
  const double seconds = watch.seconds();
  const auto found =
      std::ranges::count_if(dataset.videos, [](const Video& video) { return exists(video.path); });
  fmt::print("{} {} {}\n", seconds, dataset.videos.size(), found);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
