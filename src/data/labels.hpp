#pragma once

#include "data/dataset.hpp"
#include "core/options.hpp"

// Labels that are spelt in several ways.
namespace reelmark {

// Unicode's NFC, which joins the accents that macOS splits off.
std::string composed(std::string_view text);
// Unicode's NFD, which splits them off.
std::string decomposed(std::string_view text);
// Unicode's NFKC_Casefold: what is left without letter case and width.
std::string caseless(std::string_view text);
// What labels that look alike share: their number, as of 1 and 1.0, or else their caseless form.
std::string likeness_of(std::string_view label);

// Gives the labels of one class one spelling. Those that differ only in Unicode normalisation are one class.
// Whether those that only look alike are is for the dataset's `similar_labels` to say.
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

// Merges the numbered classes that LabelSpellings takes for one. Those of the very same name stay apart, as
// the list has told them apart by number.
void merge_respelt_classes(Dataset& dataset, const Setting& settings);

}  // namespace reelmark
