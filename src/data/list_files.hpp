#pragma once

#include "data/dataset.hpp"
#include "core/files.hpp"

// Which files of the folder `annotations` to read. A file has one name from its publisher, and others from
// mirrors and toolboxes.
namespace reelmark {

fs::path annotations_folder(const Setting& settings);

// The first of `names` that is there.
std::optional<fs::path> find_list(const Setting& settings, const Names& names);
fs::path require_list(const Setting& settings, const Names& names);

struct SplitList {
  fs::path file;
  Split split = Split::test;
};

// The training list, with a warning if there is none, and then the test list.
std::vector<SplitList> split_lists(const Setting& settings, const Names& train, const Names& test);

// What a word of the file's name says, as in k400_train_list.txt, or else one of its folder's.
std::optional<Split> split_named_in(const fs::path& file);

// UCF-101's, such as trainlist01.txt.
std::vector<SplitList> numbered_lists(const Setting& settings, int fold);

}  // namespace reelmark
