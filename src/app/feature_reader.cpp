#include "app/feature_reader.hpp"
#include "app/identities.hpp"
#include "store/feature_file.hpp"

namespace reelmark {
namespace {

// Each video's mean over its views, of which each has some steps.
Steps cached_means(const Plan& plan, const Demand& demand, const std::string& array,
                   std::span<const std::size_t> videos) {
  std::vector<Digest> identities;
  for (const std::size_t video : videos) identities.push_back(feature_key(demand, video));
  Steps means;
  FeatureIndex(plan.extractors[*demand.extractor].folder, array, FeatureIndex::Mode::read)
      .read(identities, [&](std::size_t row, const Matrix& views) {
        const std::size_t count = views.rows / demand.view.inputs();
        if (means.values.rows == 0)
          means = {.values = Matrix(videos.size(), count * views.columns), .count = count};
        average_into(views.values, means.values.row(row));
      });
  return means;
}

}  // namespace

std::shared_ptr<const Steps> FeatureReader::read(const Demand& demand, bool steps,
                                                 const std::vector<std::size_t>& videos) {
  const Source& source = *demand.source;
  Request request(&source, demand.extractor, steps, videos);
  if (means_ && request == last_) return means_;
  means_.reset();
  last_ = {};
  if (source.holds_features) {
    const std::filesystem::path& file = source.dataset.source;
    means_ = std::make_shared<Steps>(steps ? read_steps(file, videos)
                                           : Steps{.values = read_mean_features(file, videos)});
  } else {
    means_ = std::make_shared<Steps>(cached_means(*plan_, demand, steps ? "steps" : "features", videos));
  }
  source.stamp.require_unchanged();
  last_ = std::move(request);
  return means_;
}

std::shared_ptr<const Steps> FeatureReader::read(const Unit& unit, bool steps,
                                                 const std::vector<std::size_t>& videos) {
  const Demand& demand = plan_->demands[unit.demand];
  if (!unit.altered_demand) return read(demand, steps, videos);
  const std::vector<Video>& all = demand.source->dataset.videos;
  const auto is_altered = [&](std::size_t video) {
    return unit.kind->audit == TaskKind::Audit::queries ? video >= all.size()
                                                        : all[video].split == Split::test;
  };
  const auto mixed = std::make_shared<Steps>();
  for (const bool altered : {false, true}) {
    std::vector<std::size_t> rows;
    std::vector<std::size_t> wanted;
    for (std::size_t row = 0; row < videos.size(); ++row) {
      if (is_altered(videos[row]) != altered) continue;
      rows.push_back(row);
      wanted.push_back(videos[row] % all.size());
    }
    if (rows.empty()) continue;
    const auto part = read(altered ? plan_->demands[*unit.altered_demand] : demand, steps, wanted);
    if (mixed->values.rows == 0)
      *mixed = {.values = Matrix(videos.size(), part->values.columns), .count = part->count};
    for (std::size_t i = 0; i < rows.size(); ++i)
      std::ranges::copy(part->values.row(i), mixed->values.row(rows[i]).begin());
  }
  return mixed;
}

}  // namespace reelmark
