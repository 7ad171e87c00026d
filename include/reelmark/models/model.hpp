#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "reelmark/models/backbone.hpp"
#include "reelmark/support/setting.hpp"
#include "reelmark/weights/checkpoint.hpp"

namespace reelmark {

struct Recognised;
class Tunable;

// An architecture with weights that are known to fit it exactly.
class Model {
 public:
  struct PatchShape {
    std::int64_t patch;  // Its side, in pixels.
    std::int64_t width;  // Of a token.
  };

  enum class Family : std::uint8_t { other, convolutional, transformer };

  // What one input of a view gives and takes. A figure that is not known is 0.
  struct Cost {
    std::int64_t width = 0;
    std::int64_t steps = 0;  // Positions in time.
    double flops = 0;        // Twice the multiply-adds.
  };

  // `settings` is the model's table in a job. Without a checkpoint the weights are random.
  // Throws InputError for a weight that is missing, misshapen or left over.
  Model(std::optional<Checkpoint> checkpoint, const Setting& settings, std::uint64_t job_seed);

  static const Names& keys();

  // Everything but the weights' values that decides the features.
  const Json& identity() const { return identity_; }
  Json describe() const;
  std::string summary() const;  // One line, for the log.
  std::vector<std::filesystem::path> files() const;
  const View& default_view() const { return default_view_; }
  // Whether the weights need the channel order, mean and deviation of default_view() in any view.
  bool fixes_colours() const;
  int smallest_crop() const { return smallest_crop_; }

  std::unique_ptr<Backbone> load(const at::TensorOptions& options) const;

  bool is_random() const;
  bool is_program() const;  // TorchScript or an AOTInductor package, which load() executes.
  Cost cost(const View& view) const;
  // Reads every weight that is used. Throws InputError for NaN or infinity.
  void require_finite() const;

  // Those of the family `other` cannot be finetuned, and tunable() throws InputError.
  Family family() const;
  // The tuned weights will name `view` as their default.
  std::unique_ptr<Tunable> tunable(const std::optional<View>& view = {}) const;

  // Empty if the architecture gives no patch tokens, and then the next two throw InputError.
  std::optional<PatchShape> patch_shape() const { return patch_shape_; }
  // Twice the multiply-adds of the matrix products, attention's included, for one frame.
  double patch_flops(Size frame) const;
  std::unique_ptr<PatchEncoder> load_patch_encoder(const at::TensorOptions& options) const;

 private:
  void require_patches() const;

  std::shared_ptr<const Recognised> source_;
  std::uint64_t seed_;
  Json identity_;
  Names ignored_;
  Names assumptions_;
  std::int64_t parameter_count_ = 0;
  View default_view_;
  int smallest_crop_ = 1;
  std::optional<PatchShape> patch_shape_;
  std::function<double(Size)> patch_flops_;
};

}  // namespace reelmark
