#pragma once

#include <sys/types.h>

#include "helpers/files.hpp"

namespace reelmark::test {

// A process on a pseudo-terminal, and what a terminal would show of its output.
class Terminal : boost::noncopyable {
 public:
  // `child` runs in a process of its own.
  Terminal(int columns, const std::function<void()>& child);
  // Runs a shell command in `folder`.
  Terminal(int columns, const Scratch& folder, const std::string& command);
  ~Terminal();

  // Reads until the condition holds, or the screen shows the text. Throws if the process ends first.
  void wait_until(const std::function<bool()>& condition);
  void wait_for(const std::string& text);
  // Reads to the end, and returns the exit code.
  int finish();

  void type(const std::string& keys) const;
  void resize(int columns) const;
  pid_t process() const { return process_; }

  // Each line that has been shown and not erased, without wrapping.
  Names lines() const;
  std::string screen() const { return fmt::to_string(fmt::join(lines(), "\n")); }
  std::size_t width_of_line(std::size_t line) const { return cells_.at(line).size(); }

 private:
  bool read_more();
  void interpret();

  int descriptor_ = -1;
  pid_t process_ = 0;
  std::string unread_;
  std::vector<Names> cells_ = {{}};  // A wide character is followed by an empty cell.
  std::size_t row_ = 0;
  std::size_t column_ = 0;
};

}  // namespace reelmark::test
