#include "video/ffmpeg.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include "core/error.hpp"
#include "core/text.hpp"
#include "video/reader.hpp"

namespace reelmark {
namespace ffmpeg {
namespace {

thread_local std::array<char, 200> complaint{};
thread_local bool was_refused_memory = false;
thread_local bool has_complained_since = false;

void remember_complaint(void* /*source*/, int level, const char* format, va_list arguments) {
  was_refused_memory |= errno == ENOMEM;
  has_complained_since |= was_refused_memory && level <= AV_LOG_ERROR;
  if (level <= AV_LOG_ERROR && complaint[0] == '\0') {
    std::vsnprintf(complaint.data(), complaint.size(), format, arguments);
  }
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

void start_listening() {
  static std::once_flag installed;
  std::call_once(installed, av_log_set_callback, remember_complaint);
  complaint[0] = '\0';
  was_refused_memory = has_complained_since = false;
  errno = 0;
}

void require_memory(bool failed) {
  was_refused_memory |= errno == ENOMEM;
  if (has_complained_since || (was_refused_memory && failed)) throw OutOfMemory();
}

int check(int status, std::string_view action) {
  require_memory(status < 0);
  if (status >= 0) return status;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
  av_strerror(status, reason.data(), reason.size());
  fail<VideoError>("{}: {}", action, complaint[0] != '\0' ? trimmed(complaint.data()) : reason.data());
}

}  // namespace ffmpeg

std::string decoder_version() { return av_version_info(); }

}  // namespace reelmark
