#include "app/replies.hpp"
#include "app/evaluation.hpp"
#include "engine/ask/request_runner.hpp"
#include "app/job_file.hpp"

namespace reelmark {

namespace {

struct Requests {
  std::vector<Request> all;
  std::vector<std::size_t> demands;  // Of each.
};

Requests requests_of(const Plan& plan) {
  Requests requests;
  for (const Unit& unit : plan.units) {
    if (!unit.asks || !plan.fault_of(plan.demands[unit.demand]).empty()) continue;
    for (Request& request : unit.task->requests(without_features(plan, unit)))
      requests.all.emplace_back(std::move(request)).row = &unit - plan.units.data();
    requests.demands.resize(requests.all.size(), unit.demand);
  }
  return requests;
}

}  // namespace

const Endpoint& open_endpoint(Plan& plan, const Setting& settings) {
  if (plan.endpoints.contains(settings.name)) return *plan.endpoints.at(settings.name);
  const auto added = std::make_shared<Endpoint>(read_endpoint(settings));
  for (const auto& [name, other] : plan.endpoints) {
    if (other->identity() == added->identity() && other->extra_body == added->extra_body &&
        (other->urls != added->urls || other->pinned != added->pinned))
      settings.reject(
          fmt::format("has the model and revision of {} at another address, so the two would share their "
                      "replies; give one a revision",
                      name));
  }
  return *(plan.endpoints[settings.name] = added);
}

void introduce_models(Plan& plan, Task& task) {
  std::vector<const Endpoint*> models;
  for (const Setting& name : task.needs().consulted) {
    const Setting& model = name.pick(section(plan.job, "models"));
    if (!is_served(model)) name.reject(fmt::format("the model {} has no endpoint", model.name));
    models.push_back(&open_endpoint(plan, model));
  }
  if (!models.empty()) task.consult(models);
}

void provide_replies(Plan& plan, const Cluster& cluster) {
  if (plan.endpoints.empty()) return;
  const Requests requests = requests_of(plan);
  plan.questioner->ask(requests.all, cluster);
  const std::vector<Reply> replies = plan.questioner->replies_to(requests.all);
  for (Member& member : plan.members) {
    if (member.endpoint == nullptr || !member.endpoint->revision.empty()) continue;
    // So that the results tell apart the models that have had one name.
    Endpoint seen = *member.endpoint;
    seen.revision = plan.questioner->revision_of(*member.endpoint);
    member.weights = served_member(seen).weights;
    member.identity = seen.identity();
  }
  for (std::size_t i = 0; i < replies.size(); ++i) {
    const std::optional<VideoInput>& video_input = requests.all[i].messages.back().video_input;
    if (video_input && replies[i].is_videos_fault)
      plan.demands[requests.demands[i]].failures[video_input->video] = replies[i].failure;
  }
  for (const Unit& unit : plan.units) {
    if (unit.asks && plan.fault_of(plan.demands[unit.demand]).empty())
      unit.task->hear(without_features(plan, unit));
  }
}

Json estimate_requests(const Plan& plan, const Group& world) {
  const Requests requests = requests_of(plan);
  std::map<std::string, std::array<std::size_t, 3>> totals;
  for (const Request& request : requests.all) ++totals[request.endpoint->name][0];
  for (const std::size_t due : plan.questioner->unanswered(requests.all, world)) {
    auto& [listed, to_send, images] = totals[requests.all[due].endpoint->name];
    ++to_send;
    for (const Message& message : requests.all[due].messages) {
      if (!message.video_input) continue;
      const VideoLength& length =
          plan.lengths.at(plan.demands[requests.demands[due]].source)[message.video_input->video];
      images += message.video_input->frames.frames(length).size();
    }
  }
  Json estimates = Json::array();
  for (const auto& [model, counts] : totals)
    estimates.push_back(
        {{"model", model}, {"requests", counts[0]}, {"to_send", counts[1]}, {"images", counts[2]}});
  return estimates;
}

}  // namespace reelmark
