#include "tasks/counting/frame_range.hpp"

#include <cstring>
#include <numeric>
#include <set>

#include "nn/pixels.hpp"

namespace reelmark::tasks {
namespace {

constexpr int max_frames_kept = 1024;

at::Tensor fitted(ImageView image, const View& view, std::optional<FrameResizer>& frame_resizer,
                  Size& inner) {
  const Size crop = view.crop;
  if (!frame_resizer) {
    const double scale = std::min(1.0 * crop.height / image.size.height, 1.0 * crop.width / image.size.width);
    inner = {.height = std::max(1, static_cast<int>(std::lrint(scale * image.size.height))),
             .width = std::max(1, static_cast<int>(std::lrint(scale * image.size.width)))};
    frame_resizer.emplace(inner, view.filter, view.antialias);
  }
  std::vector<std::uint8_t> small(inner.bytes());
  frame_resizer->apply(image, small.data());
  at::Tensor picture = at::empty({crop.height, crop.width, rgb_bytes}, at::kByte);
  std::uint8_t* out = picture.data_ptr<std::uint8_t>();
  std::memset(out, 0, crop.bytes());
  out += rgb_bytes * ((crop.height - inner.height) / 2 * crop.width + (crop.width - inner.width) / 2);
  for (int y = 0; y < inner.height; ++y)
    std::memcpy(out + y * rgb_bytes * crop.width, &small[y * rgb_bytes * inner.width],
                rgb_bytes * inner.width);
  return picture;
}

}  // namespace

FrameRange::FrameRange(const Graph& graph, std::size_t video, int first_frame, int frames)
    : graph_(&graph), video_(video), first_frame_(first_frame), frames_(frames) {
  if (frames > max_frames_kept) return;
  std::vector<int> all(frames);
  std::iota(all.begin(), all.end(), 0);
  read(all);
}

void FrameRange::prepare(std::span<const Cycles> guesses) {
  if (frames_ <= max_frames_kept) return;
  std::set<int> wanted;
  for (const Cycles& guess : guesses) {
    for (const int frame : guess.frames(graph_->view().frames)) wanted.insert(frame);
  }
  read({wanted.lower_bound(0), wanted.lower_bound(frames_)});
}

void FrameRange::read(const std::vector<int>& wanted) {
  const std::size_t count = graph_->frame_times(video_).frames;
  std::vector<std::size_t> numbers;
  for (const int frame : wanted) numbers.push_back(std::min<std::size_t>(first_frame_ + frame, count - 1));
  pictures_.clear();
  std::optional<FrameResizer> frame_resizer;
  Size inner;
  read_frames(graph_->source(video_), count, numbers, [&](std::size_t place, ImageView image) {
    pictures_[wanted[place]] = fitted(image, graph_->view(), frame_resizer, inner);
  });
}

Inputs FrameRange::inputs(std::span<const Cycles> guesses) const {
  const View& view = graph_->view();
  Inputs inputs;
  inputs.shape = {view.frames, view.crop.height, view.crop.width, rgb_bytes};
  inputs.view = view;
  std::vector<std::vector<at::Tensor>> clips;
  for (const Cycles& guess : guesses) {
    inputs.originals.push_back(static_cast<int>(clips.size()));
    std::vector<at::Tensor>& pictures = clips.emplace_back();
    std::vector<std::uint8_t> outside;
    for (const int frame : guess.frames(view.frames)) {
      outside.push_back(frame < 0 || frame >= frames_ ? 1 : 0);
      pictures.push_back(outside.back() != 0 ? at::Tensor() : pictures_.at(frame));
    }
    inputs.arguments.push_back({at::tensor(outside).to(at::kBool)});
  }
  inputs.copy = [clips = std::move(clips), bytes = view.crop.bytes()](int index, std::uint8_t* out) {
    for (const at::Tensor& picture : clips[index])
      out = picture.defined() ? std::copy_n(picture.const_data_ptr<std::uint8_t>(), bytes, out)
                              : std::fill_n(out, bytes, 0);
  };
  return inputs;
}

at::Tensor FrameRange::clip(const Cycles& guess, bool flips, c10::Device device) const {
  const Inputs one = inputs({&guess, 1});
  const at::Tensor bytes = at::empty(one.shape, at::kByte).unsqueeze(0);
  one.copy(0, bytes.data_ptr<std::uint8_t>());
  return normalised_clips(flips ? bytes.to(device).flip(3) : bytes.to(device),
                          one.arguments[0][0].unsqueeze(0), one.view)
      .squeeze(0);
}

at::Tensor normalised_clips(const at::Tensor& bytes, const at::Tensor& outside, const View& view) {
  at::Tensor clips = nn::Pixels(bytes, view).normalised(at::kFloat);
  if (!outside.any().item<bool>()) return clips;
  // The published code pads with the mean after it has normalised.
  return at::where(outside.view({bytes.size(0), -1, 1, 1, 1}).to(clips.device()),
                   at::tensor(at::ArrayRef<double>(view.mean)).to(clips.options()), clips);
}

}  // namespace reelmark::tasks
