#include "data/annotated.hpp"

namespace reelmark::data {

Digest content_of(std::span<const fs::path> files) {
  Digest digest;
  for (const fs::path& file : files) digest = digest.then(digest_of(MappedFile(file).bytes()));
  return digest;
}

NamedVideos::NamedVideos(const Setting& settings) : place_(settings.origin) {
  const DatasetPaths paths(Options(settings), "", help);
  if (paths.has_videos()) finder_.emplace(paths.videos_folder({}));
}

fs::path NamedVideos::find(const Names& names) const {
  if (!finder_) return {};
  for (const std::string& name : names) {
    if (const std::optional<fs::path> found = finder_->search(name, place_)) return *found;
  }
  return finder_->find(names[0], place_);
}

}  // namespace reelmark::data
