#include "data/class_folders.hpp"
#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct FoldersOptions {
  Options options;
  const Setting* videos = options.declare(
      {.key = "videos",
       .help = "The folder that holds the class folders, or the folders `train`, `val` and `test` with them.",
       .values = "A path",
       .fallback_text = "Required"});
  const Setting* class_level = declare_class_level(options);
  OwnOptions own{options};
};

Dataset read_folders_dataset(const Setting& settings) {
  const FoldersOptions given{Options(settings)};
  const Setting& videos = settings.at("videos");
  if (!is_directory(videos.path())) videos.reject(fmt::format("{} is not a folder", videos.path().string()));
  const FileTree tree(videos.path());
  // Pictures beside videos are thumbnails.
  const bool has_frames = tree.items(Items::videos).empty() && !tree.items(Items::frames).empty();
  return read_class_folders(tree, has_frames ? Items::frames : Items::videos, given.class_level, given.own);
}

}  // namespace

DatasetFormat folders_format() {
  return format_of<FoldersOptions>("folders", read_folders_dataset,
                                   "Your own videos, in a folder for each class.");
}

}  // namespace reelmark::data
