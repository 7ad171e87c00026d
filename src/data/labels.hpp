#pragma once

#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"

// Labels that are spelt in several ways.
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

}  // namespace reelmark::data
