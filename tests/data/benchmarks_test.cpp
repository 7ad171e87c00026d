#include "reelmark/data/formats/registry.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <map>
#include <set>

#include "core/bytes.hpp"
#include "data/audit.hpp"
#include "data/stand_ins.hpp"
#include "helpers/files.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark::test {
namespace {

using Files = std::map<std::string, std::string>;

Dataset read_as(const std::string& format, const Setting& settings) {
  return std::ranges::find(dataset_formats(), format, &DatasetFormat::name)->read(settings);
}

// Lists in lists/, and empty files for videos in videos/.
struct Layout {
  std::string format;
  Files lists;
  Names videos;
  std::string keys = "annotations = 'lists'";

  Layout with(const Files& changed) const {
    Layout copy = *this;
    for (const auto& [name, text] : changed) copy.lists[name] = text;
    return copy;
  }

  Layout with_key(const std::string& key) const { return {format, lists, videos, keys + '\n' + key}; }
  Layout with_videos(const Names& others) const { return {format, lists, others, keys}; }

  // With paths relative to videos/.
  Dataset read() const {
    const Scratch here;
    fs::create_directories(here / "videos");
    const auto write = [&](const fs::path& name, const std::string& text) {
      fs::create_directories((here / name).parent_path());
      std::ofstream(here / name, std::ios::binary) << text;
    };
    for (const auto& [name, text] : lists) write("lists/" + name, text);
    for (const std::string& name : videos) write("videos/" + name, "");
    Dataset dataset = read_as(format, here.toml("videos = 'videos'\n" + keys));
    for (Video& video : dataset.videos) video.path = video.path.lexically_relative(here / "videos");
    return dataset;
  }
};

Names summary(const Dataset& dataset) {
  Names lines;
  for (const Video& video : dataset.videos) {
    std::string line = fmt::format("{} {} {}", name_of(video.split), video.label, video.path.string());
    if (!video.segment.whole()) line += fmt::format(" {:g}-{:g}", video.segment.start, video.segment.end);
    if (!video.group.empty()) line += " in " + video.group;
    for (const Action& action : video.actions)
      line += fmt::format(" {}:{:g}-{:g}", action.label, action.when.start, action.when.end);
    lines.push_back(line);
  }
  return lines;
}

void expect_read(const Layout& layout, const Names& expected) {
  EXPECT_EQ(summary(layout.read()), expected);
  for (const char* ending : {"\r\n", "\r", " \n\n"}) {
    Layout saved = layout;
    for (auto& [name, text] : saved.lists)
      text = "\xEF\xBB\xBF" + boost::replace_all_copy(text, "\n", ending);
    EXPECT_EQ(summary(saved.read()), expected) << ::testing::PrintToString(ending);
  }
}

void expect_bad_rows(const Layout& layout, const std::vector<Names>& problems, std::size_t good) {
  try {
    layout.read();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const BadRows& bad) {
    ASSERT_EQ(bad.found().problems.size(), problems.size()) << bad.what();
    for (std::size_t i = 0; i < problems.size(); ++i)
      EXPECT_TRUE(mentions(bad.found().problems[i], problems[i]));
    EXPECT_TRUE(mentions(bad.what(), problems[0]));
    EXPECT_EQ(bad.found().rest.videos.size(), good);
  }
}

void expect_refused(const Layout& layout, const Names& parts) {
  EXPECT_TRUE(mentions(message_of<InputError>([&] { layout.read(); }), parts));
}

TEST(Benchmarks, CsvReadsOnPastEveryKindOfBadRow) {
  const Layout csv{"csv",
                   {{"a.csv", "path,split\na,test\nb\n\"c,test\nd,dev\na,train\n,val\ne,x\nf,train\n"}},
                   {},
                   "annotations = 'lists/a.csv'"};
  expect_bad_rows(csv,
                  {{"a.csv:3", "1 cell"},
                   {"a.csv:4", "quote"},
                   {"a.csv:5", "'dev'"},
                   {"a.csv:6", "twice"},
                   {"a.csv:7", "empty"},
                   {"a.csv:8", "'x'"}},
                  2);
  expect_refused(csv, {"a.csv:7", "and 1 more bad row"});
  expect_bad_rows(csv.with({{"a.csv", "path,split\na,dev\n"}}), {{"a.csv:2"}}, 0);
}

TEST(Benchmarks, Ucf101) {
  const Layout ucf{"ucf101",
                   {{"classInd.txt", "1 Row\n2 Dive\n"},
                    {"trainlist03.txt", "Dive/v_Dive_g08_c01.avi 2\nrow\\v_Row_g09_c02.avi\t1\n"},
                    {"testlist03.txt", "Row/1.avi\nDive/1.avi\n"}},
                   {"Dive/v_Dive_g08_c01.MP4", "Row/v_Row_g09_c02/1.jpg", "Row/1.avi"},
                   "annotations = 'lists'\nfold = 3"};
  expect_read(ucf, {"train 1 Dive/v_Dive_g08_c01.MP4 in v_Dive_g08", "train 0 Row/v_Row_g09_c02 in v_Row_g09",
                    "test 0 Row/1.avi", "test 1 Dive/1.avi"});
  EXPECT_EQ(ucf.read().fold, 3);
  expect_bad_rows(
      ucf.with({{"testlist03.txt", "Ski/1.avi\nRow/1.avi x\nDive/v_Dive_g08_c01.avi\nRow/1.avi"}}),
      {{"testlist03.txt:1", "'Ski'"}, {":2", "Class/video.avi"}, {":3", "trainlist03.txt:1"}}, 3);
  expect_refused({"ucf101", ucf.lists}, {"annotations", "has no testlist01.txt"});
  expect_refused({"ucf101", ucf.lists, {}, "annotations = 'lists/classInd.txt'"}, {"not a folder"});
}

TEST(Benchmarks, Hmdb51) {
  const Layout hmdb{"hmdb51",
                    {{"run_test_split1.txt", "a;b_run_f_0.avi 2 \nc_run_f_0.avi 0 \n"},
                     {"ride_bike_test_split1.txt", "my film_ride_bike_f_1.avi\t1\n"},
                     {"run_test_split2.txt", "c_run_f_0.avi 2 \n"}},
                    {"run/a;b_run_f_0.mp4"}};
  expect_read(hmdb, {"train 0 ride_bike/my film_ride_bike_f_1.avi in ride_bike/my film",
                     "test 1 run/a;b_run_f_0.mp4 in run/a;b"});
  expect_read(hmdb.with_key("fold = 2"), {"test 0 run/c_run_f_0.avi in run/c"});
  expect_bad_rows(hmdb.with({{"run_test_split1.txt", "a.avi 3\nb.avi\n"}}),
                  {{"run_test_split1.txt:1", "'a.avi 3'"}, {":2", "2 (test)"}}, 1);
  expect_refused(hmdb.with_key("fold = 3"), {"walk_test_split3.txt"});
}

TEST(Benchmarks, Ntu60) {
  const Names videos = {"s2/S002C001P003R001A060_rgb.avi", "S001C001P038R001A002_rgb.mp4",
                        "S018C001P008R001A061_rgb.avi", "S001C001P001R001A001_ir.avi",
                        "S001C001P001R001A001/1.png"};
  expect_read({"ntu60", {}, videos, ""}, {"train 1 S001C001P038R001A002_rgb.mp4 in P038",
                                          "test 59 s2/S002C001P003R001A060_rgb.avi in P003"});
  expect_refused({"ntu60", {}, {"a.avi"}, ""}, {"videos", "no video named like"});

  const Layout listed{
      "ntu60",
      {{"classInd.txt", "1 sip\n2 eat\n"},
       {"testlist01.txt", "eat/S001C001P038R001A002_rgb.avi \nsip/S001C001P003R001A001_rgb.avi \n"}},
      videos};
  expect_read(listed, {"test 1 S001C001P038R001A002_rgb.mp4 in P038",
                       "test 0 sip/S001C001P003R001A001_rgb.avi in P003"});
  expect_bad_rows(listed.with({{"trainlist01.txt", "sip/S001C001P001R001A002_rgb.avi\nsip/a.avi\n"}}),
                  {{"trainlist01.txt:1", "action 2", "'sip'"}, {":2", "a name such as"}}, 2);
}

TEST(Benchmarks, FineGym) {
  const std::string elements = R"({"A_0001_0004": {"stages": 2, "timestamps": [[1.5, 2], [2, 4.25]]},
                                   "A_0005_0006": {"stages": 1, "timestamps": [[5, 6]]}})";
  const Layout gym{"finegym",
                   {{"gym99_train_element_v1.0.txt", "a_E_b_E_000100_000130_A_0001_0004 16\n"},
                    {"gym99_train_element_v1.1.txt", "other_E_000100_000130_A_0001_0004 16\n"},
                    {"gym99_val.txt", "a_E_b_E_000100_000130_A_0005_0006.avi 17"}},
                   {"a_E_b.mkv"}};
  const Layout published = gym.with(
      {{"finegym_annotation_info_v1.0.json",
        R"({"a_E_b": {"E_000100_000130": {"timestamps": [[100.5, 130]], "segments": )" + elements + "}}}"}});
  const Layout derived =
      gym.with({{"event_annotation.json", R"({"a_E_b_E_000100_000130": )" + elements + "}"}});
  expect_read(published,
              {"train 16 a_E_b.mkv 102-104.75 in a_E_b", "test 17 a_E_b.mkv 105.5-106.5 in a_E_b"});
  expect_refused(derived, {"does not say when events start", "add finegym_annotation_info_v1.0.json"});
  expect_read(derived.with_key("subset = 'fx_s1'").with_videos({"a_E_b.mp4", "e/a_E_b_E_000100_000130.mp4"}),
              {"train 10 e/a_E_b_E_000100_000130.mp4 1.5-4.25 in a_E_b"});
  expect_read(derived.with_key("subset = 'fx_s1'").with_videos({"other.mp4"}),
              {"train 10 a_E_b_E_000100_000130.mp4 1.5-4.25 in a_E_b"});
  expect_read(published.with_key("subset = 'fx_s1'").with_videos({"other.mp4"}),
              {"train 10 a_E_b.mp4 102-104.75 in a_E_b"});
  expect_read(published.with_videos({"a_E_b_E_000100_000130_A_0005_0006.mp4", "other.mp4"}),
              {"train 16 a_E_b_E_000100_000130_A_0001_0004.mp4 in a_E_b",
               "test 17 a_E_b_E_000100_000130_A_0005_0006.mp4 in a_E_b"});

  expect_bad_rows(
      published.with({{"gym99_val.txt", "a_E_1_2_A_3_4 99\nclip 3\na_E_b_E_000100_000130_A_7_8 3"}}),
      {{"gym99_val.txt:1", "0 to 98"}, {":2", "'clip'"}, {":3", "no timestamps", "A_7_8"}}, 1);
  expect_refused(gym, {"has no finegym_annotation_info_v1.0.json"});
  expect_refused(gym.with_key("subset = 'fx-s1'"), {"did you mean 'fx_s1'"});
}

