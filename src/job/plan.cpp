#include "plan.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "reelmark/job/job_file.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/store/feature_file.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/tracks/tracking.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to decoding, sampling or a network changes features beyond rounding.
constexpr int numerics_version = 1;

class Planner {
 public:
  Planner(Plan& plan, const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster)
      : plan_(plan),
        job_(plan.job),
        options_(options),
        goal_(goal),
        memo_(memo),
        cluster_(cluster),
        selection_(job_, options.only, options.skip),
        seed_(job_.find("seed") != nullptr ? job_.at("seed").seed() : 0) {}

  void plan() {
    check_entries();
    for (const Setting& evaluation : section(job_, "evaluations")) {
      if (selection_.has("evaluations", evaluation.name)) plan_evaluation(evaluation);
    }
    if (goal_ == Goal::export_features && section(job_, "evaluations").empty()) plan_every_view();
    if (plan_.demands.empty()) job_.reject(why_nothing_to_do());
    for (const Demand& demand : plan_.demands) {
      std::ranges::copy(demand.videos, std::back_inserter(demand.source->needed));
      sort_unique(demand.source->needed);
    }
  }

 private:
  static void sort_unique(std::vector<std::size_t>& values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }

  static std::vector<Setting> points_of(const Setting& evaluation) {
    return expand_sweep(evaluation, {"task", "datasets", "models"});
  }

  std::unique_ptr<Task> make_task(const Setting& point) const {
    return point.at("task")
        .pick(task_kinds())
        .make(point, point.find("seed") != nullptr ? point.at("seed").seed() : seed_);
  }

  // All of them, selected or not, and before anything slow.
  void check_entries() const {
    std::ranges::for_each(section(job_, "models"), check_model);
    std::ranges::for_each(section(job_, "datasets"), check_dataset);
    for (const Setting& view : section(job_, "views")) {
      view.allow_keys(View::keys());
      View().apply(view);
    }
    for (const Setting& evaluation : section(job_, "evaluations")) {
      evaluation.allow_keys(
          keys_for(evaluation, "task", task_kinds(), {"datasets", "models", "view", "seed"}));
      for (const Setting& point : points_of(evaluation)) make_task(point);
    }
  }

  std::string why_nothing_to_do() const {
    if (goal_ == Goal::evaluate && section(job_, "evaluations").empty())
      return "the job has no [evaluations]";
    if (section(job_, "datasets").empty()) return "the job has no [datasets]";
    if (goal_ == Goal::export_features && std::ranges::all_of(section(job_, "datasets"), holds_features)) {
      return "every dataset already holds features";
    }
    return unsuited_.empty() ? "--only and --skip leave nothing to do" : *unsuited_.begin();
  }

  // The selected entries of a section that `evaluation` lists, or all of them. Members of a glob may be
  // listed.
  std::vector<std::pair<const Setting*, std::string>> listed(const Setting& evaluation,
                                                             const std::string& name) const {
    std::vector<std::pair<const Setting*, std::string>> entries;
    if (const Setting* list = evaluation.find(name)) {
      for (Setting item : list->items()) {
        const std::string whole = item.text();
        if (name == "models") item.value = whole.substr(0, whole.find('/'));
        const std::pair entry(&item.pick(section(job_, name)), whole);
        if (std::ranges::count(entries, entry) == 0) entries.push_back(entry);
      }
    } else {
      for (const Setting& entry : section(job_, name)) entries.emplace_back(&entry, entry.name);
    }
    std::erase_if(entries, [&](const auto& entry) { return !selection_.has(name, entry.second); });
    return entries;
  }

  Source& source(const Setting& settings) {
    const auto found = std::ranges::find(plan_.sources, settings.name, &Source::name);
    if (found != plan_.sources.end()) return *found;
    Source& opened = plan_.sources.emplace_back(open_source(settings, options_.cache, cluster_.world));
    const Dataset& dataset = opened.dataset;
    spdlog::info("dataset {}: {}, {}", opened.name, counted(dataset.videos.size(), "video"),
                 counted(dataset.classes.size(), "class"));
    if (const auto& split = opened.published) {
      spdlog::log(split->exact ? spdlog::level::info : spdlog::level::warn,
                  "dataset {}: {} the few-shot split {}{}{}", opened.name,
                  split->exact || dataset.split_origin ? "is" : "departs from", split->name,
                  split->note.empty() ? "" : ": ", split->note);
    }
    const std::size_t without_label = dataset.videos.size() - dataset.labelled(std::nullopt).size();
    if (without_label > 0 && goal_ == Goal::evaluate) {
      spdlog::warn("dataset {}: evaluations leave out {} with no label", opened.name,
                   counted(without_label, "video"));
    }
    return opened;
  }

