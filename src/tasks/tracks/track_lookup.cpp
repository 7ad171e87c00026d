#include "tasks/tracks/track_lookup.hpp"

#include "core/files.hpp"
#include "core/pattern.hpp"
#include "core/threads.hpp"
#include "dist/messages.hpp"
#include "reelmark/core/error.hpp"
#include "store/identity.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t track_lookup_threads = 8;

// Trokens' authors name a file as its video, up to the first dot, and Kinetics' by the YouTube id alone.
// Videos that share a name need the folders of their ids too.
fs::path find_track_file(const fs::path& folder, const Video& video) {
  static const Pattern kinetics(R"(.{11}_\d{6}_\d{6})");
  const std::string file = video.path.filename();
  const std::string name = file.substr(0, file.find('.'));
  const fs::path id = fs::path(video.id).relative_path();
  std::vector<fs::path> names = {id, fs::path(id).replace_extension(), name};
  if (kinetics.match(name)) names.emplace_back(name.substr(0, 11));
  for (const fs::path& each : names) {
    for (const char* extension : {".pkl", ".safetensors"}) {
      if (fs::path path = folder / each += extension; fs::exists(path)) return path;
    }
  }
  fail("has no track file: there is no {}.pkl", (folder / names.back()).string());
}

struct Lookup {
  TrackFile file;
  std::string failure;
};

std::vector<Lookup> look_up(const Graph& graph, const Videos& videos, const fs::path& folder) {
  IdentityMemo memo(graph.cache());
  std::vector<Identity> identities(videos.size());
  std::vector<Lookup> found(videos.size());
  parallel_for(videos.size(), track_lookup_threads, [&](std::size_t i) {
    try {
      const fs::path path = find_track_file(folder, graph.dataset().videos[videos[i]]);
      identities[i] = memo.hash({&path, 1});
      found[i].file = {.path = path, .content = identities[i].content};
    } catch (const std::runtime_error& error) {
      found[i].failure = error.what();
    }
  });
  memo.remember(identities);
  return found;
}

}  // namespace

fs::path tracks_folder(const Setting& dataset) {
  const Setting* tracks = dataset.find("tracks");
  if (tracks == nullptr)
    dataset.reject(
        "trokens needs a folder of track files in the dataset's tracks, or a tracker in the matcher");
  if (!fs::is_directory(tracks->path()))
    tracks->reject(fmt::format("{} is not a folder", tracks->path().string()));
  return tracks->path();
}

std::map<std::size_t, TrackFile> find_track_files(Graph& graph, const fs::path& folder, const Group& world) {
  const Videos videos = graph.without_failed(graph.listed().all);
  const std::vector<Lookup> found = from_root(world, [&] { return look_up(graph, videos, folder); });
  std::map<std::size_t, TrackFile> files;
  std::map<fs::path, std::size_t> owners;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    if (!found[i].failure.empty()) {
      graph.fail_video(videos[i], found[i].failure);
    } else if (const auto [owner, is_new] = owners.emplace(found[i].file.path, videos[i]); is_new) {
      files[videos[i]] = found[i].file;
    } else {
      fail<InputError>(
          "{}: would be the track file of both '{}' and '{}'; name the files as the ids, with their folders",
          owner->first.string(), graph.dataset().videos[owner->second].id,
          graph.dataset().videos[videos[i]].id);
    }
  }
  return files;
}

}  // namespace reelmark::tasks
