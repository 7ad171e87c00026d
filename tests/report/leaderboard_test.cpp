#include "report/leaderboard.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "helpers/program.hpp"
#include "report/results/made_runs.hpp"

namespace reelmark::test {
namespace {

const std::string awkward = R"(=1+<img src=x onerror="document.title='ran'">|*a_b* 5% & \input{x})";

class Report : public ::testing::Test {
 protected:
  Report() {
    const Json gym = {{"benchmark", {{"name", "fx_s1"}}}, {"dataset", "fx"}, {"hashes", {{"data", "fx"}}}};
    Row odd = made_row(awkward, "0111111111", {{"architecture", awkward}});
    odd.outcomes["classes"][0] = "</script><b>bold</b>";
    const auto tenth = [](const std::string& places, Json changes = Json::object()) {
      changes["hashes"]["weights"] = "10";
      return made_row("run/10", places, changes);
    };
    made_run(here / "monday",
             {made_row("run/9", "0000011111"), tenth("0000000011"), odd, tenth("0111000000", gym),
              tenth("0001111111", {{"settings", {{"train_samples", 16}}},
                                   {"counts", {{"train", 16}}},
                                   {"hashes", {{"protocol", "16"}}}})},
             {{"provenance", {{"version", "0.1"}, {"job", {{"x", awkward}}}}},
              {"failed_videos", {{{"dataset", "clips"}, {"id", "<i>a.mp4"}, {"cause", "is truncated"}}}}});
    made_run(here / "tuesday",
             {tenth("0000000011"), made_row("run/11", "0000011111"), made_row("fewer", "000000000"),
              made_row("tuned", "0000000000",
                       {{"hashes", {{"protocol", "q"}}}, {"settings", {{"recipe", "mine"}}}})});
    runs = read_runs(here.path());
  }

