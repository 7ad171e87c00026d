#include "evaluation.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "reelmark/store/feature_file.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

Matrix cached_means(const Extractor& extractor, const Source& source, std::span<const std::size_t> videos) {
  std::vector<Digest> identities;
  for (const std::size_t video : videos) identities.push_back(source.identities[video]);
  Matrix means;
  FeatureIndex(extractor.folder, "features", FeatureIndex::Mode::read)
      .read(identities, [&](std::size_t row, const Matrix& views) {
        if (means.rows == 0) means = Matrix(videos.size(), views.columns);
        average_into(views.values, means.row(row));
      });
  return means;
}

// Keeps the features that were read last, since the points of a sweep ask for the same ones.
class FeatureReader {
 public:
  explicit FeatureReader(const Plan& plan) : plan_(&plan) {}

  std::shared_ptr<const Matrix> read(const Demand& demand, const std::vector<std::size_t>& videos) {
    const Source& source = *demand.source;
    Request request(&source, demand.extractor, videos);
    if (means_ && request == last_) return means_;
    means_.reset();
    means_ = std::make_shared<Matrix>(
        source.holds_features ? read_mean_features(source.dataset.source, videos)
                              : cached_means(plan_->extractors[demand.extractor], source, videos));
    last_ = std::move(request);
    return means_;
  }

 private:
  using Request = std::tuple<const Source*, std::size_t, std::vector<std::size_t>>;

  const Plan* plan_;
  Request last_;
  std::shared_ptr<const Matrix> means_;
};

TaskData without_features(const Source& source) {
  return {.dataset = &source.dataset,
          .failed = [&](std::size_t video) { return source.failures.contains(video); }};
}

// Collective within `cluster`, on whose root it returns the scores or the error.
Json run_unit(const Plan& plan, const Unit& unit, FeatureReader& reader, const Cluster& cluster) {
  const Demand& demand = plan.demands[unit.demand];
  if (plan.too_many_failed(*demand.source))
    return {{"error", "the dataset has more bad videos than max_failed allows"}};
  const Stopwatch clock;
  TaskData data = without_features(*demand.source);
  data.features = [&](const std::vector<std::size_t>& videos) { return reader.read(demand, videos); };
  Scores scores;
  try {
    cluster.world.together([&] { scores = unit.task->run(data, cluster); });
  } catch (const InputError& error) {
    return {{"error", error.what()}, {"bad_input", true}};
  } catch (const std::runtime_error& error) {
    return {{"error", error.what()}};
  }
  return {{"metrics", to_json(scores.metrics)},
          {"chosen", scores.chosen},
          {"outcomes", scores.outcomes},
          {"seconds", clock.seconds()}};
}

// Which videos, with which content, labels and splits. Paths and ids play no part.
Digest data_digest(const Demand& demand) {
  const Source& source = *demand.source;
  Digest digest;
  for (const std::size_t index : demand.videos) {
    if (source.failures.contains(index)) continue;
    const Video& video = source.dataset.videos[index];
    digest =
        digest.then(source.identities[index]).then(fmt::format("{} {}", video.label, name_of(video.split)));
  }
  return digest;
}

Result make_result(const Plan& plan, const Unit& unit, const Json& outcome) {
  const Demand& demand = plan.demands[unit.demand];
  const Member* member = demand.member;
  const bool failed = outcome.contains("error");
  const TaskData data = without_features(*demand.source);
  Json view = member != nullptr ? plan.extractors[demand.extractor].view.to_json() : Json::object();
  const Digest protocol = digest_of(to_text(Json::array({unit.kind->name, unit.task->settings(), view})));
  if (!demand.view_name.empty()) view["name"] = demand.view_name;

  Json row = {{"evaluation", unit.evaluation},
              {"task", unit.kind->name},
              {"model", member != nullptr ? member->network->name : "features"}};
  if (member != nullptr && member->step) row["step"] = *member->step;
  row["dataset"] = demand.source->name;
  row["status"] = std::ranges::any_of(demand.videos, data.failed) ? "partial" : "ok";
  if (failed) row.update({{"status", "failed"}, {"error", outcome["error"]}});
  row.update({{"settings", unit.task->settings()},
              {"view", view},
              {"chosen", outcome.value("chosen", Json::object())},
              {"hashes",
               {{"weights", (member != nullptr ? member->weights : demand.source->identities[0]).hex()},
                {"data", data_digest(demand).hex()},
                {"protocol", protocol.hex()}}},
              {"primary_metric", "accuracy"},
              {"metrics", outcome.value("metrics", Json::object())},
              {"counts", unit.task->counts(data)},
              {"seconds", outcome.value("seconds", 0.0)}});
  if (failed) row["counts"]["scored"] = 0;
  if (member != nullptr) row["precision"] = member->network->precision;
  return {
      .row = row, .outcomes = outcome.value("outcomes", Json()), .bad_input = outcome.contains("bad_input")};
}

}  // namespace

std::vector<Result> evaluate(const Plan& plan, const Cluster& cluster) {
  const Group& world = cluster.world;
  const int groups = (world.size() - 1) / plan.ranks_per_training + 1;
  const int own_group = world.rank() * groups / world.size();
  const Cluster team{.world = world.split(own_group), .placement = cluster.placement};

  // Groups train side by side, and then all ranks share each of the other units.
  Json own = Json::array();
  FeatureReader reader(plan);
  int trainings = 0;
  for (const bool training : {true, false}) {
    for (std::size_t i = 0; i < plan.units.size(); ++i) {
      const Unit& unit = plan.units[i];
      if (unit.kind->trains != training || (training && trainings++ % groups != own_group)) continue;
      const Cluster& runners = training ? team : cluster;
      Json outcome = run_unit(plan, unit, reader, runners);
      if (runners.world.is_root()) own.push_back({i, std::move(outcome)});
    }
  }

  std::vector<Result> results(world.is_root() ? plan.units.size() : 0);
  for (const std::string& part : world.gather(to_text(own))) {
    for (const Json& entry : Json::parse(part)) {
      results[entry[0]] = make_result(plan, plan.units[entry[0]], entry[1]);
    }
  }
  return results;
}

}  // namespace reelmark
