#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reelmark {

using Names = std::vector<std::string>;

// Without white space at either end, the no-break space included.
std::string trimmed(std::string_view text);
std::string lower_case(std::string_view text);

// The runs of the letters a to z, in lower case: "K400_Train" gives "k" and "train".
Names ascii_words(std::string_view text);

// Splits at LF, CRLF or CR. Element i is line i + 1.
std::vector<std::string_view> lines_of(std::string_view text);

// Orders runs of digits by value, so that frame_9 comes before frame_10.
bool natural_less(std::string_view left, std::string_view right);

// "did you mean 'x'?" if one of `known` is close to `name`, and otherwise the list of them.
std::string suggestion(std::string_view name, const Names& known);

// "1 video", "2 videos".
std::string counted(std::size_t count, std::string_view noun);

// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const std::string& name);

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

// The `name` of each entry of a table.
template <class Entries>
Names names_of(const Entries& entries) {
  Names names;
  for (const auto& entry : entries) names.emplace_back(entry.name);
  return names;
}

}  // namespace reelmark
