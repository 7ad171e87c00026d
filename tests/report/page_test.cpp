// The parts of the page that say why a model fails, on generated results.
#include <boost/algorithm/string/replace.hpp>

#include "core/base64.hpp"
#include "core/pattern.hpp"
#include "core/random.hpp"
#include "helpers/program.hpp"
#include "report/page/page.hpp"
#include "report/results/exhibit_files.hpp"
#include "report/results/made_runs.hpp"
#include "video/pictures.hpp"

namespace reelmark::test {
namespace {

struct Answered {
  std::string id;
  int label = 0;
  int predicted = 0;
  double score = 0;
};

// Unless the true class comes first, it comes second.
Row answering(const std::string& model, const Names& classes, const std::vector<Answered>& videos,
              const Json& changes = Json::object()) {
  Json outcomes = {{"kind", "videos"}, {"classes", classes}};
  std::string places;
  for (const auto& [id, label, predicted, score] : videos) {
    places += label == predicted ? '0' : '1';
    outcomes["ids"].push_back(id);
    outcomes["labels"].push_back(label);
    outcomes["predictions"].push_back(predicted);
    outcomes["places"].push_back(label == predicted ? 0 : 1);
    outcomes["top_classes"].push_back({predicted, label == predicted ? (label + 1) % classes.size() : label});
    outcomes["top_probabilities"].push_back({score, 0.125});
  }
  Row row = made_row(model, places, changes);
  row.hashes.weights = model;
  row.outcomes = std::move(outcomes);
  return row;
}

void store_made_sample(const Row& row, const std::string& id, std::size_t inputs, const std::string& jpeg) {
  const Json input = {{"clip", 0}, {"crop", 0}, {"order", "forward"}, {"first_frame", 0}, {"last_frame", 9}};
  write_atomically(sample_file(row), to_text({{"format", 1},
                                              {"id", id},
                                              {"label", id},
                                              {"frames", 10},
                                              {"width", 64},
                                              {"height", 32},
                                              {"crops", {{0.25, 0, 0.5, 1}}},
                                              {"frames_shown", 8},
                                              {"inputs", std::vector(inputs, input)}}));
  for (std::size_t i = 0; i <= inputs; ++i) write_atomically(sample_picture(row, i), jpeg);
}

void store_made_map(const Row& row, const Names& classes, std::span<const Answered> videos) {
  Json map = {{"format", 1}, {"scored_videos", videos.size()}, {"scored_classes", classes.size()}};
  for (const Answered& video : videos)
    map["videos"].push_back(
        {{"id", video.id}, {"label", classes[video.label]}, {"x", video.label}, {"y", video.score}});
  write_atomically(map_file(row), to_text(map));
}

// The text of the page from one part to the next, with single spaces in place of its tags.
std::string words_between(const std::string& page, const std::string& from, const std::string& to) {
  const std::size_t start = page.find(from) + from.size();
  return trimmed(
      Pattern(R"((?:<[^>]*>|\s|&nbsp;)+)").replaced(page.substr(start, page.find(to, start) - start), " "));
}

class Page : public ::testing::Test {
 protected:
  std::vector<Row> two_models() const {
    const Names classes = {"cat", "dog", "=owl"};
    return {answering("good", classes,
                      {{"a", 0, 0, 0.9},
                       {"b", 0, 1, 0.6},
                       {"c", 1, 1, 0.5},
                       {"d", 1, 1, 0.75},
                       {"e", 2, 0, 0.8},
                       {"f", 2, 2, 0.7}}),
            answering("poor", classes,
                      {{"a", 0, 0, 0.9},
                       {"b", 0, 0, 0.7},
                       {"c", 1, 2, 0.8},
                       {"d", 1, 0, 0.75},
                       {"e", 2, 1, 0.5},
                       {"f", 2, 2, 0.7}})};
  }

