#pragma once

#include "app/plan.hpp"
#include "app/selection.hpp"

namespace reelmark::app {

const Endpoint& open_endpoint(Plan& plan, const Setting& settings);

// Opens a job's datasets and models into the plan, each when an evaluation first needs it. Collective.
class JobEntries {
 public:
  using Listed = std::vector<std::pair<const Setting*, std::string>>;

  JobEntries(Plan& plan, const RunOptions& options, IdentityMemo& memo, const Cluster& cluster)
      : plan_(plan), run_(options), memo_(memo), cluster_(cluster) {}

  // Runs `work`. A check notes bad input and goes on.
  void attempt(const std::function<void()>& work);
  void skip(const Setting& evaluation, const std::string& dataset, const std::string& model,
            const std::string& reason);
  // The selected entries of a section that `evaluation` lists, or all of them, each with its name as listed.
  Listed listed(const Setting& evaluation, const std::string& name) const;
  // If `plan` adds nothing, a check still looks through the dataset's videos.
  void on_dataset(const Setting& settings, const std::function<void(JobDataset&)>& plan);
  // An evaluation's models that a server runs, or its others.
  std::vector<const JobModel*> models_for(const Setting& evaluation, bool served);

 protected:
  Plan& plan_;
  const RunOptions& run_;
  const Setting& job_ = plan_.job;
  Selection selection_{job_, run_};
  JobOptions job_options_{Options(job_)};

 private:
  void add_dataset(const Setting& settings);
  void add_models(const Setting& settings);

  IdentityMemo& memo_;
  const Cluster& cluster_;
  std::set<const Setting*> opened_;
};

}  // namespace reelmark::app
