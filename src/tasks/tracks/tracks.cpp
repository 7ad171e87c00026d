#include "tasks/tracks/tracks.hpp"

#include <numeric>
#include <set>

#include "nn/ops/matrices.hpp"

namespace reelmark::tasks {
namespace {

using Points = std::vector<std::int64_t>;

// Without replacement where there are enough.
Points drawn_from(const Points& points, std::size_t count, RandomStream& random) {
  std::vector<std::size_t> picks(count);
  if (count <= points.size()) {
    random.choose(points.size(), picks);
  } else {
    std::ranges::generate(picks, [&] { return random.below(points.size()); });
  }
  Points drawn;
  for (const std::size_t pick : picks) drawn.push_back(points[pick]);
  return drawn;
}

std::set<std::int64_t> drawn_by_cluster(const at::Tensor& clusters, std::size_t count, RandomStream& random) {
  const auto cluster_of = clusters.accessor<std::int64_t, 1>();
  const auto total = static_cast<std::size_t>(clusters.size(0));
  std::map<std::int64_t, Points> members;
  for (std::int64_t point = 0; point < clusters.size(0); ++point) members[cluster_of[point]].push_back(point);

  const bool room_for_all = members.size() <= count;
  std::map<std::int64_t, std::size_t> quotas;
  std::size_t left = count;
  for (const auto& [cluster, points] : members)
    left -= quotas[cluster] = room_for_all ? 1 + (count - members.size()) * points.size() / total : 0;
  while (left > 0) {
    std::size_t& quota = quotas[cluster_of[static_cast<std::int64_t>(random.below(total))]];
    if (!room_for_all && quota > 0) continue;
    ++quota;
    --left;
  }
  std::set<std::int64_t> drawn;
  for (const auto& [cluster, quota] : quotas) {
    for (const std::int64_t point : drawn_from(members[cluster], quota, random)) drawn.insert(point);
  }
  return drawn;
}

}  // namespace

Points pick_points(const at::Tensor& clusters, std::size_t count, bool by_cluster, RandomStream random) {
  Points kept(clusters.size(0));
  if (by_cluster) {
    const std::set<std::int64_t> drawn = drawn_by_cluster(clusters, count, random);
    kept.assign(drawn.begin(), drawn.end());
  } else {
    std::iota(kept.begin(), kept.end(), 0);
    kept = drawn_from(kept, std::min(count, kept.size()), random);
    std::ranges::sort(kept);
  }
  const Points copies = drawn_from(kept, count - kept.size(), random);
  kept.insert(kept.end(), copies.begin(), copies.end());
  return kept;
}

at::Tensor normalised_positions(const Tracks& tracks) {
  return ((tracks.positions / at::tensor({tracks.size.width, tracks.size.height}) - 0.5) / 0.5)
      .to(at::kFloat);
}

VideoArrays TrackStore::arrays_of(const Tracks& tracks) {
  const at::Tensor video = at::tensor(std::vector<std::int64_t>{
      static_cast<std::int64_t>(tracks.video_frames), static_cast<std::int64_t>(tracks.step),
      tracks.size.height, tracks.size.width, tracks.hides_early ? 1 : 0});
  return {
      .arrays = {{main_array,
                  nn::as_matrix(at::cat({tracks.positions, tracks.visible.unsqueeze(2)}, 2).flatten(0, 1))},
                 {"points", nn::as_matrix(at::stack({tracks.clusters, tracks.query_rows}, 1))},
                 {"video", nn::as_matrix(video.unsqueeze(0))}}};
}

TrackStore::TrackStore(const std::filesystem::path& folder)
    : positions_(folder, main_array, FeatureIndex::Mode::read),
      points_(folder, "points", FeatureIndex::Mode::read),
      video_(folder, "video", FeatureIndex::Mode::read) {}

Tracks TrackStore::read(const Digest& key) const {
  const at::Tensor points = nn::as_tensor(points_.read(key), at::kCPU).to(at::kLong);
  const at::Tensor rows =
      nn::as_tensor(positions_.read(key), at::kCPU).to(at::kHalf).view({-1, points.size(0), 3});
  const std::vector<float> video = video_.read(key).values;
  return {.positions = rows.slice(2, 0, 2),
          .visible = rows.select(2, 2) > 0,
          .clusters = points.select(1, 0),
          .query_rows = points.select(1, 1),
          .hides_early = video[4] > 0,
          .step = static_cast<std::size_t>(video[1]),
          .video_frames = static_cast<std::size_t>(video[0]),
          .size = {.height = static_cast<int>(video[2]), .width = static_cast<int>(video[3])}};
}

}  // namespace reelmark::tasks
