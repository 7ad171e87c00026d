#include "data/listing.hpp"

#include <fmt/ranges.h>

#include "data/audit.hpp"

namespace reelmark::data {
namespace {

std::string first_few(const Names& problems) {
  const std::span shown = std::span(problems).first(std::min<std::size_t>(5, problems.size()));
  const std::string lines = fmt::to_string(fmt::join(shown, "\n"));
  const std::size_t others = problems.size() - shown.size();
  if (others == 0) return lines;
  return fmt::format("{}\nand {}; `reelmark check` lists them", lines, counted(others, "more bad row"));
}

}  // namespace

BadRows::BadRows(Found found)
    : InputError(first_few(found.problems)), found_(std::make_shared<const Found>(std::move(found))) {}

Dataset Listing::finish(Dataset dataset) {
  if (has_videos_ || problems_.empty()) dataset.videos = builder_.finish(dataset.source, {}).videos;
  if (!problems_.empty()) throw BadRows({.problems = std::move(problems_), .rest = std::move(dataset)});
  return dataset;
}

}  // namespace reelmark::data
