#include "reelmark/core/error.hpp"
#include "report/results/made_runs.hpp"

namespace reelmark::test {
namespace {

TEST(ResultRow, TheFirstReleasesFilesAreWrittenAgainByteForByte) {
  const Scratch here;
  const StoredRun run = read_runs(fixture("formats/1/run")).at(0);
  write_results(here.path(), run.info, run.rows);
  EXPECT_EQ(read_text(here / "results.json"), read_text(run.file));
}

TEST(ResultRow, KeepsEveryFieldInOrderWithTheUnknownOnes) {
  const Json json = Json::parse(R"({
    "evaluation": "e", "task": "t", "model": "m/7", "step": 7, "architecture": "served",
    "served": {"model": "x"},
    "dataset": "d", "status": "partial", "settings": {"z": 1, "a": 2}, "view": {}, "chosen": {"k": 3},
    "hashes": {"weights": "w", "data": "d", "protocol": "p", "list": "l"}, "primary_metric": "error",
    "metrics": {"error": {"value": 0.5, "low": 0.25, "high": 0.75, "higher_is_better": false,
                          "intervals": {"wide": {"low": 0.0, "high": 1.0}}}},
    "counts": {"scored": 1}, "seconds": 1.5, "precision": "fp32", "assumed": ["rgb"],
    "published_split": {"name": "s", "exact": true, "note": ""},
    "benchmark": {"name": "b", "fold": 2, "as_published": true},
    "leak": {"videos": 3, "published": true, "cause": "c"}, "reused": true,
    "new_field": [1, {"x": null}], "chance": 0.1, "error": "the audit failed",
    "outcomes": "outcomes/o.json"})");
  const Row row = json;
  EXPECT_EQ(to_text(row), to_text(json));
  EXPECT_EQ(to_text(row.details), R"({"new_field":[1,{"x":null}],"chance":0.1})");
  EXPECT_EQ(row.signed_value("error"), -0.5);
  EXPECT_TRUE(mentions(to_text(Row{.status = Row::Status::failed, .error = "why"}),
                       {R"("status":"failed","error":"why","settings")"}));
}

TEST(ResultRow, ABadFieldIsNamedWithItsFileAndRow) {
  const Scratch here;
  for (const auto& [patch, message] :
       {std::pair{R"({"model": null})", "has no 'model'"},
        {R"({"step": 1.5})", "has an invalid 'step'"},
        {R"({"status": "fine"})", "has an invalid 'status'"},
        {R"({"settings": []})", "has an invalid 'settings'"},
        {R"({"metrics": {"top5": {"low": "x"}}})", "has an invalid 'metrics'"},
        {R"({"primary_metric": "map"})", "has no value for its primary metric 'map'"}}) {
    Json document = {{"format", 1}, {"results", std::vector(2, made_row("m", "0000"))}};
    document["results"][1].merge_patch(Json::parse(patch));
    const fs::path file = here.write("results.json", to_text(document));
    EXPECT_TRUE(
        mentions(message_of<InputError>([&] { read_runs(file); }), {file.string() + ": row 2 " + message}));
  }
}

TEST(ResultRow, SkippedEntriesAreStoredAndReadBack) {
  const Scratch here;
  const std::vector<Skipped> skipped = {{"count", "t", "", "clips", "no counts"},
                                        {"tune", "t", "m", "", "frozen"}};
  EXPECT_EQ(made_run(here.path(), {}, {{"skipped", skipped}}).at(0).skipped, skipped);
  EXPECT_EQ(to_text(read_json_object(here / "results.json")["skipped"][0]),
            R"({"evaluation":"count","task":"t","dataset":"clips","reason":"no counts"})");
  EXPECT_TRUE(mentions(read_text(here / "results.csv"), {"\ntune,t,m,,,skipped,,frozen\n"}));
  EXPECT_EQ(skip_text(skipped[0]), "count on clips: no counts");
}

}  // namespace
}  // namespace reelmark::test
