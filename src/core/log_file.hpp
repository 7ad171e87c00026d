#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace reelmark {

// Appends text to a file, on a thread of its own. A file system that hangs then holds up no one who logs, and
// least of all the watchdog, which must still end the job.
class LogFile {
 public:
  LogFile();

  // Text waits in memory until open() has been called.
  void append(std::string_view text);
  // The file and its folder are made only once there is some text. `on_failure` gets the cause of the first
  // write that fails. That text is lost, and later text is tried again.
  void open(const std::filesystem::path& file, std::function<void(const std::string&)> on_failure);
  // Waits until all is written, but only for a few seconds.
  void flush();

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;  // The thread shares it, since one that hangs cannot be joined.
};

}  // namespace reelmark
