#include "tasks/few_shot/episode_context.hpp"

namespace reelmark::test {
namespace {

TEST(Probe, IsFittedOnceForAllTestsOfAnAudit) {
  // Four videos are tested and twelve trained on. Each has its class's unit vector.
  const at::Tensor intact = at::eye(2).repeat({8, 1});
  Videos videos(intact.unsqueeze(1), {0, 1, 0, 1});
  for (int i = 4; i < 16; ++i) videos.dataset.videos[i].label = i % 2;
  TaskData& data = videos.data;
  std::size_t read = 0;
  data.features = [&](const std::vector<std::size_t>& wanted) {
    read = wanted.size();
    at::Tensor all = intact.clone();
    if (data.order == View::Order::reversed) all.slice(0, 0, 4).copy_(1 - intact.slice(0, 0, 4));
    return std::make_shared<Matrix>(
        as_matrix(all.index({at::tensor(std::vector<std::int64_t>(wanted.begin(), wanted.end()))})));
  };
  const std::unique_ptr<Task> probe = linear_task().make(parse_toml("", "job.toml", fixture("")), 0);
  const auto accuracy = [&](View::Order order) {
    data.order = order;
    return probe->run(data, {.placement = {.threads = 1}}).metrics[0].value;
  };

  EXPECT_EQ(accuracy(View::Order::forward), 1);
  EXPECT_EQ(read, 16);
  EXPECT_EQ(accuracy(View::Order::reversed), 0);
  EXPECT_EQ(read, 4);
  data.recipe = "another model's";
  EXPECT_EQ(accuracy(View::Order::reversed), 0);
  EXPECT_EQ(read, 16);
}

}  // namespace
}  // namespace reelmark::test
