#include "data/labels.hpp"

#include <unicode/errorcode.h>
#include <unicode/normalizer2.h>

#include <cmath>
#include <set>
#include <utility>

#include "data/rows.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

std::string in_form(const icu::Normalizer2* (*form)(UErrorCode&), std::string_view text) {
  icu::ErrorCode status;
  const icu::Normalizer2* normaliser = form(status);
  std::string normal;
  icu::StringByteSink<std::string> sink(&normal);
  if (status.isSuccess())
    normaliser->normalizeUTF8(0, {text.data(), static_cast<std::int32_t>(text.size())}, sink, nullptr,
                              status);
  if (status.isFailure()) fail("ICU cannot normalise text: {}", status.errorName());
  return normal;
}

}  // namespace

std::string composed(std::string_view text) { return in_form(icu::Normalizer2::getNFCInstance, text); }

std::string decomposed(std::string_view text) { return in_form(icu::Normalizer2::getNFDInstance, text); }

std::string caseless(std::string_view text) {
  return in_form(icu::Normalizer2::getNFKCCasefoldInstance, text);
}

std::string likeness_of(std::string_view label) {
  constexpr double largest_exact = 1e15;  // Longer ids would be rounded into one.
  const std::optional<double> number = parse_number<double>(label);
  return number && std::abs(*number) < largest_exact ? fmt::to_string(*number) : caseless(label);
}

LabelSpellings::LabelSpellings(const Options& options) {
  const std::string key = "similar_labels";
  key_ = options.table().key.empty() ? key : options.table().key + '.' + key;
  rule_ = options.with_default("Such labels are an error")
              .choice(key, "", {"merge", "keep"},
                      "Whether labels that look alike, such as `Run` and `run` or `1` and `1.0`, are merged "
                      "into one class or kept apart.");
}

std::string LabelSpellings::settle(std::string_view label, const std::string& place) {
  std::string spelling = composed(label);
  if (rule_ == "keep") return spelling;
  const std::string& first = first_.try_emplace(likeness_of(spelling), spelling).first->second;
  if (first != spelling && rule_.empty())
    fail<InputError>(
        R"({}: the label '{}' looks like '{}'; set {} to "merge" if they are one class, or to "keep" if two)",
        place, spelling, first, key_);
  return first;
}

void merge_respelt_classes(Dataset& dataset, const Setting& settings) {
  LabelSpellings spellings{Options(settings)};
  std::set<std::string> written;
  std::unordered_map<std::string, int> numbers;
  Names classes;
  std::vector<int> renumbered;
  for (const std::string& name : dataset.classes) {
    const std::string spelling = spellings.settle(name, dataset.source.string());
    const bool is_repeated = !written.insert(name).second;
    const auto [known, is_new] = numbers.try_emplace(spelling, static_cast<int>(classes.size()));
    renumbered.push_back(is_repeated ? static_cast<int>(classes.size()) : known->second);
    if (is_new || is_repeated) classes.push_back(spelling);
  }
  dataset.classes = std::move(classes);
  for (Video& video : dataset.videos) {
    if (video.label != unlabelled) video.label = renumbered[video.label];
    for (Action& action : video.actions) action.label = renumbered[action.label];
  }
}

Names numbered_classes(std::size_t count) {
  Names classes;
  while (classes.size() < count) classes.push_back(std::to_string(classes.size()));
  return classes;
}

void name_class(Names& classes, int label, std::string name) {
  while (std::cmp_less_equal(classes.size(), label)) classes.push_back(std::to_string(classes.size()));
  classes[label] = std::move(name);
}

Names read_class_index(const fs::path& file) {
  Names classes;
  for (const auto& [place, text] : placed_lines(file)) {
    const std::size_t gap = text.find_first_of(" \t,;");
    const std::string name = gap == std::string::npos ? "" : trimmed(text.substr(gap + 1));
    if (name.empty() || !parse_number<int>(text.substr(0, gap)))
      fail<InputError>("{}: expected a number and a class, such as '7 BaseballPitch'", place);
    if (std::ranges::count(classes, name) > 0) fail<InputError>("{}: '{}' is listed twice", place, name);
    classes.push_back(name);
  }
  return classes;
}

std::string plain_class_name(std::string_view name) {
  std::string plain = caseless(name);
  std::erase_if(plain, [](char letter) { return letter == '(' || letter == ')' || letter == '\''; });
  std::ranges::replace(plain, ' ', '_');
  return plain;
}

ClassNumbers::ClassNumbers(const Names& classes, std::string origin) : origin_(std::move(origin)) {
  for (int label = 0; const std::string& name : classes) {
    numbers_[name] = label;
    numbers_.emplace(plain_class_name(name), label++);
  }
}

std::optional<int> ClassNumbers::find(const std::string& name) const {
  auto found = numbers_.find(name);
  if (found == numbers_.end()) found = numbers_.find(plain_class_name(name));
  if (found == numbers_.end()) return std::nullopt;
  return found->second;
}

int ClassNumbers::at(const std::string& name, const std::string& place) const {
  const std::optional<int> label = find(name);
  if (!label) fail<InputError>("{}: the class '{}' is not in {}", place, name, origin_);
  return *label;
}

}  // namespace reelmark::data
