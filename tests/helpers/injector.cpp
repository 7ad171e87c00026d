// Preloaded into reelmark or the example, this causes one fault at a chosen event, so that they need no
// hooks.
//   FAULT       kill, stop, warn, crash, hang, spin, slow, full, unreadable, or else a shell command
//   FAULT_ON    part of an event's name: "scan PATH" (the first look at a video's packets), "video PATH",
//               "sync PATH", "rename PATH", "collective" or "lease"
//   FAULT_AT    which of those events, from 1
//   FAULT_RANK  the rank
// With NO_LOCKS set, the file system has none, as NFS may not.
#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <tuple>
#include <utility>

namespace {

std::atomic<bool> disk_is_full = false;
thread_local bool video_is_unreadable = false;

std::string variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::string path_of(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

void strike(const std::string& fault) {
  if (fault == "kill" || fault == "stop") {
    std::raise(fault == "kill" ? SIGKILL : SIGSTOP);
  } else if (fault == "warn" || fault == "crash") {
    std::raise(fault == "warn" ? SIGUSR1 : SIGSEGV);
  } else if (fault == "hang") {
    for (;;) ::pause();
  } else if (fault == "spin" || fault == "slow") {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(fault == "slow" ? 6 : 600);
    while (std::chrono::steady_clock::now() < end) continue;
  } else if (fault == "full") {
    disk_is_full = true;
  } else if (fault == "unreadable") {
    video_is_unreadable = true;
  } else {
    const std::string command = "unset FAULT PMIX_RANK OMPI_COMM_WORLD_SIZE; " + fault;
    std::ignore = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  }
}

void event(const std::string& name) {
  static std::atomic<int> seen = 0;
  const std::string fault = variable("FAULT", "");
  const std::string_view program = program_invocation_short_name;
  if (fault.empty() || (program != "reelmark" && program != "drift")) return;
  if (variable("PMIX_RANK", "0") != variable("FAULT_RANK", "0") ||
      name.find(variable("FAULT_ON", "")) == std::string::npos)
    return;
  if (std::to_string(++seen) != variable("FAULT_AT", "1")) return;
  std::fputs("injecting a fault\n", stderr);
  strike(fault);
}

template <class Result, class... Arguments>
Result original(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

template <class... Arguments>
ssize_t unless_full(const char* name, int descriptor, Arguments... arguments) {
  if (!disk_is_full || !path_of(descriptor).ends_with(".part"))
    return original<ssize_t>(name, descriptor, arguments...);
  errno = ENOSPC;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int avformat_open_input(void* container, const char* url, void* format, void* options) {
  std::string thread;
  std::ifstream("/proc/thread-self/comm") >> thread;
  event((thread == "identifying" ? "scan " : "video ") + std::string(url));
  if (std::exchange(video_is_unreadable, false)) return -EIO;
  return original<int>(__func__, container, url, format, options);
}

int flock(int descriptor, int operation) noexcept {
  if (variable("NO_LOCKS", "").empty()) return original<int>(__func__, descriptor, operation);
  errno = ENOLCK;
  return -1;
}

int fsync(int descriptor) {
  event("sync " + path_of(descriptor));
  return original<int>(__func__, descriptor);
}

int rename(const char* from, const char* to) noexcept {
  event(std::string("rename ") + to);
  return original<int>(__func__, from, to);
}

int MPI_Iallreduce(void* in, void* out, int count, void* type, void* operation, void* ranks, void* request) {
  event("collective");
  return original<int>(__func__, in, out, count, type, operation, ranks, request);
}

int MPI_Send(void* bytes, int count, void* type, int to, int tag, void* ranks) {
  event("lease");
  return original<int>(__func__, bytes, count, type, to, tag, ranks);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return unless_full(__func__, descriptor, bytes, count);
}
ssize_t writev(int descriptor, const iovec* parts, int count) {
  return unless_full(__func__, descriptor, parts, count);
}
ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  return unless_full(__func__, descriptor, bytes, count, offset);
}
ssize_t pwrite64(int descriptor, const void* bytes, size_t count, off64_t offset) {
  return unless_full(__func__, descriptor, bytes, count, offset);
}
}
// NOLINTEND(readability-identifier-naming)