TEST(Benchmarks, Ssv2) {
  const Layout ssv2{
      "ssv2",
      {{"labels.json", "{\"Waving something\": \"1\",\n\"Lifting something\": 0}"},
       {"train.json", R"([{"id": "7", "template": "Waving [something]"}])"},
       {"something-something-v2-validation.json", R"([{"id": 3, "template": "lifting something"}])"}},
      {"7.avi"}};
  expect_read(ssv2, {"train 1 7.avi", "test 0 3.webm"});
  expect_bad_rows(
      ssv2.with({{"train.json", R"([{"id": "1"}, {"id": "2", "template": "Eating [something]"}, 5])"}}),
      {{"train.json: record 1", "'template'"}, {"record 2", "'Eating something'"}, {"record 3"}}, 1);
  expect_refused(ssv2.with({{"train.json", "[\n{\"id\": "}}), {"train.json", "line 2"});
  expect_refused(ssv2.with({{"labels.json", R"({"a": "0", "b": "0"})"}}), {"labels.json", "both class 0"});
  expect_refused(ssv2.with({{"labels.json", R"({"a": null})"}}), {"labels.json", "text or a number in 'a'"});
}

TEST(Benchmarks, Epic100) {
  const std::string header = "narration_id,video_id,start_timestamp,stop_timestamp,verb_class,noun_class\n";
  const Layout epic{
      "epic100",
      {{"EPIC_100_verb_classes.csv", "id,key,instances\n4,open,\"['a', 'b']\"\n"},
       {"EPIC_100_train.csv", header + "a,P01_01,01:02:03.50,01:02:05.00,4,2\n"},
       {"EPIC_100_validation.csv",
        "Video_ID;narration_id;start_timestamp;stop_timestamp;start_frame;stop_frame;verb_class;"
        "noun_class\nP02_101;b;0:00:01.00;0:00:02.40;61;120;3;299.0\n"}},
      {"videos/train/P01/P01_01.MP4"}};
  const std::string first = "videos/train/P01/P01_01.MP4 3723.5-3725 in P01_01";
  const std::string second = "P02/videos/P02_101.MP4 1-2.4 in P02_101";
  expect_read(epic, {"train 4 " + first, "test 3 " + second});
  expect_read(epic.with_key("target = 'noun'"), {"train 2 " + first, "test 299 " + second});
  expect_read(epic.with_key("target = 'action'"), {"train 1 " + first, "test 0 " + second});
  EXPECT_EQ(epic.with_key("target = 'action'").read().classes, (Names{"3 299", "open 2"}));
  EXPECT_EQ(summary(epic.with_videos({"P02/rgb_frames/P02_101/frame_1.jpg"}).read())[1],
            "test 3 P02/rgb_frames/P02_101 1-2 in P02_101");
  expect_bad_rows(
      epic.with({{"EPIC_100_train.csv",
                  header + "a,P,00:01.5,00:02.0,1,1\nc,P,0:0:2,0:0:1,1,1\nd,P,0:0:1,0:0:2,97,1"}}),
      {{"train.csv:2", "'00:01.5'"}, {":3", "not after"}, {":4", "verb_class is '97'"}}, 1);
  expect_refused(epic.with({{"EPIC_100_train.csv", "narration_id,video_id\n"}}), {":1", "'start_timestamp'"});
}

