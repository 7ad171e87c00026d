#include "evaluation.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>

#include "reelmark/store/feature_file.hpp"
#include "reelmark/support/bytes.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/tracks/tracking.hpp"

namespace reelmark {
namespace {

// Each video's mean over its views, of which each has some steps.
Steps cached_means(const Plan& plan, const Demand& demand, const std::string& array,
                   std::span<const std::size_t> videos) {
  std::vector<Digest> identities;
  for (const std::size_t video : videos) identities.push_back(demand.source->identities[video]);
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

// Keeps the features that were read last, since the points of a sweep ask for the same ones.
class FeatureReader {
 public:
  explicit FeatureReader(const Plan& plan) : plan_(&plan) {}

  std::shared_ptr<const Steps> read(const Demand& demand, bool steps,
                                    const std::vector<std::size_t>& videos) {
    const Source& source = *demand.source;
    Request request(&source, demand.extractor, steps, videos);
    if (means_ && request == last_) return means_;
    means_.reset();
    if (source.holds_features) {
      const std::filesystem::path& file = source.dataset.source;
      means_ = std::make_shared<Steps>(steps ? read_steps(file, videos)
                                             : Steps{.values = read_mean_features(file, videos)});
    } else {
      means_ = std::make_shared<Steps>(cached_means(*plan_, demand, steps ? "steps" : "features", videos));
    }
    last_ = std::move(request);
    return means_;
  }

 private:
  using Request = std::tuple<const Source*, std::optional<std::size_t>, bool, std::vector<std::size_t>>;

  const Plan* plan_;
  Request last_;
  std::shared_ptr<const Steps> means_;
};

// A row of a feature file is known by its values, in whichever file it stands. They are read at first use.
std::function<Digest(std::size_t)> row_identities(const Dataset& dataset) {
  return [&dataset, digests = std::vector<Digest>()](std::size_t video) mutable {
    if (digests.empty()) {
      std::vector<std::size_t> rows(dataset.videos.size());
      std::iota(rows.begin(), rows.end(), 0);
      const Matrix features = read_mean_features(dataset.source, rows);
      for (const std::size_t row : rows) digests.push_back(digest_of(bytes_of(features.row(row))));
    }
    return digests[video];
  };
}

TaskData data_for(const Plan& plan, const Demand& demand, FeatureReader& reader) {
  TaskData data = without_features(plan, demand);
  data.features = [&](const std::vector<std::size_t>& videos) {
    const std::shared_ptr<const Steps> means = reader.read(demand, false, videos);
    return std::shared_ptr<const Matrix>(means, &means->values);
  };
  data.steps = [&](const std::vector<std::size_t>& videos) { return reader.read(demand, true, videos); };
  return data;
}

enum class Part : std::uint8_t { learning, scoring };

// Collective within `cluster`, on whose root it returns the scores or the error.
Json run_unit(const Plan& plan, const Unit& unit, Part part, FeatureReader& reader, const Cluster& cluster) {
  const Demand& demand = plan.demands[unit.demand];
  if (plan.too_many_failed(demand))
    return {{"error", "the dataset has more bad videos than max_failed allows"}};
  const Stopwatch clock;
  const TaskData data = data_for(plan, demand, reader);
  Scores scores;
  try {
    cluster.world.together([&] {
      if (part == Part::learning) return unit.task->learn(data, cluster);
      scores = unit.task->run(data, cluster);
    });
  } catch (const InputError& error) {
    return {{"error", error.what()}, {"bad_input", true}};
  } catch (const std::runtime_error& error) {
    return {{"error", error.what()}};
  }
  return {{"metrics", to_json(scores.metrics)},
          {"chosen", std::move(scores.chosen)},
          {"outcomes", std::move(scores.outcomes)},
          {"details", std::move(scores.details)},
          {"seconds", clock.seconds()}};
}

// For each unit that has something to learn, the first unit that learns the same.
std::map<std::size_t, std::size_t> first_learners(const Plan& plan) {
  std::map<std::pair<std::size_t, std::string>, std::size_t> by_lesson;
  std::map<std::size_t, std::size_t> first;
  for (std::size_t i = 0; i < plan.units.size(); ++i) {
    const Json lesson = plan.units[i].task->lesson();
    if (!lesson.is_null())
      first[i] = by_lesson.try_emplace({plan.units[i].demand, to_text(lesson)}, i).first->second;
  }
  return first;
}

// Which videos, with which content, labels and splits. Paths and ids play no part.
Digest data_digest(const Demand& demand) {
  const Source& source = *demand.source;
  Digest digest;
  for (const std::size_t index : demand.videos) {
    if (demand.failed(index)) continue;
    const Video& video = source.dataset.videos[index];
    digest = digest.then((demand.tracked ? demand.tracked->keys : source.identities)[index])
                 .then(fmt::format("{} {}", video.label, name_of(video.split)));
    for (const Action& action : video.actions) digest = digest.then(std::to_string(action.label));
  }
  return digest;
}

Result make_result(const Plan& plan, const Unit& unit, const Json& outcome) {
  const Demand& demand = plan.demands[unit.demand];
  const Member* member = demand.member;
  const bool failed = outcome.contains("error");
  const TaskData data = without_features(plan, demand);
  Json view = member != nullptr ? demand.view.to_json() : Json::object();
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
              {"primary_metric", unit.task->primary_metric()},
              {"metrics", outcome.value("metrics", Json::object())},
              {"counts", unit.task->counts(data)},
              {"seconds", outcome.value("seconds", 0.0)}});
  if (failed) row["counts"]["scored"] = 0;
  if (member != nullptr) row["precision"] = member->network->precision;
  if (const auto& split = demand.source->published; split && unit.kind->name == "few_shot")
    row["published_split"] = {{"name", split->name}, {"exact", split->exact}, {"note", split->note}};
  if (const std::string& benchmark = demand.source->dataset.benchmark; !benchmark.empty()) {
    const auto is_note = [](const Finding& finding) { return finding.severity == Finding::Severity::note; };
    row["benchmark"] = {{"name", benchmark},
                        {"fold", demand.source->dataset.fold},
                        {"as_published", std::ranges::all_of(plan.findings.at(demand.source), is_note)}};
  }
  row.update(outcome.value("details", Json::object()));
  return {
      .row = row, .outcomes = outcome.value("outcomes", Json()), .bad_input = outcome.contains("bad_input")};
}

}  // namespace

