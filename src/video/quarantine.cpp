#include "video/quarantine.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <set>

#include "core/files.hpp"
#include "core/log.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/hash.hpp"

namespace reelmark::video {
namespace {

constexpr std::string_view format_line = "reelmark quarantine 1\n";
constexpr const char* extension = ".txt";

fs::path folder;
std::set<fs::path> records;
std::array<struct sigaction, NSIG> earlier_actions;

void write_all(int descriptor, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (::write(descriptor, part.data(), part.size()) < 0) return;
  }
}

// Safe in a signal handler.
void write_record(const char* file, const Activity& video, std::string_view cause) {
  ::mkdir(folder.c_str(), 0777);
  const int descriptor = ::open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  write_all(descriptor, {format_line, video.subject(), "\n", cause, "\n"});
  ::close(descriptor);
}

void on_crash(int signal) {
  if (const Activity* video = Activity::current_video()) {
    write_record(video->key().c_str(), *video, "crashed");
    log_crash({video->subject(), ": crashed the decoder; the same command goes on without it"});
  }
  ::sigaction(signal, &earlier_actions[signal], nullptr);
  ::raise(signal);
}

// The name depends on the file's size and time and on FFmpeg's version, so a change in any gives a new try.
fs::path record_of(const VideoSource& source) {
  std::error_code ignored;
  const std::string facts =
      fmt::format("{} {} {} {} {} {}", fs::absolute(source.path).string(), source.segment.start,
                  source.segment.end, fs::file_size(source.path, ignored),
                  fs::last_write_time(source.path, ignored).time_since_epoch().count(), decoder_version());
  return folder / (digest_of(facts).hex() + extension);
}

}  // namespace

void open_quarantine(const fs::path& cache) {
  folder = fs::absolute(cache) / "quarantine";
  const std::vector<fs::path> files = files_in(folder, extension);
  records = {files.begin(), files.end()};
  static std::once_flag installed;
  std::call_once(installed, [] {
    for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) {
      struct sigaction action{};
      action.sa_handler = on_crash;
      ::sigaction(signal, &action, &earlier_actions.at(signal));
    }
  });
}

std::string record_stall(const Activity& video, bool spinning) {
  const fs::path suspicion = fs::path(video.key()).replace_extension(".once");
  const bool set_aside = spinning || ::access(suspicion.c_str(), F_OK) == 0;
  write_record(set_aside ? video.key().c_str() : suspicion.c_str(), video, "stalled");
  return fmt::format("{}: stalled the decoder; the same command {}", video.subject(),
                     set_aside ? "goes on without it" : "tries it once more");
}

Activity decoding(const VideoSource& source) {
  if (folder.empty()) return Activity(source.path);
  const fs::path record = record_of(source);
  if (records.contains(record)) {
    ::utimensat(AT_FDCWD, record.c_str(), nullptr, 0);  // Pruning goes by the last use.
    fail<VideoError>("crashed or stalled the decoder in an earlier run; delete {} to try it again",
                     record.string());
  }
  return Activity(source.path, record);
}

}  // namespace reelmark::video
