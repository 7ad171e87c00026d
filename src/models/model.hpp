#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "models/tunable.hpp"
#include "reelmark/core/options.hpp"

namespace reelmark::models {

struct NetworkDefinition;
struct Recognised;

// View keys that a model's files leave open, each with the reason.
using UnknownViewKeys = std::map<std::string, std::string>;

// An architecture with weights that are known to fit it exactly.
class Model {
 public:
  // An image model sees one frame at a time. A program is exported code, which can only be run.
  enum class Family : std::uint8_t {
    program,
    video_convolutional,
    image_convolutional,
    video_transformer,
    image_transformer
  };

  // What a network can do. A built-in one has these defaults, and an exported one's graph decides them.
  struct Traits {
    Family family = Family::program;
    bool is_exported = false;
    bool has_feature_maps = true;   // Whether its tokens lie in rows and columns.
    bool waits_for_device = false;  // Whether the host needs values in mid-pass, which a CUDA graph forbids.
    Json fixed_view = Json::object();  // The `frames` and the `crop`, where it takes no others.
    // If this is set, it says why a view cannot be run, or gives nothing.
    std::function<std::string(const View&)> why_unfit;
    std::string why_untrainable;  // If set, only a head can be trained.
    std::string training_caveat;  // How training may differ from that of the network's own code.
  };

  // The head that the checkpoint was saved with.
  struct Classifier {
    std::int64_t classes = 0;
    Names names;    // Empty if the files do not name the classes.
    Json identity;  // What decides the logits, beyond the backbone's identity and the weights' values.
  };

  // `settings` is the model's table in a job. Without a checkpoint the weights are random.
  // Throws InputError for a weight that is missing, misshapen or left over.
  Model(std::optional<nn::Checkpoint> checkpoint, const Setting& settings, std::uint64_t job_seed);

  // The keys that the constructor reads. The schema also has every architecture's `config` keys.
  static const Names& keys();
  static const Schema& schema();

  // Everything but the weights' values that decides the features.
  const Json& identity() const { return identity_; }
  Json describe() const;
  std::string summary() const;  // One line, for the log.
  std::vector<std::filesystem::path> files() const;
  const View& default_view() const { return default_view_; }
  // The job must set these view keys, since default_view() may be wrong in them.
  const UnknownViewKeys& unknown_view_keys() const { return unknown_view_keys_; }
  // The guesses that the features in this view depend on, since the files do not state them.
  Names assumptions(const View& view) const;
  // Whether the weights need the channel order, mean and std of default_view() in every view.
  bool fixes_colours() const;
  int min_crop() const { return smallest_crop_; }  // For a transformer, the side of a patch.

  const Traits& traits() const { return traits_; }
  Family family() const { return traits_.family; }
  bool is_convolutional() const {
    return family() == Family::video_convolutional || family() == Family::image_convolutional;
  }
  bool is_image_model() const {
    return family() == Family::image_convolutional || family() == Family::image_transformer;
  }
  bool is_random() const;
  // False for an AOTInductor package, whose casts were fixed when it was compiled.
  bool follows_precision() const;
  Backbone::Cost cost(const View& view) const;
  int depth() const { return depth_; }  // As Backbone::depth().
  bool has_class_token() const { return has_class_token_; }
  // About how much of a device's memory the weights take once loaded.
  std::size_t loaded_bytes(at::ScalarType type) const;
  // Runs the network on the CPU, on grey clips. Throws InputError if that fails or gives no finite feature.
  void run_on_grey_clips(const View& view, std::int64_t clips) const;
  // Reads every weight that is used. Throws InputError for NaN or infinity.
  void require_finite() const;

  // Empty if the checkpoint has none. Throws InputError if its weights do not fit together.
  std::optional<Classifier> classifier() const;

  FrozenNetwork load(const at::TensorOptions& options) const;
  FrozenNetwork load_with_classifier(const at::TensorOptions& options) const;
  // The tuned weights will name `view` as their default. Throws InputError for a program.
  Tunable tunable(const std::optional<View>& view = {}) const;

  // The model whose tokens Trokens, detection and tracking take. Those methods were built on the network of
  // DINOv2's authors, so this resizes the position table as they do, however the weights are stored.
  Model for_patch_tokens() const;

 private:
  void read_default_view(const NetworkDefinition& network, const Setting& settings);

  std::shared_ptr<const Recognised> source_;
  std::uint64_t seed_;
  Traits traits_;
  Json identity_;
  Names ignored_;
  Names assumptions_;
  std::int64_t parameter_count_ = 0;
  View default_view_;
  UnknownViewKeys unknown_view_keys_;
  bool assumes_colours_ = false;
  int smallest_crop_ = 1;
  int depth_ = 1;
  bool has_class_token_ = false;
};

}  // namespace reelmark::models