TaskData without_features(const Plan& plan, const Demand& demand) {
  const Source& source = *demand.source;
  TaskData data{.dataset = &source.dataset,
                .failed = std::bind_front(&Demand::failed, &demand),
                .tracked = demand.tracked.get(),
                .identity = [&source](std::size_t video) { return source.identities[video]; },
                .recipe = demand.recipe,
                .cache = plan.cache,
                .out = plan.out,
                .save_seconds = plan.shard_seconds};
  if (source.holds_features) {
    data.identity = row_identities(source.dataset);
    data.recipe = {{"file", source.identities[0].hex()}};
  }
  if (demand.pixels) {
    data.network = demand.member->network.get();
    data.view = demand.view;
    data.source = std::bind_front(&Source::video_source, &source);
    data.lengths = &plan.lengths.at(&source);
  }
  return data;
}

std::vector<Result> evaluate(const Plan& plan, const Cluster& cluster) {
  const Group& world = cluster.world;
  const int groups = (world.size() - 1) / plan.ranks_per_training + 1;
  const int own_group = world.rank() * groups / world.size();
  const Cluster team{.world = world.split(own_group), .placement = cluster.placement};

  // Groups train side by side, and then all ranks share each of the other units.
  const std::map<std::size_t, std::size_t> learners = first_learners(plan);
  Json own = Json::array();
  Json own_failures = Json::array();
  FeatureReader reader(plan);
  std::map<std::size_t, int>
      trainings;  // Units that ask the same take turns, so that the second finds it cached.
  for (std::size_t i = 0; i < plan.units.size(); ++i) {
    const bool learns = learners.contains(i) && learners.at(i) == i;
    if (!learns && !plan.units[i].kind->trains) continue;
    if (trainings.try_emplace(plan.units[i].original, trainings.size()).first->second % groups != own_group)
      continue;
    Json outcome = run_unit(plan, plan.units[i], learns ? Part::learning : Part::scoring, reader, team);
    if (team.world.is_root() && (!learns || outcome.contains("error")))
      (learns ? own_failures : own).push_back({i, std::move(outcome)});
  }
  std::map<std::size_t, Json> failed_lessons;
  for (const std::string& part : world.all_gather(to_text(own_failures))) {
    for (const Json& entry : Json::parse(part)) failed_lessons[entry[0]] = entry[1];
  }
  for (std::size_t i = 0; i < plan.units.size(); ++i) {
    if (plan.units[i].kind->trains) continue;
    const auto failure = learners.contains(i) ? failed_lessons.find(learners.at(i)) : failed_lessons.end();
    Json outcome = failure != failed_lessons.end()
                       ? failure->second
                       : run_unit(plan, plan.units[i], Part::scoring, reader, cluster);
    if (world.is_root()) own.push_back({i, std::move(outcome)});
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
