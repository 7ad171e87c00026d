#include "app/plan.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "app/demands.hpp"
#include "engine/ask/request_runner.hpp"
#include "app/job_file.hpp"
#include "models/model.hpp"
#include "report/results/skipped.hpp"
#include "store/feature_file.hpp"
#include "core/error.hpp"
#include "core/indices.hpp"
#include "tasks/tracks/tracking.hpp"
#include "app/replies.hpp"
#include "app/shortcuts.hpp"

namespace reelmark {
namespace {

class Planner {
 public:
  Planner(Plan& plan, const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster)
      : plan_(plan),
        job_(plan.job),
        options_(options),
        goal_(goal),
        memo_(memo),
        cluster_(cluster),
        selection_(job_, options),
        optional_boxes_(unwrap_optional_boxes(plan.job)),
        seed_(job_.find("seed") != nullptr ? job_.at("seed").seed() : 0),
        max_failed_(max_failed_in(job_, 0)) {}

  void plan() {
    check_entries();
    for (const Setting& evaluation : section(job_, "evaluations")) {
      if (selection_.has("evaluations", evaluation.name)) attempt([&] { plan_evaluation(evaluation); });
    }
    if (goal_ != Goal::evaluate && section(job_, "evaluations").empty()) plan_every_view();
    // An array may have more tasks than there are checkpoints.
    if (plan_.demands.empty() && plan_.problems.empty() && options_.part == 0)
      attempt([&] { job_.reject(why_nothing_to_do()); });
    // So that a mistake in an evaluation hides none in a model.
    if (goal_ == Goal::check && !plan_.problems.empty() && !section(job_, "models").empty())
      members(Setting(), false);
    plan_.globs = selection_.globs();
    for (const Demand& demand : plan_.demands) {
      if (!demand.opens_videos()) continue;
      std::ranges::copy(demand.videos, std::back_inserter(demand.source->needed));
      sort_unique(demand.source->needed);
    }
  }

 private:
  // Collective. A check notes bad input and goes on, and then this returns false.
  bool attempt(const std::function<void()>& work) {
    if (goal_ != Goal::check) {
      work();
      return true;
    }
    try {
      cluster_.world.together(work);
      return true;
    } catch (const InputError& error) {
      if (std::ranges::count(plan_.problems, error.what()) == 0) plan_.problems.emplace_back(error.what());
      return false;
    }
  }

  static void sort_unique(std::vector<std::size_t>& values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }

  static std::vector<Setting> points_of(const Setting& evaluation) {
    Names whole = evaluation.at("task").pick(task_kinds()).lists;
    whole.insert(whole.end(), {"task", "datasets", "models"});
    return expand_sweep(evaluation, whole);
  }

  std::unique_ptr<Task> make_task(const Setting& point) const {
    return point.at("task")
        .pick(task_kinds())
        .make(point, point.find("seed") != nullptr ? point.at("seed").seed() : seed_);
  }

  // All of them, selected or not, and before anything slow.
  void check_entries() {
    for (const Setting& model : section(job_, "models")) attempt([&] { check_model(model); });
    for (const Setting& dataset : section(job_, "datasets")) attempt([&] { check_dataset(dataset); });
    for (const Setting& view : section(job_, "views")) {
      attempt([&] {
        view.allow_keys(View::keys());
        View().apply(view);
      });
    }
    for (const Setting& evaluation : section(job_, "evaluations")) {
      attempt([&] {
        evaluation.allow_keys(
            keys_for(evaluation, "task", task_kinds(), {"datasets", "models", "view", "seed", "shortcuts"}));
        if (evaluation.flag_or("shortcuts", false) &&
            evaluation.at("task").pick(task_kinds()).audit == TaskKind::Audit::impossible)
          evaluation.at("shortcuts").reject("the audit is for tasks that tell a video's class");
        for (const Setting& point : points_of(evaluation)) make_task(point);
      });
    }
  }

  std::string why_nothing_to_do() const {
    if (goal_ == Goal::evaluate && section(job_, "evaluations").empty())
      return "the job has no [evaluations]";
    if (section(job_, "datasets").empty()) return "the job has no [datasets]";
    if (goal_ == Goal::export_features && std::ranges::all_of(section(job_, "datasets"), holds_features)) {
      return "every dataset already holds features";
    }
    return plan_.skipped.empty() ? "--only and --skip leave nothing to do" : skip_text(plan_.skipped[0]);
  }