  std::vector<const Member*> members(const Setting& evaluation) {
    if (section(job_, "models").empty())
      job_.reject("the job has no [models]; add one with --model NAME=WEIGHTS");
    std::vector<const Member*> found;
    for (const auto& [settings, name] : listed(evaluation, "models")) {
      const auto is_of_model = [&](const Member& member) { return member.settings.name == settings->name; };
      if (std::ranges::none_of(plan_.members, is_of_model)) {
        std::ranges::move(open_members(*settings, seed_, selection_, memo_, cluster_),
                          std::back_inserter(plan_.members));
      }
      const std::size_t before = found.size();
      for (const Member& member : plan_.members) {
        if (is_within(member.network->name, name)) found.push_back(&member);
      }
      if (found.size() == before && name != settings->name)
        evaluation.at("models").reject("there is no model " + name);
    }
    return found;
  }

  // `view` is a name, or a table of names by dataset.
  const Setting* named_view(const Setting& point, const std::string& dataset) const {
    const Setting* view = point.find("view");
    if (view != nullptr && view->kind == Setting::Kind::table) {
      view->allow_keys(names_of(section(job_, "datasets")));
      view = view->find(dataset);
    }
    return view != nullptr ? &view->pick(section(job_, "views")) : nullptr;
  }

  Json recipe_of(const Member& member, const View& view) const {
    Json recipe = member.identity;
    recipe.update({{"weights", member.weights.hex()},
                   {"view", view.to_json()},
                   {"precision", member.network->precision},
                   {"device", cluster_.placement.gpus.empty() ? "cpu" : "cuda"},
                   {"decoder", "FFmpeg " + decoder_version()},
                   {"numerics", numerics_version}});
    return recipe;
  }

  std::size_t extractor(const Demand& demand) {
    const std::filesystem::path folder = recipe_folder(options_.cache, demand.recipe);
    auto found = std::ranges::find(plan_.extractors, folder, &Extractor::folder);
    if (found == plan_.extractors.end()) {
      found = plan_.extractors.insert(found, {.network = demand.member->network,
                                              .view = demand.view,
                                              .recipe = demand.recipe,
                                              .folder = folder});
    }
    found->steps |= demand.steps;
    return found - plan_.extractors.begin();
  }

  // The index of the demand, which is shared where it can be.
  std::size_t demand(Source& from, const Member* member, const Setting* view,
                     const std::vector<std::size_t>& videos, const Needs& needs) {
    Demand wanted{.source = &from,
                  .member = member,
                  .view_name = view != nullptr ? view->name : "",
                  .videos = videos,
                  .tracking = needs.tracking};
    if (member != nullptr) {
      wanted.view = member->view(view, needs.view);
      wanted.recipe = recipe_of(*member, wanted.view);
    }
    if (needs.tracking)
      wanted.recipe["tracks"] = needs.tracking->recipe(recipe_of(*member, clustering_view(wanted.view)));
    auto same = std::ranges::find_if(plan_.demands, [&](const Demand& other) {
      return other.source == &from && other.member == member && other.view_name == wanted.view_name &&
             other.recipe == wanted.recipe && other.videos == videos;
    });
    if (same == plan_.demands.end()) same = plan_.demands.insert(same, std::move(wanted));

    if (needs.tracking) {
      if (!same->tracked) {
        same->tracked = std::make_shared<TrackedVideos>(
            TrackedVideos{.network = member->network,
                          .view = same->view,
                          .source = std::bind_front(&Source::video_source, &from)});
      }
      same->tracked->keeps_tokens |= needs.point_tokens;
    } else if (member != nullptr) {
      same->steps |= needs.steps || member->settings.flag_or("steps", false);
      same->extractor = extractor(*same);
    }
    return same - plan_.demands.begin();
  }

  void plan_export(const Setting& evaluation, const Setting& dataset, const Setting* view) {
    if (holds_features(dataset)) return;
    Source& from = source(dataset);
    std::vector<std::size_t> videos(from.dataset.videos.size());
    std::iota(videos.begin(), videos.end(), 0);
    const bool steps = evaluation.find("task") != nullptr && make_task(evaluation)->needs().steps;
    for (const Member* member : members(evaluation)) demand(from, member, view, videos, {.steps = steps});
  }

