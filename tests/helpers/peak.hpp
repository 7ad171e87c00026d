#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers/program.hpp"

namespace reelmark::test {

// The most memory, in KiB, that a command takes in `folder`. It must succeed.
inline long peak_memory_of(const Scratch& folder, const std::string& command) {
  const std::string line = fmt::format("cd {} && exec {} >log 2>&1", shell_word(folder.path()), command);
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::execl("/bin/sh", "sh", "-c", line.c_str(), nullptr));
  int status = 0;
  rusage usage{};
  ::wait4(child, &status, 0, &usage);
  EXPECT_EQ(status, 0) << read_bytes(folder / "log");
  return usage.ru_maxrss;
}

}  // namespace reelmark::test
