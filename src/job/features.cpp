#include "features.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "reelmark/store/feature_cache.hpp"
#include "reelmark/support/bytes.hpp"
#include "reelmark/support/files.hpp"

namespace reelmark {
namespace {

// Looking at files mostly waits on the file system, so it takes more threads than there are cores.
constexpr std::size_t lookup_threads = 8;

struct Lookup {
  Identity files;
  Digest video;
};

Lookup look_up(const VideoSource& source, const IdentityMemo& memo) {
  const bool is_folder = fs::is_directory(source.path);
  const std::vector<fs::path> files = is_folder ? frame_files(source.path) : std::vector{source.path};
  const Identity identity = memo.sample(files);
  const std::array facts = {source.segment.start, source.segment.end, is_folder ? source.folder_fps : 0};
  return {.files = identity, .video = identity.content.then(bytes_of(facts))};
}

// Each rank looks at a share of the needed videos.
void identify(Source& source, IdentityMemo& memo, const Group& world) {
  const auto share_begin = [&](std::size_t rank) { return rank * source.needed.size() / world.size(); };
  const std::size_t begin = share_begin(world.rank());
  std::vector<Lookup> own(share_begin(world.rank() + 1) - begin);
  std::mutex mutex;
  Json failures = Json::array();
  parallel_for(own.size(), lookup_threads, [&](std::size_t i) {
    try {
      own[i] = look_up(source.video_source(source.needed[begin + i]), memo);
    } catch (const std::runtime_error& error) {
      const auto* system = dynamic_cast<const std::system_error*>(&error);
      const std::scoped_lock lock(mutex);
      failures.push_back(
          {source.needed[begin + i], system != nullptr ? system->code().message() : error.what()});
    }
  });

  std::vector<Identity> seen;
  for (const std::string& part : world.all_gather(bytes_of(own))) {
    for (const Lookup& lookup : values_from<Lookup>(part)) {
      source.identities[source.needed[seen.size()]] = lookup.video;
      source.bytes[source.needed[seen.size()]] = lookup.files.bytes;
      seen.push_back(lookup.files);
    }
  }
  if (world.is_root()) memo.remember(seen);
  for (const std::string& part : world.all_gather(to_text(failures))) {
    for (const Json& failure : Json::parse(part)) source.failures[failure[0]] = failure[1];
  }
}

void identify_rows(Source& source, IdentityMemo& memo, const Group& world) {
  Identity file;
  if (world.is_root()) {
    file = memo.hash({&source.dataset.source, 1});
    memo.remember({&file, 1});
  }
  std::ranges::fill(source.identities,
                    values_from<Digest>(world.broadcast(std::string(bytes_of(std::array{file.content}))))[0]);
}

// A copy in another split leaks, and one in the same split can be both support and query.
void warn_of_copies(const Source& source) {
  std::unordered_map<Digest, std::size_t> first;
  std::vector<std::pair<const Video*, const Video*>> copies;
  for (const std::size_t video : source.needed) {
    const auto [original, is_new] = first.emplace(source.identities[video], video);
    if (!is_new && original->first)
      copies.emplace_back(&source.dataset.videos[original->second], &source.dataset.videos[video]);
  }
  if (copies.empty() || source.holds_features) return;
  const auto [a, b] =
      std::ranges::max(copies, {}, [](const auto& pair) { return pair.first->split != pair.second->split; });
  spdlog::warn("dataset {}: {} with the same content as another, such as {} ({}) and {} ({})", source.name,
               counted(copies.size(), "video"), a->id, name_of(a->split), b->id, name_of(b->split));
}

void warn_of_assumed_rate(const Plan& plan) {
  for (const Source& source : plan.sources) {
    if (source.holds_features || source.frame_rate || source.needed.empty()) continue;
    const Video& first = source.dataset.videos[source.needed[0]];
    const bool timed = !first.segment.whole() || std::ranges::any_of(plan.demands, [&](const Demand& demand) {
      return demand.source == &source &&
             (demand.view.sampling == View::Sampling::fps || demand.view.sampling == View::Sampling::trokens);
    });
    if (std::error_code ignored; timed && fs::is_directory(first.path, ignored)) {
      spdlog::warn("dataset {}: folders of frames are taken to be {} fps; set frame_rate if not", source.name,
                   default_folder_fps);
    }
  }
}

FeatureIndex updated_index(const Extractor& extractor) {
  return {extractor.folder, extractor.steps ? "steps" : "features", FeatureIndex::Mode::update};
}

// Calls visit(source, video) for each readable video that is demanded of one extractor.
template <class Visit>
void for_each_demanded(const Plan& plan, std::size_t extractor, Visit visit) {
  for (const Demand& demand : plan.demands) {
    if (demand.extractor != extractor) continue;
    for (const std::size_t video : demand.videos) {
      if (!demand.source->failures.contains(video)) visit(*demand.source, video);
    }
  }
}

// One video that one extractor has yet to see.
struct Missing {
  Digest video;
  std::size_t extractor;
};

std::vector<Missing> find_missing(const Plan& plan, std::size_t& reused) {
  std::vector<Missing> missing;
  for (std::size_t i = 0; i < plan.extractors.size(); ++i) {
    const Extractor& extractor = plan.extractors[i];
    const FeatureIndex index = updated_index(extractor);
    const std::size_t missing_before = missing.size();
    std::unordered_set<Digest> seen;
    for_each_demanded(plan, i, [&](const Source& source, std::size_t video) {
      const Digest& identity = source.identities[video];
      if (seen.insert(identity).second && !index.contains(identity))
        missing.push_back({.video = identity, .extractor = i});
    });
    reused += seen.size() - (missing.size() - missing_before);
    if (missing.size() > missing_before)
      write_atomically(extractor.folder / "recipe.json", to_text(extractor.recipe, 2) + '\n');
  }
  return missing;
}

// Largest first, so that no rank starts a long video last, and with a file's segments together.
std::vector<VideoJob> jobs_for(const Plan& plan, const std::vector<Missing>& missing) {
  std::unordered_map<Digest, std::vector<std::size_t>> wanted;
  for (const Missing& each : missing) wanted[each.video].push_back(each.extractor);
  std::vector<VideoJob> jobs;
  for (const Source& source : plan.sources) {
    for (const std::size_t video : source.needed) {
      auto extractors = wanted.extract(source.identities[video]);
      if (extractors.empty()) continue;
      jobs.push_back({.source = source.video_source(video),
                      .identity = extractors.key(),
                      .bytes = source.bytes[video],
                      .extractors = std::move(extractors.mapped())});
    }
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
    for_each_demanded(plan, i, [&](Source& source, std::size_t video) {
      if (const std::uint64_t frames = index.damaged_frames(source.identities[video]))
        source.damaged[video] = frames;
    });
  }
  for (Source& source : plan.sources) {
    Json::parse(world.broadcast(to_text(source.damaged))).get_to(source.damaged);
    if (source.allow_damaged) continue;
    for (const auto& [video, frames] : std::exchange(source.damaged, {}))
      source.failures[video] = cause_of_damage(frames);
  }
}

}  // namespace

Json provide_features(Plan& plan, IdentityMemo& memo, const Cluster& cluster, TimeReport& times) {
  const Group& world = cluster.world;
  for (Source& source : plan.sources) (source.holds_features ? identify_rows : identify)(source, memo, world);
  if (world.is_root()) {
    std::ranges::for_each(plan.sources, warn_of_copies);
    warn_of_assumed_rate(plan);
  }

  std::size_t reused = 0;
  const auto missing = values_from<Missing>(world.broadcast(
      std::string(bytes_of(world.is_root() ? find_missing(plan, reused) : std::vector<Missing>{}))));
  const std::vector<VideoJob> jobs = jobs_for(plan, missing);
  if (!plan.extractors.empty())
    spdlog::info("features: {} cached, {} to compute from {}", reused, missing.size(),
                 counted(jobs.size(), "video"));

  times.end_phase("planning");

  std::size_t computed = missing.size();
  std::unordered_map<Digest, std::string> causes;
  for (const auto& [job, cause] :
       extract_features(plan.extractors, jobs, cluster, plan.shard_seconds, times)) {
    causes[jobs[job].identity] = cause;
    computed -= jobs[job].extractors.size();
  }
  for (Source& source : plan.sources) {
    for (const std::size_t video : source.needed) {
      if (causes.contains(source.identities[video]))
        source.failures[video] = causes[source.identities[video]];
    }
  }
  apply_damage_policy(plan, world);
  times.end_phase("planning");
  return {{"videos_decoded", jobs.size() - causes.size()},
          {"features_computed", computed},
          {"features_reused", reused}};
}

}  // namespace reelmark
