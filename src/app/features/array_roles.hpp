#pragma once

#include <map>

#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"
#include "store/array.hpp"

// Works out from their names which arrays are the features and the labels, and of which split.
namespace reelmark::app {

// An array with its file. The methods throw InputError, and name both.
struct FileArray {
  std::string place() const;
  [[noreturn]] void reject(std::string_view cause) const;
  void read_rows(std::size_t first, std::span<float> values) const;
  Names read_texts() const;

  std::filesystem::path file;
  Array array;
};

std::vector<FileArray> arrays_in(const std::filesystem::path& file);

// Declares the keys of the table `arrays`, and gives that table, which may be empty.
Setting read_arrays_option(const Options& options);

// The arrays of one split, or of all videos, by their roles: features, labels, ids, split, groups and
// classes.
struct ArraySet {
  std::optional<Split> split;
  std::map<std::string, FileArray> roles;
  std::optional<FileArray> label_ids;  // If the labels' file has ids, and another file has too.
  std::vector<FileArray> unread;
};

// Each set has features and labels. `named` is the table `arrays`.
std::vector<ArraySet> array_sets(const std::vector<FileArray>& arrays, const Setting& named);
// The features in the file of one video.
FileArray features_among(const std::vector<FileArray>& arrays, const Setting& named);

// The role that a name such as train_labels gives. Empty if it gives none.
std::string role_in(std::string_view name);
// Whether the name says nothing but a role, and perhaps a split.
bool is_only_a_role(std::string_view name);
std::optional<Split> split_in_name(std::string_view name);

}  // namespace reelmark::app
