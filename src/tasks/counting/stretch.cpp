#include "tasks/counting/stretch.hpp"
#include <ATen/ATen.h>
#include <cstring>
#include <numeric>
#include <set>
#include "nn/pixels.hpp"
#include "engine/survey.hpp"
#include "video/frames.hpp"

namespace reelmark {
namespace {

constexpr int max_frames_kept = 1024;

at::Tensor fitted(ImageView image, const View& view, std::optional<FrameResizer>& frame_resizer, Size& inner) {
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

Stretch::Stretch(const TaskData& data, std::size_t video, int first_frame, int frames)
    : data_(&data), video_(video), first_frame_(first_frame), frames_(frames) {
  if (frames > max_frames_kept) return;
  std::vector<int> all(frames);
  std::iota(all.begin(), all.end(), 0);
  read(all);
}

void Stretch::prepare(std::span<const Cycles> guesses) {
  if (frames_ <= max_frames_kept) return;
  std::set<int> wanted;
  for (const Cycles& guess : guesses) {
    for (const int frame : guess.frames(data_->view.frames)) wanted.insert(frame);
  }
  read({wanted.lower_bound(0), wanted.lower_bound(frames_)});
}

void Stretch::read(const std::vector<int>& wanted) {
  const std::size_t count = data_->lengths->at(video_).frames;
  std::vector<std::size_t> numbers;
  for (const int frame : wanted) numbers.push_back(std::min<std::size_t>(first_frame_ + frame, count - 1));
  pictures_.clear();
  std::optional<FrameResizer> frame_resizer;
  Size inner;
  read_frames(data_->source(video_), count, numbers, [&](std::size_t place, ImageView image) {
    pictures_[wanted[place]] = fitted(image, data_->view, frame_resizer, inner);
  });
}

at::Tensor Stretch::clip(const Cycles& guess, bool flips, c10::Device device) const {
  const View& view = data_->view;
  std::vector<at::Tensor> pictures;
  std::vector<std::int64_t> outside;
  for (const int frame : guess.frames(view.frames)) {
    const bool is_inside = frame >= 0 && frame < frames_;
    if (!is_inside) outside.push_back(std::ssize(pictures));
    pictures.push_back(is_inside ? pictures_.at(frame)
                                 : at::zeros({view.crop.height, view.crop.width, rgb_bytes}, at::kByte));
  }
  const at::Tensor bytes = at::stack(pictures).to(device);
  at::Tensor clip =
      nn::Pixels((flips ? bytes.flip(2) : bytes).unsqueeze(0), view).normalised(at::kFloat).squeeze(0);
  // The published code pads with the mean after it has normalised.
  for (const std::int64_t place : outside) clip[place].copy_(at::tensor(at::ArrayRef<double>(view.mean)));
  return clip;
}

}  // namespace reelmark
