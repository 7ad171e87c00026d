#include "core/log_file.hpp"

#include <condition_variable>
#include <fstream>
#include <thread>
#include <utility>

namespace reelmark {
namespace {

// Closing the file each time shows the text to NFS's other hosts, and reports an exceeded quota.
bool append_to_file(const std::filesystem::path& file, std::string_view text) {
  std::error_code ignored;
  std::filesystem::create_directory(file.parent_path(), ignored);
  std::ofstream stream(file, std::ios::app | std::ios::binary);
  if (!stream) return false;
  stream << text;
  stream.close();
  return !stream.fail();
}

}  // namespace

struct LogFile::Queue {
  [[noreturn]] void write_for_ever() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return !pending.empty(); });
      const std::string text = pending;
      const std::filesystem::path target = file;
      lock.unlock();
      if (!append_to_file(target, text) && on_failure)
        std::exchange(on_failure, nullptr)(std::generic_category().message(errno));
      lock.lock();
      pending.erase(0, text.size());
      changed.notify_all();
    }
  }

  std::function<void(const std::string&)> on_failure;  // Only the thread uses it.
  std::mutex mutex;
  std::condition_variable changed;
  std::filesystem::path file;
  std::string pending;
};

LogFile::LogFile() : queue_(std::make_shared<Queue>()) {}

void LogFile::append(std::string_view text) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->pending += text;
  queue_->changed.notify_all();
}

void LogFile::open(const std::filesystem::path& file, std::function<void(const std::string&)> on_failure) {
  const std::scoped_lock lock(queue_->mutex);
  if (!std::exchange(queue_->file, file).empty()) return;
  queue_->on_failure = std::move(on_failure);
  std::thread([queue = queue_] { queue->write_for_ever(); }).detach();
}

void LogFile::flush() {
  std::unique_lock lock(queue_->mutex);
  queue_->changed.wait_for(lock, std::chrono::seconds(3),
                           [&] { return queue_->pending.empty() || queue_->file.empty(); });
}

}  // namespace reelmark