TEST(Benchmarks, Kinetics400) {
  const std::string header = "label,youtube_id,time_start,time_end,split,is_cc\n";
  const Layout unsaid{
      "kinetics400",
      {{"train.csv",
        header + "yoga,-bcdefghijk,10,20,train,0\n\"hurling (sport)\",Abcdefghijk,0,10,train,0\n"},
       {"kinetics-400_val.csv", header + "Yoga,Bbcdefghijk,5,15,val,0\n"}},
      {"train/-bcdefghijk_000010_000020.mp4", "Abcdefghijk_000020_000030.mp4", "whole/Bbcdefghijk.webm"}};
  expect_refused(unsaid, {"whole/Bbcdefghijk.webm", "trimmed = true", "trimmed = false"});
  // The first ten seconds of a whole video are the clip too.
  EXPECT_EQ(unsaid.with_videos({"Abcdefghijk.mp4"}).read().videos[1].segment,
            (Segment{.start = 0, .end = 10}));
  const Layout tables = unsaid.with_key("trimmed = false");
  const std::string clip = "train 1 train/-bcdefghijk_000010_000020.mp4 in -bcdefghijk";
  const std::string cut = "test 1 whole/Bbcdefghijk.webm 5-15 in Bbcdefghijk";
  expect_read(tables, {clip, "train 0 hurling (sport)/Abcdefghijk_000000_000010.mp4 in Abcdefghijk", cut});
  EXPECT_TRUE(unsaid.with_key("trimmed = true").read().videos[2].segment.whole());
  EXPECT_EQ(tables.with({{"classInd.txt", "1 a\n2 yoga\n3 hurling_sport\n"}}).read().videos[1].label, 2);
  expect_bad_rows(tables.with({{"kinetics-400_val.csv",
                                header + "golf,a,1,2,val,0\nyoga,#NAME?,1,2,val,0\nyoga,b,2,2,val,0"}}),
                  {{"val.csv:2", "'golf'", "train.csv"}, {":3", "spreadsheet"}, {":4", "not after"}}, 2);

  const Layout lines = tables.with({{"train_videofolder.txt", "yoga/-bcdefghijk_000010_000020 300 1\n"},
                                    {"val_videofolder.txt", "yoga/Bbcdefghijk_000005_000015 250 1\n"}});
  expect_read(lines, {clip, cut});
  expect_bad_rows(lines.with({{"val_videofolder.txt", "golf/Bbcdefghijk_000005_000015 9 1\nyoga/b 9 1\n"}}),
                  {{"videofolder.txt:1", "class 1 is 'yoga'"}, {":2", "a row such as"}}, 1);
}

