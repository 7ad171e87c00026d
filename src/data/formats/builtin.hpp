#pragma once

#include "data/audit.hpp"
#include "data/dataset_paths.hpp"
#include "data/rows.hpp"
#include "data/video_finder.hpp"
#include "data/video_names.hpp"
#include "reelmark/data/formats/registry.hpp"

// The built-in formats, and what their readers share: see docs/datasets.md. Videos keep their lists' order.
// The split that a classification benchmark scores is Split::test, and its reader throws BadRows for bad
// rows.
namespace reelmark::data {

// Gathers a dataset's videos and reads on past bad rows, so that one pass finds them all.
class Listing {
 public:
  // `video_of(row)` throws InputError for a bad row, and gives nothing for one that is to be passed over.
  template <class Rows, class VideoOf>
  void add(const Rows& rows, const VideoOf& video_of) {
    for (const auto& row : rows) {
      try {
        std::optional<Video> video = video_of(row);
        if (!video) continue;
        builder_.add(std::move(*video), row.place);
        has_videos_ = true;
      } catch (const InputError& error) {
        problems_.emplace_back(error.what());
      }
    }
  }

  // Like add(), for a file that lists no videos, such as a list of classes.
  template <class Rows, class Read>
  void read(const Rows& rows, const Read& read_row) {
    add(rows, [&](const auto& row) -> std::optional<Video> {
      read_row(row);
      return std::nullopt;
    });
  }

  Names& problems() { return problems_; }

  // Returns `dataset` with the videos added. Throws BadRows if any rows were bad.
  Dataset finish(Dataset dataset) {
    if (has_videos_ || problems_.empty()) dataset.videos = builder_.finish(dataset.source, {}).videos;
    if (!problems_.empty()) throw BadRows({.problems = std::move(problems_), .rest = std::move(dataset)});
    return dataset;
  }

 private:
  DatasetBuilder builder_;
  Names problems_;
  bool has_videos_ = false;
};

template <class FormatOptions>
DatasetFormat format_of(std::string name, Dataset (*read)(const Setting&), std::string summary,
                        bool gives_labels = true) {
  return {std::move(name), std::move(summary), schema_of<FormatOptions>(), read, gives_labels};
}

DatasetFormat activitynet_format();
DatasetFormat ava_format();
DatasetFormat benchcheck_format();
DatasetFormat charades_format();
DatasetFormat csv_format();
DatasetFormat diving48_format();
DatasetFormat epic100_format();
DatasetFormat few_shot_format();
DatasetFormat finegym_format();
DatasetFormat finegym_few_shot_format();
DatasetFormat folders_format();
DatasetFormat hmdb51_format();
DatasetFormat kinetics400_format();
DatasetFormat ntu60_format();
DatasetFormat perception_test_format();
DatasetFormat ssv2_format();
DatasetFormat ucf101_format();
DatasetFormat ucfrep_format();

}  // namespace reelmark::data
