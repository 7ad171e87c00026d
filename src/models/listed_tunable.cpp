#include "listed_tunable.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include "reelmark/support/error.hpp"
#include "reelmark/support/random.hpp"
#include "reelmark/weights/stored_tensors.hpp"

namespace reelmark {

at::Tensor Tunable::feature_map(const TrainingPass& /*pass*/, const at::Tensor& /*clips*/) const {
  throw InputError("this network gives no map of features");
}

void ListedTunable::list(const std::string& name, std::vector<at::Tensor> pieces, Role role, int layer,
                         Draw draw) {
  sources_.push_back(
      {.weight = {.name = name, .role = role, .layer = layer}, .pieces = std::move(pieces), .draw = draw});
}

void ListedTunable::draw(const Source& source, const at::Tensor& value) const {
  const auto [kind, scale] = source.draw;
  const auto generator =
      at::make_generator<at::CPUGeneratorImpl>(RandomStream(*start_.seed, source.weight.name).next());
  if (kind == Draw::Kind::constant) value.fill_(scale);
  if (kind == Draw::Kind::normal) value.normal_(0, scale, generator);
  if (kind == Draw::Kind::uniform) value.uniform_(-scale, scale, generator);
}

std::vector<Tunable::Weight> ListedTunable::weights() const {
  start_.stamp.require_unchanged();
  std::vector<Weight> weights;
  for (const Source& source : sources_) {
    std::vector<std::int64_t> shape = source.pieces[0].sizes().vec();
    shape[0] *= std::ssize(source.pieces);
    const at::Tensor& value = weights.emplace_back(source.weight).value = at::empty(shape, at::kFloat);
    if (start_.seed) {
      draw(source, value);
      continue;
    }
    std::int64_t row = 0;
    for (const at::Tensor& piece : source.pieces) {
      value.narrow(0, row, piece.size(0)).copy_(aligned(piece));
      release_pages(piece);
      row += piece.size(0);
    }
  }
  start_.stamp.require_unchanged();
  return weights;
}

std::map<std::string, std::string> ListedTunable::texts() const {
  return {{network_text, to_text(start_.network)}};
}

}  // namespace reelmark
