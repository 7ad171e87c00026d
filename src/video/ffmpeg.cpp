#include "video/ffmpeg.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::video {
namespace ffmpeg {
namespace {

thread_local std::array<char, 200> first_error{};
thread_local bool allocation_failed = false;
thread_local bool logged_error_since = false;

void on_log_message(void* /*source*/, int level, const char* format, va_list arguments) {
  allocation_failed |= errno == ENOMEM;
  logged_error_since |= allocation_failed && level <= AV_LOG_ERROR;
  if (level <= AV_LOG_ERROR && first_error[0] == '\0')
    std::vsnprintf(first_error.data(), first_error.size(), format, arguments);
}

}  // namespace

void Free::operator()(AVFormatContext* container) const noexcept {
  if (container->oformat == nullptr) {
    avformat_close_input(&container);
  } else {
    avio_closep(&container->pb);
    avformat_free_context(container);
  }
}

void capture_log() {
  static std::once_flag installed;
  std::call_once(installed, av_log_set_callback, on_log_message);
  first_error[0] = '\0';
  allocation_failed = logged_error_since = false;
  errno = 0;
}

void require_memory(bool failed) {
  allocation_failed |= errno == ENOMEM;
  if (logged_error_since || (allocation_failed && failed)) throw OutOfMemory();
}

int check(int status, std::string_view action) {
  require_memory(status < 0);
  if (status >= 0) return status;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
  av_strerror(status, reason.data(), reason.size());
  fail<VideoError>("{}: {}", action, first_error[0] != '\0' ? trimmed(first_error.data()) : reason.data());
}

}  // namespace ffmpeg

std::string decoder_version() { return av_version_info(); }

}  // namespace reelmark::video
