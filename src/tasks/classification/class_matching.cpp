#include "tasks/classification/class_matching.hpp"

#include "core/files.hpp"
#include "data/labels.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {
namespace {

// Makes "Moving [something] up", "moving_something_up" and "MovingSomethingUp" equal. Unicode's caseless form
// also joins the accents that macOS splits off, and makes a no-break space a plain one.
std::string comparable_name(const std::string& name) {
  std::string plain = caseless(name);
  std::erase_if(
      plain, [](char letter) { return std::string_view("[](){} _").find(letter) != std::string_view::npos; });
  return plain;
}

// A name that several outputs share matches none of them.
std::optional<int> output_named(const std::string& name, const Names& names, const Names& comparable_names) {
  for (const auto& [wanted, among] : {std::pair{name, &names}, {comparable_name(name), &comparable_names}}) {
    if (std::ranges::count(*among, wanted) == 1)
      return static_cast<int>(std::ranges::find(*among, wanted) - among->begin());
  }
  return std::nullopt;
}

// Either {"name": 0} or {"0": "name"}. SSv2's list has its numbers in quotes.
Names numbered_names(const Json& object, const fs::path& file) {
  const bool keys_are_numbers = std::ranges::all_of(object, [](const Json& value) {
    return value.is_string() && !parse_number<int>(to_plain_text(value));
  });
  Names names(object.size());
  for (const auto& [key, value] : object.items()) {
    const auto number = parse_number<std::size_t>(keys_are_numbers ? key : to_plain_text(value));
    if (!number || *number >= names.size() || !names[*number].empty()) {
      fail<InputError>("{}: '{}': expected the classes to be numbered from 0 to {}, each number once",
                       file.string(), key, names.size() - 1);
    }
    names[*number] = keys_are_numbers ? to_plain_text(value) : key;
  }
  return names;
}

}  // namespace

Names read_class_names(const fs::path& file) {
  Names names;
  if (lower_case(file.extension().string()) != ".json") {
    const std::string text = read_text(file);
    for (const std::string_view line : lines_of(text)) {
      if (!trimmed(line).empty()) names.push_back(trimmed(line));
    }
    return names;
  }
  const Json json = read_json_value(file);
  if (json.is_object()) return numbered_names(json, file);
  if (!json.is_array()) fail<InputError>("{}: expected a JSON list or object of class names", file.string());
  std::ranges::transform(json, std::back_inserter(names), to_plain_text);
  return names;
}

ClassMatch match_classes(const Dataset& dataset, const std::set<int>& labels, const Names& names,
                         std::int64_t count) {
  const auto is_number = [](const std::string& name) { return parse_number<int>(name).has_value(); };
  // A classifier whose classes are called 1 to 10 is still matched by name.
  const bool labels_are_numbers =
      std::ranges::all_of(labels, [&](int label) { return is_number(dataset.classes[label]); }) &&
      std::ranges::none_of(names, is_number);
  // SSv2's publishers number its classes, and every codebase keeps their numbers.
  const bool has_published_numbers =
      names.empty() && dataset.benchmark == "ssv2" && std::ssize(dataset.classes) == count;
  Names comparable_names;
  std::ranges::transform(names, std::back_inserter(comparable_names), comparable_name);

  ClassMatch match{.by_number = labels_are_numbers || has_published_numbers};
  for (const int label : labels) {
    const std::string& name = dataset.classes[label];
    std::optional<int> output = label;
    if (!has_published_numbers)
      output = labels_are_numbers ? parse_number<int>(name) : output_named(name, names, comparable_names);
    if (output && *output >= 0 && *output < count) {
      match.outputs[label] = *output;
    } else {
      match.unmatched.push_back(name);
    }
  }
  return match;
}

}  // namespace reelmark::tasks
