#include "ffmpeg.hpp"

#include <array>
#include <cstdio>
#include <mutex>

#include "reelmark/support/error.hpp"
#include "reelmark/support/text.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark {
namespace ffmpeg {
namespace {

thread_local std::array<char, 200> complaint{};

void remember_complaint(void* /*source*/, int level, const char* format, va_list arguments) {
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
}

int check(int status, std::string_view action) {
  if (status >= 0) return status;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
  av_strerror(status, reason.data(), reason.size());
  fail<VideoError>("{}: {}", action, complaint[0] != '\0' ? trimmed(complaint.data()) : reason.data());
}

}  // namespace ffmpeg

std::string decoder_version() { return av_version_info(); }

}  // namespace reelmark