  Scratch here;
};

TEST_F(Page, MistakesAreCountedAndRankedByConfidence) {
  const std::string page = as_html(Leaderboard(made_run(here.path(), two_models())));
  EXPECT_EQ(words_between(page, R"(<table class="matrix">)", "</table>"),
            "cat dog =owl right, % cat 1 1 50.0 dog 2 100.0 =owl 1 1 50.0");
  EXPECT_EQ(words_between(page, "The most confident errors", "Every video"),
            "e label =owl ranked 2 taken for cat 80.0 % b label cat ranked 2 taken for dog 60.0 %");
  EXPECT_EQ(words_between(page, "Only one of", "</details>"),
            "good and poor is right on 3 videos "
            "Only good is right on 2 d label dog poor cat 75.0 % good dog 75.0 % c label dog poor =owl 80.0 "
            "% good dog 50.0 % "
            "Only poor is right on 1 b label cat good dog 60.0 % poor cat 70.0 %");
}

TEST_F(Page, TopClassesGoToACsvFileThatASpreadsheetWillNotRun) {
  const Row row = made_run(here.path(), two_models())[0].rows[0];
  EXPECT_EQ(
      read_text(here / row.details.at("predictions_file").get<std::string>()),
      "id,label,correct,rank,class_1,score_1,class_2,score_2\n"
      "a,cat,1,1,cat,0.9,dog,0.125\nb,cat,0,2,dog,0.6,cat,0.125\nc,dog,1,1,dog,0.5,'=owl,0.125\n"
      "d,dog,1,1,dog,0.75,'=owl,0.125\ne,'=owl,0,2,cat,0.8,'=owl,0.125\nf,'=owl,1,1,'=owl,0.7,cat,0.125\n");
}

TEST_F(Page, MistakesOfResultsWithoutScoresAreRankedByTheTrueClass) {
  const std::string page = as_html(Leaderboard(made_run(here.path(), {made_row("old", "01030")})));
  EXPECT_EQ(words_between(page, "these results have no scores", "</details>"),
            "3 label few ranked 4 taken for many 1 label few ranked 2 taken for many");
}

TEST_F(Page, ADamagedOrLaterFileCostsOnlyItsOwnPart) {
  const std::vector<StoredRun> runs = made_run(here.path(), two_models());
  write_atomically(map_file(runs[0].rows[0]), R"({"format": 2})");
  write_atomically(map_file(runs[0].rows[1]), R"({"format": 1, "videos": [3]})");
  write_atomically(sample_file(runs[0].rows[0]), "{");
  const std::string page = as_html(Leaderboard(runs));
  EXPECT_EQ(occurrences(page, R"(<p class="caveat">)" + here.path().string()), 3);
  EXPECT_TRUE(mentions(page, {"The most confident errors"}));
}

TEST_F(Page, OnePrivateRunKeepsAllPicturesOffAJointPage) {
  const Row row = made_run(here / "open", two_models(), {{"pictures", true}})[0].rows[0];
  write_atomically(strip_file(row, "e"), "pixels");
  EXPECT_TRUE(mentions(as_html(Leaderboard(read_runs(here.path()))), {base64("pixels")}));
  made_run(here / "closed", {made_row("other", "000001")}, {{"pictures", false}});
  const std::string page = as_html(Leaderboard(read_runs(here.path())));
  EXPECT_EQ(occurrences(page, base64("pixels")), 0);
  EXPECT_TRUE(mentions(page, {"closed was run with pictures = false"}));
}

TEST_F(Page, TrainingsHaveCurves) {
  Json training = {{"losses", std::vector(1000, 2.5)},
                   {"validation", {{{"epoch", 5}, {"score", 0.25}}, {{"epoch", 9}, {"score", nullptr}}}}};
  training["losses"][0] = 17.0;
  training["losses"][999] = 0.125;
  const std::string page =
      as_html(Leaderboard(made_run(here.path(), {made_row("net", "01", {{"training", training}})})));
  EXPECT_TRUE(mentions(page, {"training loss", "net at 1: 17<", "net at 1000: 0.125<", "validation score, %",
                              "net at 5: 25.00<"}));
  EXPECT_EQ(words_between(page, "training loss", R"(<text x="54.0")"), "0 5 10 15 20");
  EXPECT_EQ(occurrences(page, "<circle"), 101 + 1);
}

// Six evaluations of three models on SSv2's validation split. The sizes of the pictures are those of the
// largest from UCF-101's clips, rounded up.
TEST_F(Page, OfSsv2StaysUnder20MbAndEveryGalleryKeepsItsFirstPictures) {
  Names classes;
  for (int i = 0; i < 174; ++i)
    classes.push_back(fmt::format("Pretending to put something {} next to something else", i));
  std::vector<Row> rows;
  std::vector<Answered> videos;
  for (const int model : {0, 1, 2}) {
    RandomStream random(model, "answers");
    videos.clear();
    for (int i = 0; i < 24'777; ++i) {
      const int predicted = random.below(10) < 4 ? i % 174 : static_cast<int>(random.below(174));
      videos.push_back({std::to_string(100'000 + i), i % 174, predicted, random.uniform()});
    }
    rows.push_back(
        answering(fmt::format("net{}", model), classes, videos, {{"view", {{"frames", 8 + model}}}}));
  }
  std::vector<StoredRun> runs = made_run(here.path(), std::move(rows));
  for (std::size_t i = 3; i < 18; ++i) {
    Row row = runs[0].rows[i % 3];
    row.evaluation = row.hashes.protocol = fmt::format("probe{}", i / 3);
    row.settings["seed"] = i / 3;
    runs[0].rows.push_back(std::move(row));
  }
  for (const Row& row : std::span(runs[0].rows).first(3)) {
    store_made_sample(row, "sample", 6, std::string(120'000, 's'));
    store_made_map(row, classes, std::span(videos).first(1000));
  }
  const Leaderboard leaderboard(runs);
  const Reviews reviews(leaderboard);
  const auto wanted = reviews.pictured();
  for (const auto& [row, id] : wanted) {
    if (!exists(strip_file(*row, *id))) write_atomically(strip_file(*row, *id), std::string(36'000, 'x'));
  }
  ASSERT_GT(wanted.size() * 36'000 * 4 / 3, 17'000'000);

  const std::string page = render_page(leaderboard, reviews);
  EXPECT_LT(page.size(), 20'000'000);
  EXPECT_GT(page.size(), 18'000'000) << "the room is used";
  EXPECT_EQ(occurrences(page, "<canvas"), 18);
  EXPECT_EQ(occurrences(page, "<div class=\"gallery\">\n<figure>\n  <img"), 6 * (3 + 2 * 2));
}

TEST_F(Page, ThePicturesMatrixAndMapsWorkInChromium) {
  if (shell(here, "chromium --version").code != 0) GTEST_SKIP() << "needs chromium";
  const std::string hostile = R"("'></script><img src=x onerror="document.title='ran'">&amp;{{ 1 }})";
  Names classes;
  std::vector<Answered> videos;
  for (int i = 0; i < 20; ++i) {
    classes.push_back(fmt::format("c{}{}", i, hostile));
    videos.push_back({fmt::format("v{}{}", i, hostile), i, i == 3 ? 7 : i, 0.5});
  }
  std::vector<Row> rows = {answering("first" + hostile, classes, videos)};
  videos[4].predicted = 5;
  rows.push_back(answering("second", classes, videos));
  const std::vector<StoredRun> runs = made_run(here / "run", rows);
  const Size size = {.height = 16, .width = 48};
  const std::vector<std::uint8_t> grey(size.bytes(), 128);
  const std::string jpeg =
      JpegEncoder(16)({.pixels = grey.data(), .size = size, .stride = rgb_bytes * size.width});
  const Row& row = runs[0].rows[0];
  for (const int video : {3, 4}) write_atomically(strip_file(row, videos[video].id), jpeg);
  store_made_sample(row, hostile, 1, jpeg);
  for (const Row& each : runs[0].rows) store_made_map(each, classes, videos);

  const std::string probe = R"js(<head><script>
const faults = [];
addEventListener("error", event => faults.push(event.message ?? "load"), true);
addEventListener("securitypolicyviolation", event => faults.push(event.blockedURI));
addEventListener("load", () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const text = selector => document.querySelector(selector).textContent;
  const canvas = document.querySelector("canvas");
  const box = canvas.getBoundingClientRect();
  canvas.dispatchEvent(new PointerEvent("pointermove", {clientX: box.left + box.width * 7.5 / 20, clientY: box.top + box.height * 3.5 / 20}));
  const pixel = (row, column) => canvas.getContext("2d").getImageData(column, row, 1, 1).data.join();
  all(".legend li")[2].dispatchEvent(new PointerEvent("pointerover", {bubbles: true}));
  document.body.textContent = new TextEncoder().encode(JSON.stringify({
    faults, title: document.title, requests: performance.getEntriesByType("resource").length,
    widths: all("img").map(image => image.naturalWidth), pixels: [pixel(3, 7), pixel(7, 3), pixel(7, 7)],
    texts: [text("output"), text(".gallery .id"), text(".gallery .wrong"), text(".matrix tbody span"), text(".legend li:not(.faded)")],
    picked: all("#maps g:not(.faded) title").map(each => each.textContent)})).join(" ");
});
</script>)js";
  here.write("page.html", boost::replace_first_copy(as_html(Leaderboard(runs)), "<head>", probe));
  const Finished finished =
      shell(here,
            "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
            "--user-data-dir=profile --dump-dom page.html");
  const std::optional<Names> body = Pattern("<body>([0-9 ]+)</body>").search(finished.out);
  ASSERT_TRUE(body) << finished.log;
  std::string report;
  std::istringstream bytes((*body)[1]);
  for (int byte = 0; bytes >> byte;) report += static_cast<char>(byte);
  // The pictures are one error of the first model, two of the second, their difference, and the sample's two.
  const Json expected = {{"faults", Json::array()},
                         {"title", "Reelmark report"},
                         {"requests", 0},
                         {"widths", std::vector(6, 48)},
                         {"pixels", {"230,85,30,255", "0,0,0,0", "47,114,217,255"}},
                         {"texts",
                          {fmt::format("“{}”: 1 of 1 taken for “{}”", classes[3], classes[7]), videos[3].id,
                           classes[7], classes[3], classes[10]}},
                         {"picked", {videos[10].id, videos[10].id}}};
  EXPECT_EQ(Json::parse(report), expected);
}

}  // namespace
}  // namespace reelmark::test
