#include "data/annotated.hpp"
#include "data/formats/builtin.hpp"
#include "data/question_set.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

struct BenchCheckOptions {
  Options options;
  DatasetPaths paths{options, "The download's folder, or one or more files of JSON lines.",
                     "The folder that the items' paths are relative to. By default it is the file's folder,"
                     " or its parent if that folder is named `items`."};
};

}  // namespace

Dataset read_benchcheck_dataset(const Setting& settings) {
  const DatasetPaths paths = BenchCheckOptions{Options(settings)}.paths;
  const auto set = std::make_shared<QuestionSet>();
  std::vector<fs::path> folders;
  for (const Setting& named : paths.annotations().items()) {
    const fs::path& file = set->files.emplace_back(
        fs::is_directory(named.path()) ? named.path() / "items/meta_benchmark.jsonl" : named.path());
    const fs::path parent = fs::absolute(file).lexically_normal().parent_path();
    folders.push_back(paths.videos_folder(parent.filename() == "items" ? parent.parent_path() : parent));
  }
  set->items = read_items(set->files);
  set->content = content_of(set->files);

  Dataset dataset{.source = set->files[0], .annotations = set};
  std::map<fs::path, std::size_t> places;
  for (Item& item : set->items) {
    if (item.path.empty())
      fail<InputError>("{}: {}: 'video' is missing", set->files[item.file].string(), item.id);
    const auto [place, is_new] = places.emplace(folders[item.file] / item.path, dataset.videos.size());
    if (is_new) dataset.videos.push_back({.id = item.path, .path = place->first});
    item.video = place->second;
  }
  return dataset;
}

DatasetFormat benchcheck_format() {
  return format_of<BenchCheckOptions>("benchcheck", read_benchcheck_dataset,
                                      "Multiple-choice questions about videos, in BenchCheck's form.",
                                      /*gives_labels=*/false);
}

}  // namespace reelmark::data
