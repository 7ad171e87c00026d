#pragma once

#include <unordered_map>
#include "core/files.hpp"
#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"

// The names and numbers of classes, whose labels may be spelt in several ways.
namespace reelmark::data {

// Unicode's NFC, which joins the accents that macOS splits off.
std::string composed(std::string_view text);
// Unicode's NFD, which splits them off.
std::string decomposed(std::string_view text);
// Unicode's NFKC_Casefold, which removes differences of letter case and character width.
std::string caseless(std::string_view text);
// A key that is equal for labels that look alike: the value of a number such as 1 or 1.0, or else the
// caseless text.
std::string likeness_of(std::string_view label);

// Gives the labels of one class one spelling. Labels that differ only in Unicode normalisation are always one
// class. The dataset's `similar_labels` decides for labels that only look alike.
class LabelSpellings {
 public:
  explicit LabelSpellings(const Options& options);

  // Throws InputError, at `place`, if the label looks like an earlier one and the key is not set.
  std::string settle(std::string_view label, const std::string& place);

 private:
  std::string key_;
  std::string rule_;
  std::unordered_map<std::string, std::string> first_;  // By likeness.
};

// Merges classes to which LabelSpellings gives one spelling. Classes with identical names stay apart, since
// the list has given them different numbers.
void merge_respelt_classes(Dataset& dataset, const Setting& settings);

// "0", "1" and so on: what classes are called until a file names them.
Names numbered_classes(std::size_t count);

// Names one class, adding numbered ones up to it.
void name_class(Names& classes, int label, std::string name);

// A classInd.txt, with lines such as "7 BaseballPitch". Their order counts, and their numbers do not.
Names read_class_index(const fs::path& file);

// What all spellings of a class share, such as "Hurling (sport)" and the folder hurling_sport.
std::string plain_class_name(std::string_view name);

class ClassNumbers {
 public:
  // `origin` says in messages where the classes are from.
  ClassNumbers(const Names& classes, std::string origin);

  std::optional<int> find(const std::string& name) const;
  // Throws InputError, at `place`, for an unknown class.
  int at(const std::string& name, const std::string& place) const;

 private:
  std::unordered_map<std::string, int> numbers_;  // By name, and by plain name.
  std::string origin_;
};

}  // namespace reelmark::data