TEST(Benchmarks, FindsANameInAnotherCaseUnlessThatIsAnotherVideo) {
  const Layout ucf{"ucf101",
                   {{"classInd.txt", "1 Caf\u00e9\n"},
                    {"testlist01.txt",
                     "Cafe\u0301/Take_one.avi\nCaf\u00e9/take_one.avi\nCaf\u00e9/D\u00e9j\u00e0.avi\n"}}};
  expect_read(ucf.with_videos({"take_one.avi", "Take_one.mp4", "de\u0301ja\u0300/1.jpg"}),
              {"test 0 Take_one.mp4", "test 0 take_one.avi", "test 0 de\u0301ja\u0300"});
  expect_refused(ucf.with_videos({"take_one.avi"}), {"testlist01.txt:2", "both 'Take_one' and 'take_one'"});
  const Layout kinetics{"kinetics400",
                        {{"val.csv", "label,youtube_id,time_start,time_end\nyoga,Abcdefghijk,0,10\n"}}};
  expect_read(kinetics.with_videos({"abcdefghijk_000000_000010.mp4"}),
              {"test 0 yoga/Abcdefghijk_000000_000010.mp4 in Abcdefghijk"});
}

TEST(Benchmarks, Diving48) {
  const Layout diving{"diving48",
                      {{"Diving48_V2_test.json", "[\n{\"vid_name\": \"a_b_00001\", \"label\": 47}]"}}};
  expect_read(diving.with_videos({"rgb/a_b_00001.avi"}), {"test 47 rgb/a_b_00001.avi in a_b"});
  expect_bad_rows(
      diving.with({{"Diving48_V2_train.json", R"([{"vid_name": "c", "label": 48}, {"label": 1}])"}}),
      {{"train.json: record 1", "'48'"}, {"record 2", "'vid_name'"}}, 1);
  expect_refused(diving.with({{"Diving48_vocab.json", "[3]"}}), {"vocab.json: record 1"});
}

