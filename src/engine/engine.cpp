#include "engine/engine.hpp"

#include <deque>
#include <unordered_set>

#include <c10/util/ScopeExit.h>
#include "core/threads.hpp"
#include "engine/groups.hpp"
#include "train/loop.hpp"

namespace reelmark::engine {
namespace {

using StagePointer = std::shared_ptr<StageNode>;
using Taken = std::vector<std::pair<Graph*, Node>>;

// Nodes with the same key run together, and those with the lowest first. So requests and trainings wait until
// no row has other work before them, and then go out all at once.
std::tuple<int, std::string, std::filesystem::path> schedule_key(const Node& node) {
  const auto* stage = std::get_if<StagePointer>(&node);
  if (stage == nullptr) return {std::holds_alternative<AskNode>(node) ? 4 : 5, "", ""};
  const StageNode& own = **stage;
  // Shared nodes come first, so that a video that is bad for all rows is left out of the others.
  return {(own.is_shared ? 0 : 2) + (own.inference ? 0 : 1), own.stage.name, own.inference ? "" : own.folder};
}

std::vector<StageNode*> stages_in(const Taken& taken) {
  std::vector<StageNode*> nodes;
  std::set<const StageNode*> seen;
  for (const auto& [graph, node] : taken) {
    if (const auto* stage = std::get_if<StagePointer>(&node);
        stage != nullptr && seen.insert(stage->get()).second)
      nodes.push_back(stage->get());
  }
  return nodes;
}

// Each request with the graph that asks it.
std::pair<std::vector<Request>, Graphs> requests_in(const Taken& taken) {
  std::pair<std::vector<Request>, Graphs> all;
  for (std::size_t row = 0; row < taken.size(); ++row) {
    const auto* ask = std::get_if<AskNode>(&taken[row].second);
    for (Request& request : ask != nullptr ? (*ask)() : std::vector<Request>())
      all.first.emplace_back(std::move(request)).row = row;
    all.second.resize(all.first.size(), taken[row].first);
  }
  return all;
}

class Scheduler {
 public:
  enum class Mode : std::uint8_t { inputs, training, check };

  Scheduler(const Graphs& graphs, Mode mode, const Cluster& cluster, TimeReport* times)
      : mode_(mode), cluster_(cluster), times_(times) {
    for (Graph* graph : graphs) {
      const std::vector<Node>& nodes =
          mode == Mode::training ? graph->state().training_nodes : graph->state().input_nodes;
      rows_.push_back({.graph = graph, .pending = {nodes.begin(), nodes.end()}});
    }
  }

  void run() {
    for (Taken taken; !(taken = take_next()).empty();) {
      const Node& first = taken[0].second;
      if (std::holds_alternative<StagePointer>(first)) {
        run_stages(taken);
      } else if (std::holds_alternative<AskNode>(first)) {
        ask(taken);
      } else {
        std::vector<std::pair<Graph*, TrainNode>> due;
        for (const auto& [graph, node] : taken) due.emplace_back(graph, std::get<TrainNode>(node));
        run_trainings(std::move(due), cluster_);
      }
    }
  }

  WorkCounts work;
  Taken skipped;  // By a check.

 private:
  struct Row {
    Graph* graph = nullptr;
    std::deque<Node> pending;
    bool has_skipped = false;
  };

  // Collective. Before training an error ends the job, and a check goes on only after bad input.
  std::optional<Failure> guarded(const std::function<void()>& work) const {
    if (mode_ == Mode::inputs) return work(), std::nullopt;
    std::optional<Failure> failure = attempt(cluster_.world, work);
    if (mode_ == Mode::check && failure && failure->kind != Failure::Kind::bad_input)
      throw std::runtime_error(failure->message);
    return failure;
  }

