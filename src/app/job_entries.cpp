#include "app/job_entries.hpp"

#include <spdlog/spdlog.h>

#include "app/datasets.hpp"
#include "app/feature_sweep.hpp"
#include "app/models.hpp"
#include "core/faults.hpp"
#include "core/indices.hpp"
#include "core/progress.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {

const Endpoint& open_endpoint(Plan& plan, const Setting& settings) {
  if (plan.endpoints.contains(settings.name)) return plan.endpoints.at(settings.name);
  const Endpoint added = read_endpoint(settings);
  for (const auto& [name, other] : plan.endpoints) {
    if (other.identity() == added.identity() && other.extra_body == added.extra_body &&
        (other.urls != added.urls || other.pinned != added.pinned))
      settings.reject(
          fmt::format("has the model and revision of {} at another address, so the two would share their "
                      "replies; give one a revision",
                      name));
  }
  return plan.endpoints[settings.name] = added;
}

void JobEntries::attempt(const std::function<void()>& work) {
  if (plan_.goal != Goal::check) return work();
  try {
    cluster_.world.together(work);
  } catch (const InputError& error) {
    if (std::ranges::count(plan_.problems, error.what()) == 0) plan_.problems.emplace_back(error.what());
  }
}

void JobEntries::skip(const Setting& evaluation, const std::string& dataset, const std::string& model,
                      const std::string& reason) {
  const Skipped entry{.evaluation = evaluation.name,
                      .task = evaluation.at("task").text(),
                      .model = model,
                      .dataset = dataset,
                      .reason = reason};
  if (std::ranges::count(plan_.skipped, entry) > 0) return;
  spdlog::warn("skipped {}", skip_text(entry));
  plan_.skipped.push_back(entry);
}

JobEntries::Listed JobEntries::listed(const Setting& evaluation, const std::string& name) const {
  Listed entries;
  if (const Setting* list = evaluation.find(name)) {
    for (Setting item : list->items()) {
      const std::string whole = item.text();
      if (name == "models") item.value = without_feature(whole.substr(0, whole.find('/')));
      const std::pair entry(&item.pick(section(job_, name)), whole);
      if (std::ranges::count(entries, entry) == 0) entries.push_back(entry);
    }
  } else {
    for (const Setting& entry : section(job_, name)) entries.emplace_back(&entry, entry.name);
  }
  std::erase_if(entries, [&](const auto& entry) { return !selection_.has(name, entry.second); });
  return entries;
}

void JobEntries::add_dataset(const Setting& settings) {
  stop_if_requested();
  const Progress progress("reading the dataset " + settings.name);
  const JobDataset& opened =
      plan_.datasets.emplace_back(open_dataset(settings, job_options_.max_failed, run_.cache, cluster_.world,
                                               plan_.goal == Goal::check ? &plan_.problems : nullptr));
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
  if (without_label > 0 && !dataset.multi_label && !dataset.annotations &&
      plan_.goal != Goal::export_features)
    spdlog::warn("dataset {}: evaluations leave out {} with no label", opened.name,
                 counted(without_label, "video"));
}

void JobEntries::on_dataset(const Setting& settings, const std::function<void(JobDataset&)>& plan) {
  if (opened_.insert(&settings).second) attempt([&] { add_dataset(settings); });
  const auto dataset = std::ranges::find(plan_.datasets, settings.name, &JobDataset::name);
  if (dataset == plan_.datasets.end()) return;
  const std::size_t before = plan_.graphs.size();
  attempt([&] { plan(*dataset); });
  if (!plan_.problems.empty() && plan_.graphs.size() == before)
    dataset->needed = indices_below(dataset->dataset.videos.size());
}

void JobEntries::add_models(const Setting& settings) {
  if (is_served(settings)) return plan_.models.push_back(served_model(open_endpoint(plan_, settings)));
  std::vector<JobModel> opened = open_models(settings, job_options_.seed, selection_, memo_, cluster_);
  // If no checkpoint opens, the cause is likelier in the job than in the files.
  const bool goes_on =
      plan_.goal != Goal::check && (run_.parts > 1 || std::ranges::any_of(opened, &JobModel::has_weights));
  for (JobModel& model : opened) {
    if (model.has_weights() || goes_on) {
      plan_.models.push_back(std::move(model));
    } else {
      attempt([&] { throw InputError(model.fault); });
    }
  }
}

std::vector<const JobModel*> JobEntries::models_for(const Setting& evaluation, bool served) {
  const char* form = served ? "--model NAME=URL#MODEL" : "--model NAME=WEIGHTS";
  if (section(job_, "models").empty())
    job_.reject(fmt::format("the job has no [models]; add one with {}", form));
  const std::string lack =
      fmt::format("{} needs a model with {}", evaluation.key, served ? "an endpoint" : "weights");
  const Setting* named = evaluation.find("models");
  const auto entries = listed(evaluation, "models");
  const auto is_of_the_kind = [&](const auto& entry) { return is_served(*entry.first) == served; };
  if (evaluation.find("task") != nullptr && named == nullptr && !entries.empty() &&
      std::ranges::none_of(entries, is_of_the_kind))
    skip(evaluation, "", "", fmt::format("{}; add one with {}", lack, form));

  std::vector<const JobModel*> found;
  for (const auto& [settings, name] : entries) {
    if (is_served(*settings) != served) {
      if (named != nullptr) named->reject(fmt::format("{}, which {} lacks", lack, name));
      continue;
    }
    if (opened_.insert(settings).second) attempt([&] { add_models(*settings); });
    const std::size_t before = found.size();
    for (const JobModel& model : plan_.models) {
      if (is_within(model.network.name, name)) found.push_back(&model);
    }
    if (found.size() == before && name != settings->name && plan_.problems.empty() && run_.parts == 1)
      evaluation.at("models").reject("there is no model " + name);
  }
  return found;
}

}  // namespace reelmark::app
