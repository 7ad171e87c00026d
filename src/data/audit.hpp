#pragma once

#include <memory>
#include <span>

#include "reelmark/core/error.hpp"
#include "reelmark/data/dataset.hpp"

// What can be wrong with a dataset's lists.
namespace reelmark::data {

// A reader throws this after it has read the whole list, if any rows were bad. The message has the first few.
class BadRows : public InputError {
 public:
  struct Found {
    Names problems;  // Each with its file, line and cause.
    Dataset rest;    // Without those rows. It may have no videos.
  };

  explicit BadRows(Found found);
  const Found& found() const { return *found_; }

 private:
  std::shared_ptr<const Found> found_;
};

struct Finding {
  enum class Severity : std::uint8_t { note, warning, error };

  Severity severity = Severity::error;
  std::string text;
};

// Reports split sizes that differ from the published ones, and leaks between the test split and the others.
// `identities` has the digest of each video's content, or zero where that is not known.
std::vector<Finding> audit_splits(const Dataset& dataset, std::span<const Digest> identities);

}  // namespace reelmark::data
