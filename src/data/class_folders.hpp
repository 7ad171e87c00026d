#pragma once

#include "data/own_dataset.hpp"

// A folder of class folders, with or without split folders: see docs/datasets.md.
namespace reelmark::data {

// The things that a tree may hold one of for each video.
enum class Items : std::uint8_t { videos, frames, features };

// The visible files under a folder, relative to it and in natural order.
class FileTree {
 public:
  // Throws InputError if a folder cannot be listed.
  explicit FileTree(fs::path root);

  const fs::path& root() const { return root_; }
  const Names& files() const { return files_; }
  // The files of that kind, or the folders that hold frames.
  Names items(Items kind) const;
  // Such as "3 .txt files and 1 .zip file".
  std::string contents() const;

 private:
  fs::path root_;
  Names files_;
};

const Setting* declare_class_level(const Options& options);

// Throws InputError, which says what the tree holds and how it should be laid out.
Dataset read_class_folders(const FileTree& tree, Items kind, const Setting* class_level,
                           const OwnOptions& given);

// The split that a folder's whole name gives. It also knows Hugging Face's `dev` and `eval`.
std::optional<Split> split_of_folder(const std::string& name);

}  // namespace reelmark::data
