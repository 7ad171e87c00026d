// The report's work must follow its rows. The bytes that it allocates stand for that work.
#include <cstdlib>

#include "report/paper/table.hpp"
#include "report/results/made_runs.hpp"

namespace {

thread_local std::size_t bytes_allocated = 0;

}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::noinline]] void* operator new(std::size_t size) {
  bytes_allocated += size;
  if (void* memory = std::malloc(std::max<std::size_t>(size, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace reelmark::test {
namespace {

// `changes` gives what row i differs in.
double bytes_for_each_row(int rows, const std::function<Json(int)>& changes) {
  std::vector<StoredRun> runs(1, {.info = Json::object()});
  for (int i = 0; i < rows; ++i) runs[0].rows.push_back(made_row("net", "0000011111", changes(i)));
  const std::size_t before = bytes_allocated;
  const Leaderboard leaderboard(runs);
  for (const auto render : {as_html, as_markdown, as_csv, as_latex}) render(leaderboard);
  const PaperTable table(leaderboard);
  for (const auto render : {table_as_markdown, table_as_csv, table_as_latex}) render(table);
  return static_cast<double>(bytes_allocated - before) / rows;
}

Json checkpoint_number(int step) { return {{"model", fmt::format("net/{}", step)}, {"step", step}}; }

TEST(ReportGrowth, ARowCostsTheSameAmongTenTimesAsMany) {
  const std::map<std::string, std::function<Json(int)>> sweeps = {
      {"checkpoints", checkpoint_number},
      {"settings",
       [](int i) -> Json {
         return {{"settings", {{"seed", i}}}, {"hashes", {{"protocol", std::to_string(i)}}}};
       }},
      {"charts and failures", [](int i) {
         Json row = checkpoint_number(i % 4);
         row["hashes"]["protocol"] = std::to_string(i / 4);
         row["settings"]["seed"] = i / 4;
         if (i % 4 > 1) row.update({{"status", "failed"}, {"error", "no memory"}});
         return row;
       }}};
  for (const auto& [name, changes] : sweeps)
    EXPECT_LT(bytes_for_each_row(3000, changes), 1.2 * bytes_for_each_row(300, changes)) << name;
}

}  // namespace
}  // namespace reelmark::test