  Scratch here;
  std::vector<StoredRun> runs;
};

TEST_F(Report, RanksOnlyOneProtocolOnTheSameVideosTogether) {
  const Leaderboard leaderboard(runs);
  ASSERT_EQ(leaderboard.boards.size(), 5);
  Names first;
  for (const Standing& row : leaderboard.boards[0].standings)
    first.push_back(fmt::format("{} {}", row.rank_text(), row.name()));
  EXPECT_EQ(first, (Names{"1 run/10", "2 run/9", "2 run/11", "4 " + awkward}));
  EXPECT_EQ(leaderboard.boards[2].title, "probe on clips: train_samples 16");
  EXPECT_EQ(leaderboard.boards[3].caveat, "Not ranked with table 1: the videos differ.");
  EXPECT_EQ(leaderboard.boards[4].caveat, "Not ranked with table 1: the recipe differs.");
}

TEST_F(Report, APartialRowIsNeverRankedAmongCompleteOnes) {
  const auto partial = [](const std::string& model, const std::string& places, Json changes) {
    changes["status"] = "partial";
    return made_row(model, places, changes);
  };
  const std::vector<StoredRun> mixed =
      made_run(here / "mixed",
               {partial("unasked", "0000000000", {{"usage", {{"failed", 3}}}}),
                partial("lost", "0000000001", {{"counts", {{"scored", 9}}}}), made_row("whole", "0000011111"),
                partial("worse", "00000011", Json::object()), partial("better", "00000001", Json::object()),
                partial("fewer", "00000000", {{"counts", {{"scored", 7}}}})});
  EXPECT_TRUE(mentions(
      as_markdown(Leaderboard(mixed)),
      {"| 1 | whole |", "| - | unasked (partial) |", "| - | lost (partial) |", "2. probe on clips (partial)",
       "| 1 | better |", "| 2 | worse |", "| - | fewer (partial) |"}));
  EXPECT_TRUE(mentions(as_csv(Leaderboard(mixed)), {"\n1,1,", "\n1,,"}));
}

TEST_F(Report, AMarkedRowSharesItsModelsLineInTheFactorTable) {
  const auto on = [](const char* name) { return Json{{"dataset", name}, {"benchmark", {{"name", name}}}}; };
  Json overlapping = on("gym99");
  overlapping["leak"] = {{"published", true}};
  const auto marked = made_run(
      here / "marked", {made_row("net", "0001", on("ucf101")), made_row("net", "00011", overlapping)});
  const std::string page = as_html(Leaderboard(marked));
  const std::size_t start = page.find(R"(id="severe")");
  const std::string factors = page.substr(start, page.find("</table>", start) - start);
  EXPECT_EQ(occurrences(factors, "<td>net"), 1);
  EXPECT_TRUE(mentions(factors, {"75.0", "60.0", "(published overlap)"}));
}

TEST_F(Report, UsersTextStaysTextInEveryFormat) {
  const Leaderboard leaderboard(runs);
  EXPECT_TRUE(mentions(as_markdown(leaderboard), {"| 1 | run/10 | net | 80.0 [49.0, 94.3] | 100.0 | 83.3 |",
                                                  R"(=1+\<img)", R"(\>\|\*a\_b\* 5% \& \\input{x})"}));
  EXPECT_TRUE(mentions(as_latex(leaderboard),
                       {R"(1 & run/10 & net & 80.0 [49.0, 94.3] & 100.0 & 83.3 \\)",
                        R"(\textgreater{}\textbar{}*a\_b* 5\% \& \textbackslash{}input\{x\})"}));
  EXPECT_TRUE(
      mentions(as_csv(leaderboard), {"table,rank,run,evaluation", R"(,"'=1+<img src=x onerror=""document)"}));
}

// The name closes a double-quoted attribute, a single-quoted one and an element, and is also template syntax.
TEST_F(Report, UsersTextStaysTextInEveryPartOfThePage) {
  const auto name = [](const std::string& part) { return part + R"("'><x-tag>&{{ 1 + 1 }})"; };
  const Json loss = {{"drop", 0.1}, {"low", 0.05}, {"high", 0.2}};
  Json audit = {{"single", loss}, {"shuffled", loss}, {"reversed", loss}, {"videos", 4}, {"value", 0.5}};
  audit["name"] = name("audited class");
  audit["classes"] = Json::array({audit});
  audit["list_file"] = name("list");
  const Json common = {{"evaluation", name("evaluation")},
                       {"task", name("task")},
                       {"dataset", name("dataset")},
                       {"architecture", name("architecture")},
                       {"shortcuts", audit},
                       {"benchmark", {{"name", name("benchmark")}}}};
  std::vector<Row> rows;
  for (int step = 0; step < 4; ++step)
    rows.push_back(made_row(fmt::format("{}/{}", name("model"), step), "0011", common));
  for (Row& row : rows) row.metrics[0].name = row.primary_metric = name("metric");
  rows[0].outcomes["classes"] = {name("class"), name("confusion")};
  rows[1].details["scorer"]["warnings"] = {name("warning"), Json::array({name("nested warning")})};
  rows[1].details["breakdowns"][name("breakdown")] = {
      {{"name", name("entry")}, {name("key"), {name("list cell")}}}};
  rows[2].status = Row::Status::failed;
  rows[2].error = name("error");
  rows[3].metrics.clear();
  rows[3].details["submission_file"] = name("submission");
  const Json info = {
      {"provenance", {{name("fact"), name("version")}, {"job", {{"x", name("job")}}}}},
      {"skipped", std::vector<Skipped>{{.evaluation = name("skipped"), .reason = name("reason")}}},
      {"failed_videos", {{{"dataset", "d"}, {"id", name("video")}, {"cause", name("cause")}}}}};
  const std::string page = as_html(Leaderboard(made_run(here / name("run"), rows, info)));

  EXPECT_EQ(occurrences(page, "<x-tag"), 0);
  EXPECT_EQ(occurrences(page, R"("'>)"), 0);
  const std::string escaped = "&quot;&apos;&gt;&lt;x-tag&gt;&amp;{{ 1 + 1 }}";
  for (const std::string part :
       {"evaluation",    "task",    "dataset",   "benchmark", "metric", "class", "confusion",
        "audited class", "warning", "breakdown", "entry",     "key",    "error", "submission",
        "fact",          "version", "skipped",   "reason",    "video",  "cause", "run"})
    EXPECT_TRUE(mentions(page, {part + escaped}));
  EXPECT_TRUE(
      mentions(page, {R"(data-group="architecture)" + escaped + '"', R"(title="list)" + escaped + '"',
                      R"(aria-label="1. evaluation)" + escaped, "<title>model" + escaped + " at 1: 50.00<"}));
}

TEST_F(Report, ThePageSortsAndGroupsInChromium) {
  if (shell(here, "chromium --version").code != 0) GTEST_SKIP() << "needs chromium";
  const std::string probe = R"js(<script>
const table = document.querySelector("#table-1 table");
const order = () => [...table.tBodies[0].rows].map(row => row.className ? "[" + row.textContent.slice(0, 3) + "]" : row.cells[1].textContent.slice(0, 6)).join(" ");
const click = column => table.tHead.rows[0].cells[column].firstChild.click();
const seen = ["grouped " + order()];
document.getElementById("grouped").click();
click(1); click(1);
seen.push("by name " + order());
click(3);
seen.push("by score " + order());
const text = selector => [...document.querySelectorAll(selector)].map(each => each.textContent).join("|");
seen.push("title " + document.title, "tags " + document.querySelectorAll("img, td b:not([style]), td i:not([style]), [src], link").length,
          "charts " + text("figcaption"), "points " + text("circle"), "factors " + text("#severe th, #severe td"),
          "classes " + text("#table-1 details details:nth-of-type(1) td"), "videos " + text("#videos td"));
document.body.textContent = seen.join("\n");
</script></body>)js";
  here.write("page.html", boost::replace_last_copy(as_html(Leaderboard(runs)), "</body>", probe));
  const Finished finished =
      shell(here,
            "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
            "--user-data-dir=profile --dump-dom page.html");
  EXPECT_TRUE(mentions(
      finished.out, {"grouped [net] run/10 run/9 run/11 [=1+] =1+&lt;im", "by name run/11 run/10 run/9 =1+",
                     "by score =1+&lt;im run/11 run/9 run/10", "title Reelmark report", "tags 0",
                     "points run at 9: 50.00|run at 10: 80.00|run at 11: 50.00",
                     "Granularity|model|fx_s1, linear|run/10|62.5",
                     "classes few|4|100.0||many|6|66.7|few (2)", "videos clips|&lt;i&gt;a.mp4|is truncated"}))
      << finished.log;
}

TEST_F(Report, HasACurveOverTrainingSamples) {
  EXPECT_TRUE(mentions(as_html(Leaderboard(read_runs(here / "monday"))),
                       {"training videos", "run/10 at 16: 30.00", "run/10 at 100: 80.00"}));
}

}  // namespace
}  // namespace reelmark::test
