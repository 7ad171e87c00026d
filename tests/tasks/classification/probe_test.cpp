#include "tasks/few_shot/episode_context.hpp"

namespace reelmark::test {
namespace {

TEST(Probe, IsFittedOnceForAllTestsOfAnAudit) {
  // Four videos are tested and twelve trained on. Each has its class's unit vector.
  const at::Tensor intact = at::eye(2).repeat({8, 1});
  InMemory videos(intact.unsqueeze(1), {0, 1, 0, 1});
  for (int i = 4; i < 16; ++i) videos.dataset.videos[i].label = i % 2;
  Graph& graph = videos.graph;
  graph.state().orders = {View::Order::forward, View::Order::reversed};
  std::size_t read = 0;
  videos.source.read_features = [&](const Videos& wanted, bool /*steps*/) {
    read = wanted.size();
    const at::Tensor all = graph.order() == View::Order::reversed ? 1 - intact : intact;
    return Steps{.values = nn::as_matrix(
                     all.index({at::tensor(std::vector<std::int64_t>(wanted.begin(), wanted.end()))}))};
  };
  const std::unique_ptr<Task> probe = linear_task().make(Options(Setting()));
  const auto accuracy = [&](View::Order order) {
    graph.state().order = order;
    return probe->score(graph, {.placement = {.threads = 1}}).metrics[0].value;
  };
  EXPECT_EQ(accuracy(View::Order::forward), 1);
  EXPECT_EQ(read, 16);
  EXPECT_EQ(accuracy(View::Order::reversed), 0);
  EXPECT_EQ(read, 4);
}

}  // namespace
}  // namespace reelmark::test