TEST(Benchmarks, Charades) {
  const Layout table{
      "charades",
      {{"Charades_v1_classes.txt", "c008 Waving\n"},
       {"Charades_v1_test.csv", "id,script,actions\nA,\"a, b\",c008 1.20 6.50;C156 5 4;\nB,waits,\n"}},
      {"A.mp4", "B/B-000001.jpg"}};
  expect_read(table, {"test -1 A.mp4 8:1.2-6.5 156:5-5", "test -1 B"});
  const Dataset dataset = table.read();
  EXPECT_EQ(dataset.with_targets(Split::test).size(), 2);
  EXPECT_EQ(dataset.classes.at(8), "c008 Waving");
  EXPECT_EQ(dataset.frame_rate, 24);
  expect_bad_rows(table.with({{"Charades_v1_train.csv", "id,actions\nC,c157 1 2\nD,c001 1\nE,c001 1 x\n"}}),
                  {{"train.csv:2", "'c157'"}, {":3", "'c001 1'"}, {":4", "'x'"}}, 2);
  const Layout bare = table.with({{"Charades_v1_test.csv", "id,actions\n"}});
  EXPECT_TRUE(mentions(message_of<InputError>([&] { bare.read(); }), {"v1_test.csv: the list is empty"}));

  const Layout frames{"charades",
                      {{"val.csv",
                        "original_vido_id video_id frame_id path labels\nA 0 0 A/1.jpg \"8\"\n"
                        "A 0 1 A/2.jpg \"8,97\"\nA 0 2 A/3.jpg \"\"\nA 0 3 A/4.jpg 8\nB 1 0 B/1.jpg \"\"\n"}},
                      {"A/1.jpg"}};
  expect_read(frames.with_key("frame_rate = 2"), {"test -1 A 8:0-1 97:0.5-1 8:1.5-2", "test -1 B"});
  EXPECT_EQ(frames.read().videos[0].actions[0].when.end, 2.0 / 24);
  expect_bad_rows(frames.with({{"train.csv", "C 0 1 p \"157\"\nC 0 2 p 1\nC 0 2 p 1\nC 0\n"}}),
                  {{"train.csv:1", "0 to 156"}, {":3", "after frame 2"}, {":4"}}, 3);
}

