#pragma once

#include "reelmark/app/run.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::app {

// What --only and --skip leave of a job. --only narrows just the sections whose entries it names.
class Selection {
 public:
  // Throws InputError for a name that the job does not have.
  Selection(const Setting& job, const RunOptions& options);

  // `name` may be a checkpoint of a glob, as in "moco/epoch_10".
  bool has(std::string_view section_name, const std::string& name) const;
  // Whether --part takes a model's `index`-th checkpoint. A model without a glob is in part 1.
  bool is_in_part(std::size_t index) const { return index % parts_ == part_; }
  // Takes all of a model's checkpoints, selected or not. Throws InputError if a flag names another.
  void note_checkpoints(const std::string& model, const Names& checkpoints);
  // The checkpoints of each glob that has been expanded.
  const Json& globs() const { return globs_; }

 private:
  const Setting* job_;
  Names only_;
  Names skip_;
  std::size_t part_;
  std::size_t parts_;
  Json globs_ = Json::object();
};

// Whether `name` is `wanted`, or a checkpoint of that glob, or one of its layers or poolings.
bool is_within(std::string_view name, std::string_view wanted);

}  // namespace reelmark::app