  void plan_every_view() {
    const Setting everything;
    for (const auto& [dataset, name] : listed(everything, "datasets")) {
      for (const Setting& view : section(job_, "views")) plan_export(everything, *dataset, &view);
      if (section(job_, "views").empty()) plan_export(everything, *dataset, nullptr);
    }
  }

  // What an evaluation does not name, it takes only if it suits.
  bool suits(const Setting& point, const Needs& needs, const Source& from, const Member* member) {
    if (!needs.tracking || (member != nullptr && member->network->model->patch_shape())) return true;
    const std::string cause =
        member != nullptr
            ? fmt::format("trokens needs DINOv2's patch tokens, which the model {} does not give",
                          member->network->name)
            : fmt::format("trokens needs videos, and the dataset {} holds features", from.name);
    if (const Setting* named = point.find(member != nullptr ? "models" : "datasets")) named->reject(cause);
    if (unsuited_.insert(cause).second) spdlog::warn("{}: {}", point.key, cause);
    return false;
  }

  void plan_units(const Setting& point, const Setting& dataset, const Setting* view) {
    Source& from = source(dataset);
    const std::shared_ptr<Task> task = make_task(point);
    task->open(from.dataset);
    const std::vector<std::size_t> videos = task->videos(from.dataset);
    const Needs needs = task->needs();
    if (needs.steps && from.holds_features) read_steps(from.dataset.source, {});
    for (const Member* member : from.holds_features ? std::vector<const Member*>{nullptr} : members(point)) {
      if (!suits(point, needs, from, member)) continue;
      if (needs.tracking && needs.tracking->from_files) from.tracks_folder();
      if (member != nullptr) task->check(*member->network, member->view(view, needs.view));
      const Unit unit{.evaluation = point.name,
                      .kind = &point.at("task").pick(task_kinds()),
                      .task = task,
                      .demand = demand(from, member, member != nullptr ? view : nullptr, videos, needs)};
      // A sweep over views means nothing to a dataset that has its features, or that no view names.
      if (planned_.emplace(unit.evaluation, unit.demand, to_text(task->settings())).second)
        plan_.units.push_back(unit);
    }
  }

  void plan_evaluation(const Setting& evaluation) {
    for (const auto& [dataset, name] : listed(evaluation, "datasets")) {
      for (const Setting& point : points_of(evaluation)) {
        if (goal_ == Goal::evaluate) {
          plan_units(point, *dataset, named_view(point, name));
        } else {
          plan_export(point, *dataset, named_view(point, name));
        }
      }
    }
  }

  Plan& plan_;
  const Setting& job_;
  const RunOptions& options_;
  Goal goal_;
  IdentityMemo& memo_;
  const Cluster& cluster_;
  Selection selection_;
  std::uint64_t seed_;
  std::set<std::tuple<std::string, std::size_t, std::string>> planned_;
  std::set<std::string> unsuited_;
};

// Ranks read the job and the lists for themselves, and a shared file system may show them different versions.
void require_same_plan(const Plan& plan, const Group& world) {
  Digest digest = digest_of(to_text(plan.job.to_json()));
  for (const Source& source : plan.sources) {
    for (const Video& video : source.dataset.videos) {
      digest = digest.then(fmt::format("{} {} {}", video.id, video.label, name_of(video.split)));
    }
  }
  if (world.broadcast(digest.hex()) != digest.hex())
    fail<InputError>("rank {} read another job or list than rank 0", world.rank());
}

}  // namespace

bool Plan::too_many_failed(const Source& source) const {
  return static_cast<double>(source.failures.size()) / static_cast<double>(source.needed.size()) > max_failed;
}

bool Plan::too_many_failed(const Demand& demand) const {
  const auto failed = std::ranges::count_if(demand.videos, std::bind_front(&Demand::failed, &demand));
  return too_many_failed(*demand.source) ||
         (!demand.failures.empty() &&
          static_cast<double>(failed) / static_cast<double>(demand.videos.size()) > max_failed);
}

Plan make_plan(const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster) {
  Plan plan{.job = load_job(options.job, options.models, options.overrides),
            .cache = options.cache,
            .out = options.out};
  plan.max_failed = plan.job.number_or("max_failed", 0, 0, 1);
  plan.shard_seconds = plan.job.number_or("shard_seconds", 60, 0, 86400);
  plan.ranks_per_training = static_cast<int>(plan.job.integer_or("ranks_per_training", 8, 1));
  Planner(plan, options, goal, memo, cluster).plan();
  require_same_plan(plan, cluster.world);
  return plan;
}

}  // namespace reelmark
