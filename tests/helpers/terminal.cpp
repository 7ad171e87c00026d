#include "helpers/terminal.hpp"

#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cwchar>

#include "core/threads.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {
namespace {

winsize window_of(int columns) { return {.ws_row = 24, .ws_col = static_cast<unsigned short>(columns)}; }

}  // namespace

Terminal::Terminal(int columns, const std::function<void()>& child) {
  std::setlocale(LC_CTYPE, "C.UTF-8");  // The C library then gives the characters' widths.
  const winsize window = window_of(columns);
  process_ = ::forkpty(&descriptor_, nullptr, nullptr, &window);
  if (process_ < 0) throw std::runtime_error("cannot open a pseudo-terminal");
  if (process_ > 0) return;
  ::setenv("TERM", "xterm", 1);
  child();
  std::_Exit(0);
}

Terminal::Terminal(int columns, const Scratch& folder, const std::string& command)
    : Terminal(columns, [line = fmt::format("cd {} && exec env {}", shell_word(folder.path()), command)] {
        ::execlp("sh", "sh", "-c", line.c_str(), nullptr);
      }) {}

Terminal::~Terminal() {
  if (process_ > 0) {
    ::kill(process_, SIGKILL);
    ::waitpid(process_, nullptr, 0);
  }
  ::close(descriptor_);
}

bool Terminal::read_more() {
  pollfd waited{.fd = descriptor_, .events = POLLIN};
  if (::poll(&waited, 1, 10) == 0) return true;
  std::array<char, 4096> bytes{};
  const ssize_t got = ::read(descriptor_, bytes.data(), bytes.size());
  if (got <= 0) return false;
  unread_.append(bytes.data(), got);
  interpret();
  return true;
}

void Terminal::interpret() {
  while (!unread_.empty()) {
    std::size_t length = 1;
    if (unread_[0] == '\033') {
      length = unread_.find_first_of("AJK") + 1;
      if (length == 0) return;
      const char action = unread_[length - 1];
      if (action == 'A') row_ -= std::stoul(unread_.substr(2));
      if (action != 'A') cells_.at(row_).resize(column_, " ");
      if (action == 'J') cells_.resize(row_ + 1);
    } else if (unread_[0] == '\r') {
      column_ = 0;
    } else if (unread_[0] == '\n') {
      cells_.resize(std::max(cells_.size(), ++row_ + 1));
    } else {
      wchar_t character = 0;
      std::mbstate_t state{};
      length = std::mbrtowc(&character, unread_.data(), unread_.size(), &state);
      if (length > unread_.size()) return;
      Names& row = cells_.at(row_);
      const int width = ::wcwidth(character);
      row.resize(std::max(row.size(), column_ + width), " ");
      for (int cell = 0; cell < width; ++cell) row[column_++].clear();
      row.at(column_ - std::max(1, width)) += unread_.substr(0, length);
    }
    unread_.erase(0, length);
  }
}

void Terminal::wait_until(const std::function<bool()>& condition) {
  for (const Stopwatch clock; !condition();) {
    if (!read_more() || clock.seconds() > 90) throw std::runtime_error("waited in vain, with:\n" + screen());
  }
}

void Terminal::wait_for(const std::string& text) {
  wait_until([&] { return occurrences(screen(), text) > 0; });
}

int Terminal::finish() {
  while (read_more()) continue;
  int status = 0;
  ::waitpid(std::exchange(process_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Terminal::type(const std::string& keys) const {
  std::ignore = ::write(descriptor_, keys.data(), keys.size());
}

void Terminal::resize(int columns) const {
  const winsize window = window_of(columns);
  ::ioctl(descriptor_, TIOCSWINSZ, &window);
}

Names Terminal::lines() const {
  Names texts;
  for (const Names& row : cells_) texts.push_back(fmt::to_string(fmt::join(row, "")));
  while (!texts.empty() && texts.back().empty()) texts.pop_back();
  return texts;
}

}  // namespace reelmark::test
