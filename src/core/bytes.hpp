#pragma once

#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace reelmark {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

template <std::ranges::contiguous_range Range>
  requires Plain<std::ranges::range_value_t<Range>>
std::string_view bytes_of(const Range& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <Plain T>
std::vector<T> values_from(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

}  // namespace reelmark
