#pragma once

#include <boost/core/noncopyable.hpp>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace reelmark {

namespace fs = std::filesystem;

// An open file descriptor. Throws InputError if `path` is not a readable regular file.
class InputFile : boost::noncopyable {
 public:
  explicit InputFile(const fs::path& path);
  ~InputFile();

  std::size_t size() const { return size_; }
  std::string read(std::size_t offset, std::size_t count) const;
  int descriptor() const { return descriptor_; }

 private:
  fs::path path_;
  int descriptor_ = -1;
  std::size_t size_ = 0;
};

// A file's bytes, read from disk only where they are touched.
class MappedFile : boost::noncopyable {
 public:
  explicit MappedFile(const fs::path& path);
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

// A file that appears whole or not at all: write to temporary(), close it, then commit().
class AtomicFile : boost::noncopyable {
 public:
  explicit AtomicFile(const fs::path& destination);
  ~AtomicFile();

  const fs::path& temporary() const { return temporary_; }
  void commit();

 private:
  fs::path destination_;
  fs::path temporary_;
};

std::string read_bytes(const fs::path& file);

// UTF-8 text without its byte-order mark. Any other encoding is an InputError that names the line.
std::string read_text(const fs::path& file);

void write_atomically(const fs::path& file, std::string_view bytes);

// Creates the folder and tries a write, so that a read-only one is found before long work starts.
void require_writable(const fs::path& folder);

// The files of a folder with this extension, sorted. Empty if there is no such folder.
std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension);

// A name that no other process will pick. Later names sort after earlier ones.
std::string unique_name();

}  // namespace reelmark
