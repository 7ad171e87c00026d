#pragma once

#include "data/rows.hpp"

namespace reelmark::data {

// One video as a few-shot list has it.
struct ListEntry {
  std::string place;  // The file and line.
  std::string path;   // As much of it as the list gives.
  std::string label;
  Split split = Split::test;
};
using ListEntries = std::vector<ListEntry>;

// Renames numbered classes after their videos' folders, if classes and folders match one to one in every
// split. Numbers that restart in each split would hide a class that two splits share.
bool name_classes_by_folder(ListEntries& entries);

// Refuses classes and videos that test shares with train or val, and finds the videos under `videos`.
Dataset class_split_dataset(const ListEntries& entries, const fs::path& source, const fs::path& videos);

}  // namespace reelmark::data
