#pragma once

#include <set>

#include "reelmark/support/setting.hpp"
#include "reelmark/weights/checkpoint.hpp"

namespace reelmark {

// What a backbone is built from: its weights, from a checkpoint or random, and its sizes.
// Names are relative to the checkpoint's prefix.
class Parameters {
 public:
  // How random weights are drawn. `he` and `lecun` have a variance of 2 and 1 over the fan-in.
  enum class Init : std::uint8_t { zeros, ones, he, lecun };

  struct Axis {
    std::string name;
    std::int64_t dimension;
  };

  Parameters(const Checkpoint* checkpoint, std::string prefix, const Setting& config)
      : checkpoint_(checkpoint), prefix_(std::move(prefix)), config_(&config) {}

  bool has(const std::string& name) const;
  // Random tensors hold nothing until fill().
  at::Tensor take(const std::string& name, const std::vector<std::int64_t>& shape, Init init);
  // Throws if the checkpoint has this weight, which shows it to be of a variant that we do not compute.
  void refuse(const std::string& name, std::string_view variant) const;
  // The name, relative to the prefix, of a key that may instead stand one level further out.
  std::string beside(const std::string& name) const;

  // The size that most of these axes have, so that one misshapen weight is the one that gets blamed.
  std::int64_t measure(const std::vector<Axis>& axes, std::int64_t fallback) const;
  // How many of `stem`0., `stem`1., ... there are, by the highest.
  std::int64_t count(const std::string& stem, std::int64_t fallback) const;

  // The config's value if it has one. Each is recorded in settled().
  std::int64_t size(const std::string& key, std::int64_t fallback);
  double number(const std::string& key, double fallback);
  bool flag(const std::string& key, bool fallback);
  const Setting& config() const { return *config_; }
  const Json& settled() const { return settled_; }

  // Draws the random weights, or checks that the checkpoint's are finite.
  void fill(std::uint64_t seed);
  std::int64_t element_count() const;
  Names left_over() const;

 private:
  struct Taken {
    at::Tensor tensor;
    Init init;
  };

  std::string key_of(const std::string& name) const;

  const Checkpoint* checkpoint_;
  std::string prefix_;
  const Setting* config_;
  std::map<std::string, Taken> taken_;
  Json settled_ = Json::object();
};

}  // namespace reelmark
