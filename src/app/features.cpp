#include "app/features.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "app/identities.hpp"
#include "store/feature_cache.hpp"
#include "core/bytes.hpp"
#include "core/files.hpp"

namespace reelmark {
namespace {

FeatureIndex updated_index(const Extractor& extractor) {
  return {extractor.folder, extractor.steps ? "steps" : "features", FeatureIndex::Mode::update};
}

// Calls visit(demand, video) for each readable video that is demanded of one extractor.
template <class Visit>
void for_each_demanded(const Plan& plan, std::size_t extractor, Visit visit) {
  if (plan.faults.contains(extractor)) return;
  for (const Demand& demand : plan.demands) {
    if (demand.extractor != extractor) continue;
    for (const std::size_t video : demand.videos) {
      if (!demand.source->failures.contains(video)) visit(demand, video);
    }
  }
}

// One video that one extractor has yet to see.
struct Missing {
  Digest video;
  std::size_t extractor;
};

Backlog backlog_of(const Plan& plan, std::size_t extractor) {
  const FeatureIndex index = updated_index(plan.extractors[extractor]);
  Backlog backlog;
  std::unordered_set<Digest> seen;
  for_each_demanded(plan, extractor, [&](const Demand& demand, std::size_t video) {
    const Digest identity = feature_key(demand, video);
    if (seen.insert(identity).second && !index.contains(identity)) backlog.missing.push_back(identity);
  });
  backlog.cached = seen.size() - backlog.missing.size();
  return backlog;
}

std::vector<Missing> find_missing(const Plan& plan, std::size_t& reused) {
  std::vector<Missing> missing;
  for (std::size_t i = 0; i < plan.extractors.size(); ++i) {
    const Backlog backlog = backlog_of(plan, i);
    reused += backlog.cached;
    for (const Digest& video : backlog.missing) missing.push_back({.video = video, .extractor = i});
    if (!backlog.missing.empty())
      write_atomically(plan.extractors[i].folder / "recipe.json",
                       to_text(plan.extractors[i].recipe, 2) + '\n');
  }
  return missing;
}

// Largest first, so that no rank starts a long video last, and with a file's segments together.
std::vector<VideoJob> jobs_for(const Plan& plan, const std::vector<Missing>& missing) {
  std::unordered_map<Digest, std::vector<std::size_t>> wanted;
  for (const Missing& each : missing) wanted[each.video].push_back(each.extractor);
  std::vector<VideoJob> jobs;
  for (std::size_t extractor = 0; extractor < plan.extractors.size(); ++extractor) {
    for_each_demanded(plan, extractor, [&](const Demand& demand, std::size_t video) {
      auto extractors = wanted.extract(feature_key(demand, video));
      if (extractors.empty()) return;
      jobs.push_back({.source = demand.source->video_source(video),
                      .identity = extractors.key(),
                      .bytes = demand.source->bytes[video],
                      .extractors = std::move(extractors.mapped())});
    });
  }
  std::ranges::stable_sort(jobs, [](const VideoJob& a, const VideoJob& b) {
    return std::tie(b.bytes, a.source.path.native()) < std::tie(a.bytes, b.source.path.native());
  });
  return jobs;
}

// Damage is kept with the features, so whether it is allowed is decided afresh in each run.
void apply_damage_policy(Plan& plan, const Group& world) {
  for (std::size_t i = 0; world.is_root() && i < plan.extractors.size(); ++i) {
    const FeatureIndex index = updated_index(plan.extractors[i]);
    for_each_demanded(plan, i, [&](const Demand& demand, std::size_t video) {
      if (const std::uint64_t frames = index.damaged_frames(feature_key(demand, video)))
        demand.source->damaged[video] = frames;
    });
  }
  for (Source& source : plan.sources) {
    Json::parse(world.broadcast_bytes(to_text(source.damaged))).get_to(source.damaged);
    if (source.allow_damaged) continue;
    for (const auto& [video, frames] : std::exchange(source.damaged, {}))
      source.failures[video] = cause_of_damage(frames);
  }
}

}  // namespace

std::vector<Backlog> feature_backlog(const Plan& plan) {
  std::vector<Backlog> backlog;
  for (std::size_t i = 0; i < plan.extractors.size(); ++i) backlog.push_back(backlog_of(plan, i));
  return backlog;
}

Json provide_features(Plan& plan, const Cluster& cluster, TimeReport& times) {
  const Group& world = cluster.world;
  std::size_t reused = 0;
  const auto missing = values_from<Missing>(world.broadcast_bytes(
      std::string(bytes_of(world.is_root() ? find_missing(plan, reused) : std::vector<Missing>{}))));
  const std::vector<VideoJob> jobs = jobs_for(plan, missing);
  if (!plan.extractors.empty())
    spdlog::info("features: {} cached, {} to compute from {}", reused, missing.size(),
                 counted(jobs.size(), "video"));

  times.end_phase("planning");

  std::unordered_map<Digest, std::string> causes;
  for (const auto& [job, cause] :
       extract_features(plan.extractors, jobs, cluster, plan.shard_seconds, times, &plan.faults)) {
    causes[jobs[job].identity] = cause;
  }
  const auto computed = std::ranges::count_if(missing, [&](const Missing& each) {
    return !causes.contains(each.video) && !plan.faults.contains(each.extractor);
  });
  for (Source& source : plan.sources) {
    for (const std::size_t video : source.needed) {
      for (const Timing timing : {Timing::none, Timing::timestamps}) {
        if (const auto cause = causes.find(source.key(video, timing)); cause != causes.end())
          source.failures[video] = cause->second;
      }
    }
  }
  apply_damage_policy(plan, world);
  times.end_phase("planning");
  return {{"videos_decoded", jobs.size() - causes.size()},
          {"features_computed", computed},
          {"features_reused", reused}};
}

}  // namespace reelmark