  // Runs the steps that come next in a row. A check also passes over the nodes that it only estimates.
  void advance(Row& row) {
    Graph::State& state = row.graph->state();
    while (!state.failure && !row.pending.empty()) {
      const Node node = row.pending.front();
      const auto* step = std::get_if<StepNode>(&node);
      const auto* stage = std::get_if<StagePointer>(&node);
      if (step == nullptr && (mode_ != Mode::check || (stage != nullptr && (*stage)->stage.checks_input)))
        return;
      row.pending.pop_front();
      if (step == nullptr) {
        skipped.emplace_back(row.graph, node);
        row.has_skipped = true;
      } else if (!row.has_skipped) {
        std::vector<Node> declared;
        state.declared_by_step = &declared;
        const auto restore = c10::make_scope_exit([&] { state.declared_by_step = nullptr; });
        state.failure = guarded([&] { (*step)(cluster_); });
        row.pending.insert(row.pending.begin(), declared.begin(), declared.end());
      }
    }
    row.pending.clear();
  }

  Taken take_next() {
    std::optional<decltype(schedule_key({}))> next;
    for (Row& row : rows_) {
      advance(row);
      if (!row.pending.empty() && (!next || schedule_key(row.pending.front()) < *next))
        next = schedule_key(row.pending.front());
    }
    Taken taken;
    for (auto& [graph, pending, has_skipped] : rows_) {
      for (; !pending.empty() && !std::holds_alternative<StepNode>(pending.front()) &&
             schedule_key(pending.front()) == next;
           pending.pop_front()) {
        // A training may depend on the one before it.
        if (std::holds_alternative<TrainNode>(pending.front()) && !taken.empty() &&
            taken.back().first == graph)
          break;
        taken.emplace_back(graph, pending.front());
      }
    }
    return taken;
  }

  void run_stages(const Taken& taken) {
    const std::vector<StageNode*> nodes = stages_in(taken);
    std::set<Graph*> graphs;
    for (const auto& [graph, node] : taken) graphs.insert(graph);

    const Stopwatch clock;
    const std::optional<Failure> failure = guarded([&] {
      const PassCounts counts = run_pass(nodes, cluster_, times_);
      work.emplace_back("videos_decoded", counts.videos_decoded);
      if (const std::string& kind = nodes[0]->stage.kind; kind != "lengths")
        work.insert(work.end(), {{kind + "_computed", counts.computed}, {kind + "_reused", counts.reused}});
    });
    if (failure && graphs.size() > 1) return run_apart(taken);

    for (const auto& [graph, node] : taken) {
      const std::string& fault = std::get<StagePointer>(node)->fault;
      if (failure || !fault.empty()) graph->state().failure = failure.value_or(Failure{.message = fault});
    }
    for (Graph* graph : graphs)
      graph->state().seconds +=
          mode_ == Mode::training ? clock.seconds() / static_cast<double>(graphs.size()) : 0;
  }

  // Finds out which rows an error belongs to. What the shared pass finished is in the cache.
  void run_apart(const Taken& taken) {
    for (auto first = taken.begin(), last = first; first != taken.end(); first = last) {
      while (last != taken.end() && last->first == first->first) ++last;
      run_stages({first, last});
    }
  }

  void ask(const Taken& taken) const {
    const auto [requests, graphs] = requests_in(taken);
    const std::vector<Reply> replies = taken[0].first->ask_now(requests, cluster_);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      const std::optional<VideoInput>& shown = requests[i].messages.back().video_input;
      if (shown && replies[i].is_video_error) graphs[i]->fail_video(shown->video, replies[i].failure);
    }
    if (times_ != nullptr) times_->end_phase("asking");
  }

