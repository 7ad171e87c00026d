// NVDEC through its own API. FFmpeg's wrapper makes a new decoder for each video, and never asks whether a
// picture was damaged.
#include "video/nvdec.hpp"

// A missing library is reported by the caller.
#define FFNV_LOG_FUNC(context, ...) static_cast<void>(context)
#define FFNV_DEBUG_LOG_FUNC(context, ...)
#include <ffnvcodec/dynlink_loader.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <thread>

#include "core/threads.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::video {
namespace {

// One session feeds an engine while the other's thread converts frames.
constexpr unsigned sessions_per_engine = 2;
// Surfaces beyond those that the stream needs, so that the engine can work ahead of the thread.
constexpr unsigned spare_surfaces = 4;
constexpr double max_picture_seconds = 30;

// Owns a handle of the driver's.
template <class Handle>
using Held = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

// The driver's libraries, and the context that LibTorch also uses on one GPU.
class Driver : private boost::noncopyable {
 public:
  explicit Driver(int gpu) {
    CudaFunctions* cuda_table = nullptr;
    cuda_load_functions(&cuda_table, nullptr);
    cuda = {cuda_table, [](CudaFunctions* table) { cuda_free_functions(&table); }};
    CuvidFunctions* cuvid_table = nullptr;
    cuvid_load_functions(&cuvid_table, nullptr);
    cuvid = {cuvid_table, [](CuvidFunctions* table) { cuvid_free_functions(&table); }};
    if (!cuda || !cuvid || cuvid->cuvidGetDecoderCaps == nullptr)
      throw HardwareError("the driver's library libnvcuvid.so.1 cannot be loaded");

    CUdevice device = 0;
    CUcontext primary = nullptr;
    check(cuda->cuInit(0), "cuInit");
    check(cuda->cuDeviceGet(&device, gpu), "cuDeviceGet");
    check(cuda->cuDevicePrimaryCtxRetain(&primary, device), "cuDevicePrimaryCtxRetain");
    context_ = {primary, [this, device](CUcontext) { cuda->cuDevicePrimaryCtxRelease(device); }};

    const Held<CUcontext> current = enter();
    check(cuvid->cuvidGetDecoderCaps(&limits), "cuvidGetDecoderCaps");
    if (limits.bIsSupported == 0) throw HardwareError("the GPU has no H.264 decoder");
  }

  void check(CUresult status, const char* call) const {
    if (status == CUDA_SUCCESS) return;
    const char* name = nullptr;
    cuda->cuGetErrorName(status, &name);
    fail<HardwareError>("{} gave {}", call, name != nullptr ? name : "an unknown error");
  }

  // The context is the calling thread's while the result lives.
  Held<CUcontext> enter() const {
    cuda->cuCtxPushCurrent(context_.get());
    return {context_.get(), [this](CUcontext context) { cuda->cuCtxPopCurrent(&context); }};
  }

  // FFmpeg's table lacks the functions for pinned memory.
  Held<std::uint8_t*> pinned(std::size_t bytes) const {
    const auto allocate =
        reinterpret_cast<CUresult (*)(std::uint8_t**, std::size_t)>(::dlsym(cuda->lib, "cuMemAllocHost_v2"));
    const auto release = reinterpret_cast<CUresult (*)(void*)>(::dlsym(cuda->lib, "cuMemFreeHost"));
    std::uint8_t* memory = nullptr;
    check(allocate(&memory, bytes), "cuMemAllocHost");
    return {memory, release};
  }

  Held<CudaFunctions*> cuda;
  Held<CuvidFunctions*> cuvid;
  CUVIDDECODECAPS limits{.eCodecType = cudaVideoCodec_H264, .eChromaFormat = cudaVideoChromaFormat_420};