  // An empty name stands for all of its kind.
  void skip(const Setting& evaluation, const std::string& dataset, const std::string& model,
            const std::string& reason) {
    Json entry = {{"evaluation", evaluation.name}, {"task", evaluation.at("task").text()}};
    if (!model.empty()) entry["model"] = model;
    if (!dataset.empty()) entry["dataset"] = dataset;
    entry["reason"] = reason;
    if (std::count(plan_.skipped.begin(), plan_.skipped.end(), entry) > 0) return;
    spdlog::warn("skipped {}", skip_text(entry));
    plan_.skipped.push_back(std::move(entry));
  }

  // Empty unless a dataset's or an evaluation's boxes are optional, and their file is not there.
  std::string lack_of_boxes(const Setting& entry) const {
    if (!optional_boxes_.contains(entry.key)) return "";
    const Setting& boxes = entry.at("boxes");
    if (std::filesystem::exists(boxes.path())) return "";
    return fmt::format("{} does not exist; put a detector's boxes there, or set {}", boxes.path().string(),
                       boxes.key);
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

  // Null if a check has found that it cannot be read.
  Source* source(const Setting& settings) {
    if (opened_.insert(&settings).second) attempt([&] { add_source(settings); });
    const auto found = std::ranges::find(plan_.sources, settings.name, &Source::name);
    return found != plan_.sources.end() ? &*found : nullptr;
  }

  void add_source(const Setting& settings) {
    Source& opened = plan_.sources.emplace_back(open_source(
        settings, options_.cache, cluster_.world, goal_ == Goal::check ? &plan_.problems : nullptr));
    opened.max_failed = max_failed_in(settings, max_failed_);
    const Dataset& dataset = opened.dataset;
    spdlog::info("dataset {}: {}{}", opened.name, counted(dataset.videos.size(), "video"),
                 dataset.classes.empty() ? "" : ", " + counted(dataset.classes.size(), "class"));
    if (const auto& split = opened.published) {
      spdlog::log(split->exact ? spdlog::level::info : spdlog::level::warn,
                  "dataset {}: {} the few-shot split {}{}{}", opened.name,
                  split->exact || dataset.split_origin ? "is" : "departs from", split->name,
                  split->note.empty() ? "" : ": ", split->note);
    }
    const std::size_t without_label = dataset.videos.size() - dataset.labelled(std::nullopt).size();
    if (without_label > 0 && !dataset.multi_label && !dataset.annotations && goal_ != Goal::export_features) {
      spdlog::warn("dataset {}: evaluations leave out {} with no label", opened.name,
                   counted(without_label, "video"));
    }
  }

  std::shared_ptr<Task> open_task(const Setting& point, const Dataset& dataset) {
    const std::shared_ptr<Task> task = make_task(point);
    task->open(dataset);
    introduce_models(plan_, *task);
    return task;
  }

  void add_members(const Setting& settings) {
    attempt([&] {
      if (is_served(settings)) return plan_.members.push_back(served_member(open_endpoint(plan_, settings)));
      std::vector<Member> opened = open_members(settings, seed_, selection_, memo_, cluster_);
      const auto is_sound = [](const Member& member) { return member.fault.empty(); };
      // With none sound, the cause is likelier in the job than in the files.
      const bool goes_on =
          goal_ != Goal::check && (options_.parts > 1 || std::ranges::any_of(opened, is_sound));
      for (Member& member : opened) {
        if (is_sound(member) || goes_on) {
          plan_.members.push_back(std::move(member));
        } else {
          attempt([&] { throw InputError(member.fault); });
        }
      }
    });
  }

  // Those that a server runs, or the others.
  std::vector<const Member*> members(const Setting& evaluation, bool served) {
    const char* form = served ? "--model NAME=URL#MODEL" : "--model NAME=WEIGHTS";
    if (section(job_, "models").empty())
      job_.reject(fmt::format("the job has no [models]; add one with {}", form));
    const std::string lack =
        fmt::format("{} needs a model with {}", evaluation.key, served ? "an endpoint" : "weights");
    const auto entries = listed(evaluation, "models");
    const auto is_of_the_kind = [&](const auto& entry) { return is_served(*entry.first) == served; };
    if (evaluation.find("task") != nullptr && evaluation.find("models") == nullptr && !entries.empty() &&
        std::ranges::none_of(entries, is_of_the_kind))
      skip(evaluation, "", "", fmt::format("{}; add one with {}", lack, form));
    std::vector<const Member*> found;
    for (const auto& [settings, name] : entries) {
      if (is_served(*settings) != served) {
        if (const Setting* named = evaluation.find("models"))
          named->reject(fmt::format("{}, which {} lacks", lack, name));
        continue;
      }
      if (opened_.insert(settings).second) add_members(*settings);
      const std::size_t before = found.size();
      for (const Member& member : plan_.members) {
        if (is_within(member.network->name, name)) found.push_back(&member);
      }
      if (found.size() == before && name != settings->name && plan_.problems.empty() && options_.parts == 1)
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

  std::size_t demand(const Wish& wish) { return add_demand(plan_, wish, cluster_.placement); }

  // What a check cannot plan, it still looks through.
  void on_source(const Setting& dataset, const std::function<void(Source&)>& plan) {
    Source* from = source(dataset);
    if (from == nullptr) return;
    const std::size_t demands = plan_.demands.size();
    attempt([&] { plan(*from); });
    if (!plan_.problems.empty() && plan_.demands.size() == demands && from->needed.empty())
      from->needed = indices_below(from->dataset.videos.size());
  }

  void plan_export(const Setting& evaluation, const Setting& dataset, const Setting* view) {
    if (holds_features(dataset)) return;
    on_source(dataset, [&](Source& from) {
      const Needs needs{.steps = evaluation.find("task") != nullptr && make_task(evaluation)->needs().steps};
      const std::vector<std::size_t> videos = indices_below(from.dataset.videos.size());
      for (const Member* member : members(evaluation, false))
        demand({.source = from, .member = member, .view = view, .videos = videos, .needs = needs});
    });
  }

  void plan_every_view() {
    const Setting everything;
    for (const auto& [dataset, name] : listed(everything, "datasets")) {
      for (const Setting& view : section(job_, "views")) plan_export(everything, *dataset, &view);
      if (section(job_, "views").empty()) plan_export(everything, *dataset, nullptr);
    }
  }

  static std::string why_unsuited(const Setting& point, const Needs& needs, const Source& from,
                                  const Member* member) {
    if ((!needs.tracking && !needs.pixels && !needs.classifier) ||
        (member != nullptr && !member->has_weights()))
      return "";
    const std::string task = needs.tracking ? "trokens" : point.at("task").text();
    if (member == nullptr)
      return fmt::format("{} needs videos, and the dataset {} holds features", task, from.name);
    const Network& network = *member->network;
    if (needs.tracking && network.model->family() != Model::Family::image_transformer)
      return fmt::format("trokens needs DINOv2's patch tokens, which the model {} does not give",
                         network.name);
    if (needs.pixels && !needs.any_family && network.model->family() == Model::Family::program)
      return fmt::format("{} needs a built-in architecture, and the model {} is a program", task,
                         network.name);
    if (needs.classifier && !network.model->classifier())
      return fmt::format(
          "{} needs a checkpoint with a classifier, which the model {} lacks; task = \"linear\" trains one",
          task, network.name);
    return "";
  }

  // What an evaluation does not name, it takes only if it suits.
  bool suits(const Setting& point, const Needs& needs, const Source& from, const Member* member) {
    const std::string cause = why_unsuited(point, needs, from, member);
    if (cause.empty()) return true;
    if (const Setting* named = point.find(member != nullptr ? "models" : "datasets")) named->reject(cause);
    skip(point, from.name, member != nullptr ? member->network->name : "", cause);
    return false;
  }

  void plan_unit(const Setting& point, std::shared_ptr<Task> task, const Wish& wish) {
    const bool has_model = wish.member != nullptr && wish.member->has_weights();
    if ((wish.needs.pixels || wish.needs.classifier) && has_model) {
      task = open_task(point, wish.source.dataset);
      task->adopt(*wish.member->network);
    }
    if (wish.needs.endpoint) {
      task = open_task(point, wish.source.dataset);
      task->consult({&wish.member->endpoint, 1});
    }
    const Needs needs = task->needs();
    if (needs.tracking && needs.tracking->from_files) wish.source.tracks_folder();
    if (needs.pixels && wish.source.dataset.annotations &&
        wish.source.dataset.videos[wish.videos[0]].path.empty())
      wish.source.settings.reject(point.key + " needs the videos; name their folder in `videos`");
    if (has_model) task->check(*wish.member->network, wish.member->view(wish.view, needs.view));
    Unit unit{.evaluation = point.name,
              .kind = &point.at("task").pick(task_kinds()),
              .task = task,
              .demand = demand({.source = wish.source,
                                .member = wish.member,
                                .view = wish.view,
                                .videos = wish.videos,
                                .needs = needs})};
    unit.asks = asks(needs);
    unit.written = point.to_json();
    unit.written.erase("models");
    unit.written.erase("datasets");
    const std::string settings = unit.kind->name + to_text(task->settings());
    unit.original = originals_.try_emplace({unit.demand, settings}, plan_.units.size()).first->second;
    // A sweep over views means nothing to a dataset that has its features, or that no view names.
    if (!planned_.emplace(unit.evaluation, unit.original).second) return;
    if (point.flag_or("shortcuts", false))
      return plan_audit(plan_, point.at("shortcuts"), unit, wish, cluster_.placement);
    plan_.units.push_back(unit);
  }

  void plan_units(const Setting& point, Source& from) {
    const Setting* view = named_view(point, from.name);
    if (from.holds_features) view = nullptr;
    const std::shared_ptr<Task> task = open_task(point, from.dataset);
    const std::vector<std::size_t> videos = task->videos(from.dataset);
    const Needs needs = task->needs();
    if (needs.steps && from.holds_features) read_steps(from.dataset.source, {});
    const bool takes_models = !from.holds_features && needs.baseline.empty();
    for (const Member* member :
         takes_models ? members(point, needs.endpoint) : std::vector<const Member*>{nullptr}) {
      attempt([&] {
        if (!needs.baseline.empty() || suits(point, needs, from, member))
          plan_unit(point, task,
                    {.source = from, .member = member, .view = view, .videos = videos, .needs = needs});
      });
    }
  }

  static std::string why_other_format(const TaskKind& kind, const Setting& dataset) {
    const std::string format = dataset.at("format").text();
    if (kind.formats.empty() ? gives_labels(dataset) : std::ranges::count(kind.formats, format) > 0)
      return "";
    return fmt::format("{} takes {}, and the dataset {} has the format {}", kind.name,
                       kind.formats.empty() ? "videos with labels"
                                            : fmt::format("the format {}", fmt::join(kind.formats, " or ")),
                       dataset.name, format);
  }

  // An evaluation that names no dataset takes those of its task's formats.
  std::vector<const Setting*> datasets_of(const Setting& evaluation, const TaskKind& kind) {
    std::vector<const Setting*> taken;
    std::string first_cause;
    for (const auto& [dataset, name] : listed(evaluation, "datasets")) {
      const std::string cause = why_other_format(kind, *dataset);
      if (cause.empty()) {
        taken.push_back(dataset);
        continue;
      }
      if (const Setting* named = evaluation.find("datasets")) named->reject(cause);
      if (first_cause.empty()) first_cause = cause;
    }
    if (taken.empty() && !first_cause.empty()) skip(evaluation, "", "", first_cause);
    return taken;
  }

  void plan_evaluation(const Setting& evaluation) {
    const TaskKind& kind = evaluation.at("task").pick(task_kinds());
    for (const Setting* dataset : datasets_of(evaluation, kind)) {
      std::string lack = lack_of_boxes(evaluation);
      if (lack.empty()) lack = lack_of_boxes(*dataset);
      if (!lack.empty()) {
        skip(evaluation, dataset->name, "", lack);
        continue;
      }
      for (const Setting& point : points_of(evaluation)) {
        if (goal_ == Goal::export_features && kind.formats.empty()) {
          plan_export(point, *dataset, named_view(point, dataset->name));
        } else if (goal_ != Goal::export_features || !asks(make_task(point)->needs())) {
          on_source(*dataset, [&](Source& from) { plan_units(point, from); });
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
  std::set<std::string> optional_boxes_;
  std::uint64_t seed_;
  double max_failed_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> originals_;
  std::set<std::pair<std::string, std::size_t>> planned_;
  std::set<const Setting*> opened_;  // The datasets and models that have been tried.
};

// Ranks read the job and the lists for themselves, and a shared file system may show them different versions.
void require_same_plan(const Plan& plan, const Group& world) {
  Digest digest = digest_of(to_text(plan.job.to_json())).then(to_text(plan.skipped));
  for (const Source& source : plan.sources) {
    for (const Video& video : source.dataset.videos) {
      digest = digest.then(fmt::format("{} {} {}", video.id, video.label, name_of(video.split)));
    }
  }
  if (world.broadcast_bytes(digest.hex()) != digest.hex())
    fail<InputError>("rank {} read another job or list than rank 0", world.rank());
}

}  // namespace

std::string Plan::fault_of(const Demand& demand) const {
  if (demand.extractor && faults.contains(*demand.extractor)) return faults.at(*demand.extractor);
  return demand.member != nullptr ? demand.member->fault : "";
}

Plan make_plan(const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster) {
  Plan plan{.job = load_job(options.job, options.models, options.overrides),
            .goal = goal,
            .cache = options.cache,
            .out = options.out,
            .on_gpu = !cluster.placement.gpus.empty(),
            .questioner = std::make_shared<RequestRunner>(options.cache)};
  plan.shard_seconds = plan.job.number_or("shard_seconds", 60, 0, 86400);
  plan.ranks_per_training = static_cast<int>(plan.job.integer_or("ranks_per_training", 8, 1));
  if (const Setting* table = plan.job.find("compare_with")) table->choice({"severe", "severe++", "vjepa2"});
  Planner(plan, options, goal, memo, cluster).plan();
  require_same_plan(plan, cluster.world);
  return plan;
}

}  // namespace reelmark