  Mode mode_;
  const Cluster& cluster_;
  TimeReport* times_;
  std::vector<Row> rows_;
};

void estimate_stages(const std::vector<StageNode*>& nodes, Estimate& estimate) {
  const Backlog backlog = find_backlog(nodes);
  std::vector<std::size_t> missing(nodes.size());
  std::vector<Cost> costs(nodes.size());
  // Nodes with one module and one view share its pass over a video, as the layers of a model do.
  std::vector<Digest> passes;
  for (const StageNode* node : nodes) {
    passes.push_back(node->is_shared && node->inference
                         ? node->graph->state()
                               .model->weights.then(node->inference->module->precision)
                               .then(to_text(node->inference->view.to_json()))
                         : Digest());
  }
  std::unordered_set<Digest> passed;
  for (const auto& [node, item] : backlog.missing) {
    ++missing[node];
    Cost cost = nodes[node]->stage.cost ? nodes[node]->stage.cost(item) : Cost();
    if (passes[node] && !passed.insert(passes[node].then(nodes[node]->key(item))).second) cost.flops = 0;
    costs[node] += cost;
  }
  std::map<std::filesystem::path, std::size_t> places;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const StageNode& node = *nodes[i];
    if (node.is_shared) {
      const auto [place, is_new] = places.try_emplace(node.folder, estimate.features.size());
      if (is_new)
        estimate.features.push_back({.model = node.graph->network().name,
                                     .view = node.inference->view,
                                     .are_tokens = node.stage.arrays[0] == "tokens"});
      Estimate::Features& features = estimate.features[place->second];
      features.cached += backlog.cached[i];
      features.missing += missing[i];
      features.cost += costs[i];
    } else if (node.stage.cost) {
      estimate.rows[node.graph].is_cached &= missing[i] == 0;
      estimate.rows[node.graph].cost += costs[i];
    }
  }
}

void estimate_trainings(const Graphs& graphs, Estimate& estimate) {
  std::set<std::filesystem::path> folders;
  for (const Graph* graph : graphs) {
    for (const Node& node : graph->state().training_nodes) {
      const auto* describe = std::get_if<TrainNode>(&node);
      if (describe == nullptr || graph->state().failure) continue;
      const TrainingJob training = (*describe)();
      if (!training.cost) continue;
      Estimate::Row& row = estimate.rows[graph];
      if (!folders.insert(training.folder).second || exists(trained_file(training.folder))) continue;
      row.is_cached = false;
      row.cost += *training.cost;
    }
  }
}

void estimate_requests(const Taken& skipped, const Group& world, Estimate& estimate) {
  const auto [requests, graphs] = requests_in(skipped);
  if (requests.empty()) return;
  for (const Request& request : requests) ++estimate.requests[request.endpoint->name].listed;
  for (const std::size_t due : graphs[0]->state().workspace->requests->unanswered(requests, world)) {
    Estimate::Requests& counts = estimate.requests[requests[due].endpoint->name];
    ++counts.to_send;
    for (const Message& message : requests[due].messages) {
      const std::optional<VideoInput>& shown = message.video_input;
      if (shown && !graphs[due]->has_failed(shown->video))
        counts.images += shown->frames.frames(graphs[due]->frame_times(shown->video)).size();
    }
  }
}

}  // namespace

WorkCounts compute_inputs(const Graphs& graphs, const Cluster& cluster, TimeReport& times) {
  Scheduler scheduler(graphs, Scheduler::Mode::inputs, cluster, &times);
  scheduler.run();
  return scheduler.work;
}

void train_and_test(const Graphs& graphs, const Cluster& cluster) {
  Scheduler(graphs, Scheduler::Mode::training, cluster, nullptr).run();
}

Estimate check_and_estimate(const Graphs& graphs, const Cluster& cluster) {
  TimeReport unused;
  Scheduler scheduler(graphs, Scheduler::Mode::check, cluster, &unused);
  scheduler.run();
  Estimate estimate;
  estimate_requests(scheduler.skipped, cluster.world, estimate);
  if (!cluster.world.is_root()) return estimate;
  estimate_stages(stages_in(scheduler.skipped), estimate);
  estimate_trainings(graphs, estimate);
  return estimate;
}

}  // namespace reelmark::engine
