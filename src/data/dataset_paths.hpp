#pragma once

#include "core/files.hpp"
#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

// Declares the key `annotations`, which is null if the job does not give it.
const Setting* read_annotations_option(const Options& options, const std::string& help);
// Reads the key `frame_rate`, the rate of folders of frames. The job declares it for all formats with videos.
std::optional<double> read_frame_rate(const Options& options);

struct SplitList {
  fs::path file;
  Split split = Split::test;
};

// A dataset's keys `annotations` and `videos`, and the lists in the annotations' folder. A list has one name
// from its publisher, and others from mirrors and toolboxes, so each search takes several names.
class DatasetPaths {
 public:
  // Opens no file. The two texts are the keys' lines in the manual.
  DatasetPaths(const Options& options, const std::string& annotations_help,
               const std::string& videos_help =
                   "The folder under which videos, or folders of frames, are found by name. By default it "
                   "is the annotations' folder.");

  bool has_annotations() const { return annotations_ != nullptr; }
  bool has_videos() const { return videos_ != nullptr; }
  // Each throws InputError if its key is missing.
  const Setting& annotations() const;
  const Setting& videos() const;

  // The folder that `annotations` names, which must exist.
  fs::path folder() const;
  // The folder that `videos` names, which must exist, or `fallback` without that key.
  fs::path videos_folder(const fs::path& fallback) const;
  fs::path videos_folder() const { return videos_folder(folder()); }

  // The first of `names` that is in folder(), in any letter case.
  std::optional<fs::path> find_list(const Names& names) const;
  fs::path require_list(const Names& names) const;
  // The training list, or a warning if there is none, and then the test list.
  std::vector<SplitList> split_lists(const Names& train, const Names& test) const;
  // Lists that are named as UCF-101's are, such as trainlist01.txt.
  std::vector<SplitList> numbered_lists(int fold) const;

 private:
  std::string absence_of(const Names& names) const;

  Options options_;  // Owns the settings.
  const Setting* annotations_;
  const Setting* videos_;
};

// The split that a word of the file's name gives, as in k400_train_list.txt, or else a word of its folder's.
std::optional<Split> split_named_in(const fs::path& file);

}  // namespace reelmark::data