TEST(Benchmarks, TheSiteFileFindsEveryStandIn) {
  const Scratch here;
  write_stand_ins(here.path());
  const Setting site = here.toml(
      boost::replace_all_copy(read_text(source_folder() / "jobs/site.toml"), "${REELMARK_DATA}", "."));
  std::vector<Setting> labelled = site.at("datasets").entries();
  std::erase_if(labelled, [](const Setting& entry) {
    const auto format = std::ranges::find(dataset_formats(), entry.at("format").text(), &DatasetFormat::name);
    return format == dataset_formats().end() || !format->gives_labels;
  });
  ASSERT_EQ(labelled.size(), 16);
  for (const Setting& entry : labelled) {
    const Dataset dataset = read_as(entry.at("format").text(), entry);
    EXPECT_EQ(dataset.benchmark, entry.name);
    EXPECT_GE(dataset.with_targets(Split::test).size(), 2) << entry.name;
    EXPECT_EQ(dataset.with_targets(Split::train).size(), 2 * dataset.with_targets(Split::test).size());
    std::vector<Digest> contents;
    for (const Video& video : dataset.videos) {
      int frames = 0;
      Digest content;
      for (const auto reader = open_video({.path = video.path, .segment = video.segment}); reader->advance();
           ++frames) {
        content = content.then(bytes_of(std::span(reader->rgb().row(5), 32 * rgb_bytes)));
      }
      EXPECT_EQ(frames, 12) << video.id;
      contents.push_back(content);
    }
    EXPECT_EQ(std::set(contents.begin(), contents.end()).size(), contents.size()) << entry.name;
    for (const Finding& finding : audit_splits(dataset, contents))
      EXPECT_EQ(finding.severity, Finding::Severity::warning) << finding.text;
  }
}

// The expected sizes are the publishers', or counted in the files with other tools.
class RealAnnotations : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(published_annotations())) GTEST_SKIP() << "needs REELMARK_TEST_ANNOTATIONS";
  }

  // `links` gives chosen files of the folder the names that users have them under.
  static Dataset read(const std::string& format, const std::string& keys = "", const Files& links = {},
                      const Names& videos = {}) {
    const Scratch here;
    for (const auto& [name, file] : links) fs::create_symlink(published_annotations() / file, here / name);
    for (const std::string& video : videos) here.write(video, "");
    const fs::path lists = links.empty() ? published_annotations() / format : here.path();
    return read_as(format,
                   here.toml(fmt::format("annotations = '{}'\nvideos = '.'\n{}", lists.string(), keys)));
  }

  static std::string sizes(const Dataset& dataset) {
    return fmt::format("{} classes, {} / {}", dataset.classes.size(),
                       dataset.with_targets(Split::train).size(), dataset.with_targets(Split::test).size());
  }

  static Names labels_by_id(const Dataset& dataset, Split split, std::size_t most) {
    Names rows;
    for (const Video& video : dataset.videos) {
      if (video.split == split && rows.size() < most)
        rows.push_back(fmt::format("{} {}", video.id, video.label));
    }
    return rows;
  }
};