 private:
  Held<CUcontext> context_;
};

// What a session keeps from one video to the next. The driver's context must be current for every call.
class Surfaces {
 public:
  explicit Surfaces(const Driver& driver) : driver_(&driver) {
    CUstream made = nullptr;
    driver.check(driver.cuda->cuStreamCreate(&made, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
    stream_ = {made, driver.cuda->cuStreamDestroy};
  }

  // Returns how many surfaces the parser may use.
  unsigned prepare(const CUVIDEOFORMAT& format) {
    const unsigned width = format.coded_width;
    const unsigned height = format.coded_height;
    const CUVIDDECODECAPS& limits = driver_->limits;
    if (width < limits.nMinWidth || height < limits.nMinHeight || width > limits.nMaxWidth ||
        height > limits.nMaxHeight || width / 16 * (height / 16) > limits.nMaxMBCount)
      throw UnsupportedStream("a size beyond the hardware's limits");
    if (format.progressive_sequence == 0) throw UnsupportedStream("interlaced pictures");

    const unsigned needed = format.min_num_decode_surfaces + spare_surfaces;
    if (!decoder_ || width > made_.ulMaxWidth || height > made_.ulMaxHeight ||
        needed > made_.ulNumDecodeSurfaces) {
      create(width, height, needed);
    } else if (width != format_.coded_width || height != format_.coded_height) {
      CUVIDRECONFIGUREDECODERINFO change{
          .ulWidth = width,
          .ulHeight = height,
          .ulTargetWidth = width,
          .ulTargetHeight = height,
          .ulNumDecodeSurfaces = static_cast<unsigned>(made_.ulNumDecodeSurfaces),
          .display_area = {.right = static_cast<short>(width), .bottom = static_cast<short>(height)}};
      driver_->check(driver_->cuvid->cuvidReconfigureDecoder(decoder_.get(), &change),
                     "cuvidReconfigureDecoder");
    }
    format_ = format;
    return made_.ulNumDecodeSurfaces;
  }

  void start(CUVIDPICPARAMS& picture) {
    driver_->check(driver_->cuvid->cuvidDecodePicture(decoder_.get(), &picture), "cuvidDecodePicture");
    ++unfinished_;
  }

  bool is_busy() const { return unfinished_ > 0; }

  // Waits for the picture, and throws if it is damaged.
  void finish(int surface) {
    CUVIDGETDECODESTATUS status{};
    for (const Stopwatch clock; clock.seconds() < max_picture_seconds;) {
      driver_->check(driver_->cuvid->cuvidGetDecodeStatus(decoder_.get(), surface, &status),
                     "cuvidGetDecodeStatus");
      if (status.decodeStatus != cuvidDecodeStatus_InProgress) break;
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
    if (status.decodeStatus == cuvidDecodeStatus_Error ||
        status.decodeStatus == cuvidDecodeStatus_Error_Concealed)
      throw DamagedPicture("a picture is damaged");
    if (status.decodeStatus != cuvidDecodeStatus_Success)
      fail<HardwareError>("a picture has the status {}", static_cast<int>(status.decodeStatus));
    --unfinished_;
  }

  ffmpeg::Owned<AVFrame> download(int surface) {
    const CudaFunctions& cuda = *driver_->cuda;
    CUVIDPROCPARAMS processing{.progressive_frame = 1, .output_stream = stream_.get()};
    CUdeviceptr address = 0;
    unsigned pitch = 0;
    driver_->check(driver_->cuvid->cuvidMapVideoFrame(decoder_.get(), surface, &address, &pitch, &processing),
                   "cuvidMapVideoFrame");
    Held<CUdeviceptr*> mapped(&address, [this](const CUdeviceptr* at) {
      driver_->cuvid->cuvidUnmapVideoFrame(decoder_.get(), *at);
    });
    const std::size_t bytes = std::size_t{pitch} * format_.coded_height * 3 / 2;
    if (bytes > staging_bytes_) {
      staging_ = driver_->pinned(bytes);
      staging_bytes_ = bytes;
    }
    driver_->check(cuda.cuMemcpyDtoHAsync(staging_.get(), address, bytes, stream_.get()), "cuMemcpyDtoH");
    driver_->check(cuda.cuStreamSynchronize(stream_.get()), "cuStreamSynchronize");
    mapped.reset();
    return planar(pitch);
  }

 private:
  // It only ever grows, so a session soon stops making decoders.
  void create(unsigned width, unsigned height, unsigned surfaces) {
    decoder_.reset();
    made_ = {.ulWidth = width,
             .ulHeight = height,
             .ulNumDecodeSurfaces = std::max<tcu_ulong>(surfaces, made_.ulNumDecodeSurfaces),
             .CodecType = cudaVideoCodec_H264,
             .ChromaFormat = cudaVideoChromaFormat_420,
             .ulCreationFlags = cudaVideoCreate_PreferCUVID,
             .ulMaxWidth = std::max<tcu_ulong>(width, made_.ulMaxWidth),
             .ulMaxHeight = std::max<tcu_ulong>(height, made_.ulMaxHeight),
             .display_area = {.right = static_cast<short>(width), .bottom = static_cast<short>(height)},
             .OutputFormat = cudaVideoSurfaceFormat_NV12,
             .DeinterlaceMode = cudaVideoDeinterlaceMode_Weave,
             .ulTargetWidth = width,
             .ulTargetHeight = height,
             .ulNumOutputSurfaces = 1};
    CUvideodecoder made = nullptr;
    driver_->check(driver_->cuvid->cuvidCreateDecoder(&made, &made_), "cuvidCreateDecoder");
    decoder_ = {made, driver_->cuvid->cuvidDestroyDecoder};
  }

  // The shown part of the staged NV12 picture. swscale would convert NV12 itself with other rounding.
  ffmpeg::Owned<AVFrame> planar(std::ptrdiff_t pitch) const {
    const auto [left, top, right, bottom] = format_.display_area;
    auto frame = ffmpeg::own(av_frame_alloc());
    frame->format = AV_PIX_FMT_YUV420P;
    frame->width = right - left;
    frame->height = bottom - top;
    if (av_frame_get_buffer(frame.get(), 0) < 0) throw ffmpeg::OutOfMemory();
    const std::uint8_t* luma = staging_.get() + top * pitch + left;
    for (std::ptrdiff_t y = 0; y < frame->height; ++y)
      std::memcpy(frame->data[0] + y * frame->linesize[0], luma + y * pitch, frame->width);
    const std::uint8_t* chroma = staging_.get() + (format_.coded_height + top / 2) * pitch + left;
    const std::ptrdiff_t pairs = frame->width / 2;
    for (std::ptrdiff_t y = 0; y < frame->height / 2; ++y, chroma += pitch) {
      std::uint8_t* u = frame->data[1] + y * frame->linesize[1];
      std::uint8_t* v = frame->data[2] + y * frame->linesize[2];
      for (std::ptrdiff_t x = 0; x < pairs; ++x) {
        u[x] = chroma[2 * x];
        v[x] = chroma[2 * x + 1];
      }
    }
    return frame;
  }

  const Driver* driver_;
  Held<CUstream> stream_;
  Held<CUvideodecoder> decoder_;
  CUVIDDECODECREATEINFO made_{};
  CUVIDEOFORMAT format_{};
  Held<std::uint8_t*> staging_;
  std::size_t staging_bytes_ = 0;
  int unfinished_ = 0;
};

// One video on its way through NVDEC's parser, which calls back within send().
class Parser : private boost::noncopyable {
 public:
  Parser(const Driver& driver, Surfaces& surfaces, const AVStream& stream, const HardwareDecoder::Take& take)
      : driver_(&driver), surfaces_(&surfaces), take_(&take) {
    AVBSFContext* filter = nullptr;
    const AVBitStreamFilter* annex_b = av_bsf_get_by_name("h264_mp4toannexb");
    if (annex_b == nullptr) throw HardwareError("this FFmpeg lacks the filter h264_mp4toannexb");
    av_bsf_alloc(annex_b, &filter);
    filter_ = ffmpeg::own(filter);
    if (avcodec_parameters_copy(filter->par_in, stream.codecpar) < 0 || av_bsf_init(filter) < 0)
      throw UnsupportedStream("unreadable parameters");

    CUVIDPARSERPARAMS parameters{
        .CodecType = cudaVideoCodec_H264,
        .ulMaxNumDecodeSurfaces = 1,  // Until the sequence's header is read.
        .ulErrorThreshold = 100,      // A damaged picture is decoded too, and so reported.
        .pUserData = this,
        .pfnSequenceCallback = call_back<&Parser::on_sequence>,
        .pfnDecodePicture = call_back<&Parser::on_picture>};
    CUvideoparser made = nullptr;
    driver.check(driver.cuvid->cuvidCreateVideoParser(&made, &parameters), "cuvidCreateVideoParser");
    parser_ = {made, driver.cuvid->cuvidDestroyVideoParser};
  }

  void send(HardwareDecoder::CodedPicture coded) {
    const auto packet = ffmpeg::own(av_packet_clone(coded.packet));
    if (av_bsf_send_packet(filter_.get(), packet.get()) < 0 ||
        av_bsf_receive_packet(filter_.get(), packet.get()) < 0)
      throw HardwareError("a packet is malformed");
    skip_ = coded.skip;
    CUVIDSOURCEDATAPACKET data{.flags = CUVID_PKT_ENDOFPICTURE,
                               .payload_size = static_cast<tcu_ulong>(packet->size),
                               .payload = packet->data};
    const CUresult status = driver_->cuvid->cuvidParseVideoData(parser_.get(), &data);
    if (failure_) std::rethrow_exception(failure_);
    driver_->check(status, "cuvidParseVideoData");
    if (pictures_ != ++packets_) throw HardwareError("a packet does not hold one picture");
  }

  void drain() {
    while (!started_.empty()) finish_oldest();
  }

 private:
  struct Started {
    int surface;
    std::size_t packet;
    bool is_wanted;
  };

  // An exception must not pass through the driver's code.
  template <auto Method, class Argument>
  static int call_back(void* own, Argument* argument) noexcept {
    auto& parser = *static_cast<Parser*>(own);
    try {
      return parser.failure_ ? 0 : (parser.*Method)(*argument);
    } catch (...) {
      parser.failure_ = std::current_exception();
      return 0;
    }
  }

  int on_sequence(const CUVIDEOFORMAT& format) {
    if (pictures_ > 0) throw UnsupportedStream("parameters that change midway");
    return static_cast<int>(surfaces_->prepare(format));
  }

  int on_picture(CUVIDPICPARAMS& picture) {
    const std::size_t packet = pictures_++;
    if (skip_ == AVDISCARD_ALL || (skip_ == AVDISCARD_NONREF && picture.ref_pic_flag == 0)) return 1;
    while (std::ranges::count(started_, picture.CurrPicIdx, &Started::surface) > 0) finish_oldest();
    surfaces_->start(picture);
    started_.push_back(
        {.surface = picture.CurrPicIdx, .packet = packet, .is_wanted = skip_ == AVDISCARD_DEFAULT});
    return 1;
  }

  void finish_oldest() {
    const Started oldest = started_.front();
    started_.pop_front();
    surfaces_->finish(oldest.surface);
    if (oldest.is_wanted) (*take_)(oldest.packet, surfaces_->download(oldest.surface));
  }

  const Driver* driver_;
  Surfaces* surfaces_;
  const HardwareDecoder::Take* take_;
  ffmpeg::Owned<AVBSFContext> filter_;
  Held<CUvideoparser> parser_;
  AVDiscard skip_ = AVDISCARD_ALL;  // For the packet that is being parsed.
  std::size_t packets_ = 0;
  std::size_t pictures_ = 0;
  std::deque<Started> started_;
  std::exception_ptr failure_;
};

class NvdecSession final : public HardwareDecoder {
 public:
  explicit NvdecSession(std::shared_ptr<const Driver> driver) : driver_(std::move(driver)) {}

  ~NvdecSession() override {
    const Held<CUcontext> current = driver_->enter();
    surfaces_.reset();
  }

  void decode(const AVStream& stream, const Next& next, const Take& take) override {
    const Held<CUcontext> current = driver_->enter();
    if (!surfaces_) surfaces_.emplace(*driver_);
    try {
      Parser parser(*driver_, *surfaces_, stream, take);
      while (const std::optional<CodedPicture> coded = next()) parser.send(*coded);
      parser.drain();
    } catch (const UnsupportedStream&) {
      if (surfaces_->is_busy()) surfaces_.reset();
      throw;
    } catch (...) {
      surfaces_.reset();  // The next video must not inherit a decoder in an unknown state.
      throw;
    }
  }

 private:
  std::shared_ptr<const Driver> driver_;
  std::optional<Surfaces> surfaces_;
};

}  // namespace

HardwareDecoders nvdec_sessions(int gpu) {
  const auto driver = std::make_shared<const Driver>(gpu);
  HardwareDecoders sessions(std::size_t{sessions_per_engine} *
                            std::max<unsigned>(1, driver->limits.nNumNVDECs));
  for (auto& session : sessions) session = std::make_unique<NvdecSession>(driver);
  return sessions;
}

}  // namespace reelmark::video
