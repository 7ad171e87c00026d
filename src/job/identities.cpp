#include "identities.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <unordered_map>

#include "reelmark/support/bytes.hpp"
#include "reelmark/support/files.hpp"

namespace reelmark {
namespace {

// Looking at files mostly waits on the file system, so it takes more threads than there are cores.
constexpr std::size_t lookup_threads = 8;

struct Lookup {
  Identity files;
  bool is_folder = false;
};

Lookup look_up(const std::filesystem::path& path, const IdentityMemo& memo) {
  const bool is_folder = fs::is_directory(path);
  return {.files = memo.sample(is_folder ? frame_files(path) : std::vector{path}), .is_folder = is_folder};
}

// Each rank looks at a share of the files, and at each of them once, however many segments it has.
void identify(Source& source, IdentityMemo& memo, const Group& world) {
  std::map<std::string_view, std::vector<std::size_t>> by_path;
  for (const std::size_t video : source.needed)
    by_path[source.dataset.videos[video].path.native()].push_back(video);
  std::vector<std::vector<std::size_t>> files;
  for (auto& [path, videos] : by_path) files.push_back(std::move(videos));

  const auto share_begin = [&](std::size_t rank) { return rank * files.size() / world.size(); };
  const std::size_t begin = share_begin(world.rank());
  std::vector<Lookup> own(share_begin(world.rank() + 1) - begin);
  std::mutex mutex;
  Json failures = Json::array();
  parallel_for(own.size(), lookup_threads, [&](std::size_t i) {
    try {
      own[i] = look_up(source.dataset.videos[files[begin + i][0]].path, memo);
    } catch (const std::runtime_error& error) {
      const auto* system = dynamic_cast<const std::system_error*>(&error);
      const std::scoped_lock lock(mutex);
      for (const std::size_t video : files[begin + i])
        failures.push_back({video, system != nullptr ? system->code().message() : error.what()});
    }
  });

  std::vector<Identity> seen;
  for (const std::string& part : world.all_gather(bytes_of(own))) {
    for (const Lookup& lookup : values_from<Lookup>(part)) {
      for (const std::size_t video : files[seen.size()]) {
        const VideoSource from = source.video_source(video);
        const std::array facts = {from.segment.start, from.segment.end,
                                  lookup.is_folder ? from.folder_fps : 0};
        if (lookup.files.content) source.identities[video] = lookup.files.content.then(bytes_of(facts));
        source.bytes[video] = lookup.files.bytes;
        if (!lookup.is_folder) source.file_contents[video] = lookup.files.content;
      }
      seen.push_back(lookup.files);
    }
  }
  if (world.is_root()) memo.remember(seen);
  memo.note(seen);
  source.memo = &memo;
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
             (demand.view.stride_fps > 0 || demand.view.sampling == View::Sampling::fps ||
              demand.view.sampling == View::Sampling::trokens);
    });
    if (std::error_code ignored; timed && fs::is_directory(first.path, ignored)) {
      spdlog::warn("dataset {}: folders of frames are taken to be {} fps; set frame_rate if not", source.name,
                   default_folder_fps);
    }
  }
}

}  // namespace

void identify_videos(Plan& plan, IdentityMemo& memo, const Group& world) {
  for (Source& source : plan.sources) (source.holds_features ? identify_rows : identify)(source, memo, world);
  if (!world.is_root()) return;
  for (const Source& source : plan.sources) {
    warn_of_copies(source);
    plan.findings[&source] =
        audit_splits(source.dataset, source.holds_features ? std::vector<Digest>(source.identities.size())
                                                           : source.identities);
  }
  warn_of_assumed_rate(plan);
}

}  // namespace reelmark
