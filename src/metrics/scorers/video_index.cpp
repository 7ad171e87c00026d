#include "metrics/scorers/video_index.hpp"
#include <fmt/ranges.h>
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {

VideoIndex::VideoIndex(Names ids, const ScoreRequest& request, std::string_view what) : ids_(std::move(ids)) {
  if (ids_.empty()) fail<InputError>("{}: has no {}", request.truth[0].string(), what);
  std::erase_if(ids_, [&](const std::string& id) { return request.left_out.contains(id); });
  if (ids_.empty()) fail<InputError>("{}: every video with {} is left out", request.truth[0].string(), what);
  std::ranges::sort(ids_);
  ids_.erase(std::ranges::unique(ids_).begin(), ids_.end());
  covered_.resize(ids_.size());
}

std::optional<std::size_t> VideoIndex::find(std::string_view id) const {
  const auto found = std::lower_bound(ids_.begin(), ids_.end(), id);
  if (found == ids_.end() || *found != id) return std::nullopt;
  return found - ids_.begin();
}

void VideoIndex::count_omitted(Notes& notes, std::string_view outcome) const {
  Occurrences omitted;
  for (std::size_t video = 0; video < size(); ++video) {
    if (!is_covered(video)) omitted.add("{}", ids_[video]);
  }
  notes.counts.update({{"listed", size()}, {"scored", has_predictions_ ? size() - omitted.count : 0}});
  notes.count("omitted_videos", omitted, "video", "without predictions", outcome);
}

Split chosen_split(const ScoreRequest& request, const std::set<Split>& annotated, std::string_view what) {
  const std::optional<Split> split = request.split.empty() ? Split::val : parse_split(request.split);
  if (!split) fail<InputError>("the split is '{}'; expected train, val or test", request.split);
  if (annotated.empty()) fail<InputError>("{}: has no {}", request.truth[0].string(), what);
  if (annotated.contains(*split)) return *split;
  Names others;
  for (const Split other : annotated) others.push_back("--split " + name_of(other));
  fail<InputError>("{}: has no {} in the split '{}'; try {}", request.truth[0].string(), what,
                   name_of(*split), fmt::join(others, " or "));
}

}  // namespace reelmark::metrics