TEST_F(RealAnnotations, HaveTheirSizes) {
  EXPECT_EQ(sizes(read("ucf101")), "101 classes, 9537 / 3783");
  EXPECT_EQ(sizes(read("hmdb51")), "3 classes, 210 / 90");
  EXPECT_EQ(sizes(read("ntu60")), "60 classes, 300 / 300");
  EXPECT_EQ(sizes(read("finegym")), "99 classes, 20484 / 8521");
  EXPECT_EQ(sizes(read("finegym", "subset = 'gym288'")), "288 classes, 300 / 300");
  EXPECT_EQ(sizes(read("finegym", "subset = 'vault'")), "6 classes, 1074 / 446");
  EXPECT_EQ(sizes(read("finegym", "subset = 'floor'")), "35 classes, 5385 / 2226");
  EXPECT_EQ(sizes(read("finegym", "subset = 'fx_s1'")), "11 classes, 1882 / 777");
  EXPECT_EQ(sizes(read("finegym", "subset = 'ub_s1'")), "15 classes, 3511 / 1471");
  EXPECT_EQ(sizes(read("ssv2")), "174 classes, 0 / 300");
  EXPECT_EQ(sizes(read("epic100")), "97 classes, 0 / 299");
  EXPECT_EQ(sizes(read("epic100", "target = 'noun'")), "300 classes, 0 / 299");
  EXPECT_EQ(sizes(read("kinetics400")), "400 classes, 0 / 300");
  EXPECT_EQ(sizes(read("diving48")), "48 classes, 0 / 50");
  EXPECT_EQ(sizes(read("charades", "", {{"Charades_v1_test.csv", "charades_made_up/Charades_like.csv"}})),
            "157 classes, 0 / 3");
}

TEST_F(RealAnnotations, OnlyGymSharesSourceVideos) {
  EXPECT_TRUE(audit_splits(read("ucf101"), {}).empty());
  for (const char* format : {"hmdb51", "ntu60"}) {
    for (const Finding& finding : audit_splits(read(format), {}))
      EXPECT_EQ(finding.severity, Finding::Severity::warning) << finding.text;
  }
  const std::vector<Finding> gym = audit_splits(read("finegym"), {});
  ASSERT_EQ(gym.size(), 1);
  EXPECT_EQ(gym[0].severity, Finding::Severity::note);
  EXPECT_TRUE(mentions(gym[0].text, {"source video", "39 in all"}));
}

TEST_F(RealAnnotations, SeveresListsAgreeWithThePublishers) {
  const Dataset gym = read("finegym");
  const Dataset severe = read("finegym", "",
                              {{"gym99_train.txt", "finegym/severe_gym99_train.txt"},
                               {"gym99_val.txt", "finegym/severe_gym99_val.txt"}});
  for (const Split split : {Split::train, Split::test})
    EXPECT_EQ(labels_by_id(severe, split, 300), labels_by_id(gym, split, 300));

  // SEVERE's list lacks the videos that had left YouTube.
  const Names listed = labels_by_id(read("kinetics400"), Split::test, 250);
  const Names published = labels_by_id(
      read("kinetics400", "", {{"val.csv", "kinetics400/kinetics-400_val.csv"}}), Split::test, 299);
  for (const std::string& row : listed) EXPECT_EQ(std::ranges::count(published, row), 1) << row;

  const Dataset ntu = read("ntu60");
  Layout names_alone{.format = "ntu60", .keys = ""};
  for (const Video& video : ntu.videos) names_alone.videos.push_back(video.id + ".avi");
  const Dataset named = names_alone.read();
  for (const Split split : {Split::train, Split::test})
    EXPECT_TRUE(std::ranges::is_permutation(labels_by_id(named, split, 600), labels_by_id(ntu, split, 600)));
}

TEST_F(RealAnnotations, GiveTimesAndNames) {
  const Dataset epic = read("epic100", "target = 'action'");
  EXPECT_EQ(epic.videos[1].segment, (Segment{.start = 1.56, .end = 2.45}));
  EXPECT_EQ(epic.classes[epic.videos[1].label], "put plate");
  const Dataset ssv2 = read("ssv2");
  EXPECT_EQ(ssv2.classes[ssv2.videos[0].label], "Spinning something that quickly stops spinning");

  // The file has the first 20 events only.
  try {
    read("finegym", "", {}, {"0LtLS9wROrk_E_002407_002435.mp4", "0LtLS9wROrk_E_002451_002529.mp4"});
    ADD_FAILURE() << "nothing was thrown";
  } catch (const BadRows& bad) {
    const Dataset& gym = bad.found().rest;
    const Video& first = gym.videos.at(gym.labelled(Split::test).at(0));
    EXPECT_DOUBLE_EQ(first.segment.start, 3.45);
    EXPECT_DOUBLE_EQ(first.segment.end, 5.64);
  }
}

}  // namespace
}  // namespace reelmark::test
