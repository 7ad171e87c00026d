#pragma once

#include <optional>

#include "reelmark/models/tunable.hpp"

#include "reelmark/support/stamp.hpp"

namespace reelmark {

// The text of a saved file that says which network its weights are.
constexpr const char* network_text = "reelmark.network";

struct TuningStart {
  Stamp stamp;                        // Of the checkpoint.
  std::optional<std::uint64_t> seed;  // For random weights.
  Json network;                       // Its layout, config and default view.
};

// A Tunable that lists where each of its weights comes from.
class ListedTunable : public Tunable {
 public:
  std::vector<Weight> weights() const final;
  std::map<std::string, std::string> texts() const final;

 protected:
  using Role = Weight::Role;

  // How training from scratch starts a weight: with this value, deviation or bound.
  struct Draw {
    enum class Kind : std::uint8_t { constant, normal, uniform };
    Kind kind = Kind::constant;
    double scale = 0;
  };

  explicit ListedTunable(TuningStart start) : start_(std::move(start)) {}

  // The weight is its `pieces`, joined along the first axis.
  void list(const std::string& name, std::vector<at::Tensor> pieces, Role role, int layer, Draw draw);
  // For what the saved weights' names would no longer show.
  void state(const std::string& config_key, const Json& value) {
    start_.network["config"][config_key] = value;
  }

 private:
  struct Source {
    Weight weight;
    std::vector<at::Tensor> pieces;
    Draw draw;
  };

  void draw(const Source& source, const at::Tensor& value) const;

  TuningStart start_;
  std::vector<Source> sources_;
};

}  // namespace reelmark
