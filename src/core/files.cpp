#include "core/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <chrono>
#include <fstream>
#include <random>
#include <system_error>

#include "core/activity.hpp"
#include "core/file_stat.hpp"
#include "core/limits.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

InputFile::InputFile(const fs::path& path) : path_(path) {
  // Check the type first, because opening a named pipe would block.
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) fail<InputError>("{}: {}", path.string(), error.message());
  if (!fs::is_regular_file(status)) fail<InputError>("{}: not a regular file", path.string());
  size_ = fs::file_size(path);
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail<InputError>("{}: {}", path.string(), last_error());
}

InputFile::~InputFile() { ::close(descriptor_); }

std::string InputFile::read(std::size_t offset, std::size_t count) const {
  const Activity reading;
  std::string bytes(count, '\0');
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = ::pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    if (got <= 0) fail("{}: {}", path_.string(), got < 0 ? last_error() : "it shrank while being read");
    done += static_cast<std::size_t>(got);
  }
  return bytes;
}

MappedFile::MappedFile(const fs::path& path) {
  const InputFile file(path);
  if (file.size() == 0) return;
  void* address = ::mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED) fail("{}: {}", path.string(), last_error());
  address_ = address;
  size_ = file.size();
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) ::munmap(address_, size_);
}

AtomicFile::AtomicFile(const fs::path& destination)
    : destination_(fs::absolute(destination)),
      temporary_(destination_.parent_path() / ("." + unique_name() + ".part")) {
  fs::create_directories(destination_.parent_path());
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  fs::remove(temporary_, ignored);
}

void AtomicFile::commit() {
  const Activity writing;
  if (::fsync(InputFile(temporary_).descriptor()) != 0)
    fail("cannot write {}: {}", destination_.string(), last_error());
  fs::rename(temporary_, destination_);
}

std::string read_bytes(const fs::path& file) {
  const InputFile input(file);
  return input.read(0, input.size());
}

std::string read_text(const fs::path& file) {
  namespace utf = boost::nowide::utf;
  require_size(file, max_text_bytes);
  std::string text = read_bytes(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (auto position = text.begin(); position != text.end();) {
    const auto start = position;
    const utf::code_point character = utf::utf_traits<char>::decode(position, text.end());
    if (character == utf::illegal || character == utf::incomplete || character == 0)
      fail<InputError>("{}:{}: this is not UTF-8 text; save the file as UTF-8", file.string(),
                       1 + std::count(text.begin(), start, '\n'));
  }
  return text;
}

void write_atomically(const fs::path& file, std::string_view bytes) {
  AtomicFile atomic(file);
  const Activity writing;
  std::ofstream stream(atomic.temporary(), std::ios::binary);
  stream << bytes;
  stream.close();
  if (!stream) fail("cannot write {}: {}", file.string(), last_error());
  atomic.commit();
}

void require_writable(const fs::path& folder) {
  try {
    const fs::path probe = folder / ("." + unique_name());
    write_atomically(probe, "\n");
    fs::remove(probe);
  } catch (const fs::filesystem_error& error) {
    fail<InputError>("cannot write to {}: {}", folder.string(), error.code().message());
  } catch (const std::runtime_error& error) {
    throw InputError(error.what());
  }
}

std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::string unique_name() {
  using std::chrono::microseconds;
  const auto now = duration_cast<microseconds>(std::chrono::system_clock::now().time_since_epoch());
  std::random_device entropy;
  return fmt::format("{:014x}-{:08x}{:08x}", now.count(), entropy(), entropy());
}

FileStat::FileStat(const std::vector<std::filesystem::path>& files) {
  for (const std::filesystem::path& file : files) files_.emplace_back(file, facts_of(file));
}

FileStat::Facts FileStat::facts_of(const std::filesystem::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {};
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

void FileStat::require_unchanged() const {
  for (const auto& [file, facts] : files_) {
    if (facts_of(file) != facts) fail<InputError>("{}: changed while it was being read", file.string());
  }
}

}  // namespace reelmark
