#pragma once

#include <set>

#include "nn/checkpoints/checkpoint.hpp"
#include "nn/renames.hpp"
#include "reelmark/core/options.hpp"

namespace reelmark::nn {

// How a frozen network's random weights are drawn. `he` has a variance of 2 / fan-in, `lecun` of 1 / fan-in.
enum class Fill : std::uint8_t { zeros, ones, he, lecun };

// Reads a network's sizes and weights from a checkpoint, strictly, or makes random ones if there is none.
// Names are relative to the checkpoint's prefix, and one that starts with "../" is a level further out,
// not counting wrappers.
class WeightReader {
 public:
  struct Axis {
    std::string name;
    std::int64_t dimension;
  };

  struct Naming {
    std::string layout;
    bool layout_is_stated = false;
    std::string (*spell)(const std::string& name) = nullptr;  // From the network's name to the layout's.
    const Renames* renames = nullptr;
    Names chosen;  // The config keys that came from the job, and not from a file.
  };

  WeightReader(const Checkpoint* checkpoint, std::string prefix)
      : checkpoint_(checkpoint), prefix_(std::move(prefix)), config_(Setting()) {}
  WeightReader(const Checkpoint* checkpoint, std::string prefix, Options config, Naming naming)
      : checkpoint_(checkpoint),
        prefix_(std::move(prefix)),
        config_(std::move(config)),
        naming_(std::move(naming)) {}

  bool layout_is_stated() const { return naming_.layout_is_stated; }
  const std::string& layout() const { return naming_.layout; }
  const std::string& prefix() const { return prefix_; }
  const Checkpoint* checkpoint() const { return checkpoint_; }
  // The checkpoint's tensor, which may be unaligned, or undefined if there is none.
  at::Tensor stored(const std::string& name) const;

  bool has(const std::string& name) const;
  // It reads no values. A stored tensor may be unaligned, and a random one holds nothing until fill().
  at::Tensor take(const std::string& name, const std::vector<std::int64_t>& shape, Fill fill);
  // Within `build`, take() goes on past a weight that does not fit. One InputError then names them all.
  void reporting_all_mismatches(const std::function<void()>& build);
  // Throws if the checkpoint has this weight, which shows it to be of a variant that we do not compute.
  void refuse(const std::string& name, std::string_view variant) const;
  // The name, relative to the prefix, of a key that may instead stand one level further out.
  std::string beside(const std::string& name) const;

  // The size that most of these axes have, so that one misshapen weight is the one that gets blamed.
  std::int64_t measure(const std::vector<Axis>& axes, std::int64_t fallback) const;
  // The number of layers `stem`0., `stem`1., ..., going by the highest number among the keys.
  std::int64_t count(const std::string& stem, std::int64_t fallback) const;

  // The network's config. Its settings enter the model's identity, in the order in which they are read.
  const Options& config() const { return config_; }
  std::int64_t size(const std::string& key, std::int64_t fallback, const std::string& help) const;
  // Recorded only if the config has it, so that a new key leaves the identity of older models alone.
  double optional_number(const std::string& key, double fallback, Range range, const std::string& help) const;
  // Declares a key that the caller parses and records. Null if the config lacks it.
  const Setting* option(const OptionInfo& info);
  bool is_chosen(const std::string& key) const { return std::ranges::count(naming_.chosen, key) > 0; }
  // Rejects a key that the user gave, since it has no effect for this reason.
  void refuse_chosen(const std::string& key, std::string_view reason) const;
  // Rejects any key that the user gave and the builder did not read.
  void refuse_unread_choices() const;

  // Notes, for the log and the results, a choice that the files leave open.
  void assume(const std::string& choice) { assumptions_.push_back(choice); }
  void assume_layout(const std::string& choice);
  const Names& assumptions() const { return assumptions_; }

  // Draws the random weights, or checks that the checkpoint's are finite.
  void fill(std::uint64_t seed);
  std::int64_t element_count() const;
  Names left_over() const;
  // Whether a weight was taken from more than one level outside the prefix.
  bool reached_past_wrappers() const;

 private:
  struct Taken {
    at::Tensor tensor;
    Fill fill;
  };

  std::string key_of(const std::string& name) const;
  std::string as_in_file(const std::string& key) const;
  std::string mismatch(const std::string& name, const std::vector<std::int64_t>& shape) const;

  const Checkpoint* checkpoint_;
  std::string prefix_;
  Options config_;
  Naming naming_;
  Names assumptions_;
  std::optional<Names> mismatches_;
  std::map<std::string, Taken> taken_;
  std::set<std::string> options_;
};

}  // namespace reelmark::nn
