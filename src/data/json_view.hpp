#pragma once

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::data {

class JsonFile;

// A value in a JsonFile, which must outlive it. Asking for the wrong type throws an InputError that gives the
// value's path of keys.
class JsonView {
 public:
  bool is_list() const;
  bool is_object() const;
  // A null counts as absent.
  std::optional<JsonView> find(std::string_view key) const;
  JsonView at(std::string_view key) const;
  std::vector<std::pair<std::string_view, JsonView>> members() const;
  std::vector<JsonView> items() const;
  // Empty if the key is absent.
  std::vector<JsonView> items_of(std::string_view key) const;

  std::string_view text() const;
  std::string_view text_of(std::string_view key) const;
  // Text or a number, written out. Empty for any other kind.
  std::optional<std::string> spelling() const;
  // Numbers may be in quotes, as the Perception Test's submissions have them.
  double number() const;
  int whole() const;  // Not negative.
  bool flag() const;
  template <std::size_t count>
  std::array<double, count> numbers() const {
    std::array<double, count> values{};
    fill(values);
    return values;
  }

  [[noreturn]] void reject(std::string_view cause) const;

 private:
  friend class JsonFile;
  // simdjson's element. Its header takes seconds to compile, so only one file includes it.
  using Element = std::array<std::uintptr_t, 2>;

  JsonView(const JsonFile* file, Element element) : file_(file), element_(element) {}
  void fill(std::span<double> values) const;
  [[noreturn]] void expected(std::string_view what) const;

  const JsonFile* file_;
  Element element_;
};

// For files of many megabytes, which Json reads too slowly.
class JsonFile : boost::noncopyable {
 public:
  // Throws InputError.
  explicit JsonFile(const std::filesystem::path& path);
  // With `text` in place of what the file holds.
  JsonFile(std::filesystem::path path, const std::string& text);
  ~JsonFile();

  const std::filesystem::path& path() const { return path_; }
  JsonView root() const;

 private:
  struct Document;

  std::filesystem::path path_;
  std::unique_ptr<Document> document_;
};

}  // namespace reelmark::data
