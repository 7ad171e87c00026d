#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavcodec/bsf.h>
#include <libavformat/avformat.h>
#include <libavutil/display.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libavutil/tx.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <new>
#include <string_view>

#include "reelmark/core/layers.hpp"

namespace reelmark::video::ffmpeg {

struct Free {
  void operator()(AVPacket* packet) const noexcept { av_packet_free(&packet); }
  void operator()(AVFrame* frame) const noexcept { av_frame_free(&frame); }
  void operator()(AVCodecContext* codec) const noexcept { avcodec_free_context(&codec); }
  void operator()(AVCodecParserContext* parser) const noexcept { av_parser_close(parser); }
  void operator()(AVBSFContext* filter) const noexcept { av_bsf_free(&filter); }
  void operator()(SwsContext* scaler) const noexcept { sws_freeContext(scaler); }
  void operator()(SwrContext* resampler) const noexcept { swr_free(&resampler); }
  void operator()(AVTXContext* transform) const noexcept { av_tx_uninit(&transform); }
  void operator()(AVFormatContext* container) const noexcept;
};

// This ends the job. A VideoError would wrongly mark the video as bad.
struct OutOfMemory : std::bad_alloc {
  const char* what() const noexcept override {
    return "ran out of memory for a video's frames; give the job more, or lower --threads";
  }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

template <class T>
Owned<T> own(T* allocated) {
  if (allocated == nullptr) throw OutOfMemory();
  return Owned<T>(allocated);
}

// Silences FFmpeg's log, and keeps this thread's next error message for check() to quote.
void capture_log();

// Throws OutOfMemory if an allocation has failed on this thread since capture_log(), and FFmpeg has since
// logged an error or has now `failed`. Decoders report a failed allocation as invalid data, or only log it.
void require_memory(bool failed);

// Throws VideoError if `status` is one of FFmpeg's errors, unless lack of memory is behind it.
int check(int status, std::string_view action);

}  // namespace reelmark::video::ffmpeg
