#include "data/audit.hpp"

#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

using Severity = Finding::Severity;

Dataset listed(const std::string& rows) {
  const Scratch here;
  here.write("a.csv", "id,path,split,start,end\n" + rows);
  return read_csv_dataset(here.toml("annotations = 'a.csv'"));
}

Dataset of_size(const std::string& benchmark, int train, int test) {
  Dataset dataset{.benchmark = benchmark};
  for (int i = 0; i < train + test; ++i)
    dataset.videos.push_back({.id = std::to_string(i), .split = i < train ? Split::train : Split::test});
  return dataset;
}

void expect_findings(const std::vector<Finding>& found,
                     const std::vector<std::pair<Severity, Names>>& expected) {
  ASSERT_EQ(found.size(), expected.size()) << (found.empty() ? "" : found.back().text);
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].severity, expected[i].first) << found[i].text;
    EXPECT_TRUE(mentions(found[i].text, expected[i].second));
  }
}

TEST(Audit, SegmentsLeakOnlyWhereTheyOverlap) {
  expect_findings(audit_splits(listed("a,x.mp4,train,0,5\nb,x.mp4,val,4,6\nc,x.mp4,test,6,9\n"), {}), {});
  expect_findings(audit_splits(listed("a,x.mp4,val,0,5\nb,./x.mp4,test,4.9,6\nc,x.mp4,test,,\n"), {}),
                  {{Severity::error, {"2 test videos share frames", "'b' and 'a' (val)"}}});
}

TEST(Audit, FindsCopiesAndPassesOverUnknownContent) {
  const Dataset dataset =
      listed("a,a,train,,\nb,b,train,,\nc,c,test,,\nd,d,test,,\ne,e,test,,\nf,f,test,,\n");
  const std::vector<Digest> contents = {digest_of("1"), {}, {}, digest_of("1"), digest_of("2"),
                                        digest_of("2")};
  expect_findings(audit_splits(dataset, contents),
                  {{Severity::error, {"1 test video shares the same content", "'d' and 'a' (train)"}}});
}

TEST(Audit, KnowsUcfGroupsAndNtuSubjectsInAnyList) {
  const Dataset dataset = listed(
      "a,v_Row_g08_c01.avi,train,,\nb,x/v_Row_g08_c02.mp4,test,,\nc,v_Ski_g08_c01.avi,test,,\n"
      "d,S001C001P004R001A001_rgb.avi,train,,\ne,S002C001P004R001A009_rgb.avi,test,,\n"
      "f,S001C001P003R001A001_rgb.avi,test,,\n");
  expect_findings(audit_splits(dataset, {}),
                  {{Severity::error, {"1 test video", "UCF group", "'b' and 'a'", "v_Row_g08"}},
                   {Severity::error, {"1 test video", "NTU subject", "'e' and 'd'", "P004"}}});
}

TEST(Audit, OverlapIsANoteOnlyInAPublishedSplit) {
  Dataset vault = of_size("vault", 1074, 446);
  vault.videos.front().group = vault.videos.back().group = "abc";
  expect_findings(audit_splits(vault, {}), {{Severity::note, {"source video", "'1519' and '0'"}}});
  vault.videos[1].split = Split::test;
  expect_findings(audit_splits(vault, {}), {{Severity::warning, {"train split has 1073", "1074"}},
                                            {Severity::warning, {"test split has 447", "446"}},
                                            {Severity::error, {"source video"}}});

  Dataset ucf = of_size("ucf101", 9537, 3783);
  ucf.videos.front().path = "v_Row_g08_c01.avi";
  ucf.videos.back().path = "v_Row_g08_c02.avi";
  expect_findings(audit_splits(ucf, {}), {{Severity::error, {"UCF group"}}});
}

TEST(Audit, TrainingOnTheTestVideosIsNeverThePublishers) {
  Dataset epic = of_size("epic100_verb", 500, 9668);
  for (Video& video : epic.videos) video.group = "P01_11";
  expect_findings(audit_splits(epic, {}), {{Severity::error, {"9668 test videos share a source video"}}});
}

// No test clip of HMDB51's three published folds has the source of a training clip of its class.
TEST(Audit, ASplitOfThePublishedSizesMayStillBeTheUsersOwn) {
  Dataset shuffled = of_size("hmdb51", 3570, 1530);
  for (std::size_t i = 0; i < 100; ++i) shuffled.videos[i].group = shuffled.videos[3570 + i].group = "film";
  expect_findings(audit_splits(shuffled, {}), {{Severity::error, {"100 test videos share a source video"}}});

  const Dataset overwritten = of_size("hmdb51", 3570, 1530);
  std::vector<Digest> contents(overwritten.videos.size());
  for (std::size_t i = 0; i < 100; ++i) contents[i] = contents[3570 + i] = digest_of(std::to_string(i));
  expect_findings(audit_splits(overwritten, contents), {{Severity::error, {"100 test videos", "content"}}});
}

TEST(Audit, ChecksOnlyConfirmedSizes) {
  expect_findings(audit_splits(of_size("kinetics400", 5, 19328), {}), {});
  expect_findings(audit_splits(of_size("epic100_noun", 5, 9667), {}), {{Severity::warning, {"9668"}}});
  expect_findings(audit_splits(of_size("ucfrep", 5, 5), {}), {});
}

TEST(Audit, EveryFoldMayHaveItsOwnFewCopies) {
  for (const auto& [benchmark, fold, train, test] :
       {std::tuple("hmdb51", 3, 3570, 1530), {"ucf101", 2, 9586, 3734}, {"ucf101", 3, 9624, 3696}}) {
    Dataset dataset = of_size(benchmark, train, test);
    dataset.fold = fold;
    std::vector<Digest> contents(dataset.videos.size());
    contents.front() = contents.back() = digest_of("1");
    expect_findings(audit_splits(dataset, contents), {{Severity::note, {"1 test video", "published"}}});
    std::ranges::fill(contents, digest_of("1"));
    expect_findings(audit_splits(dataset, contents), {{Severity::error, {"the same content"}}});
  }
}

}  // namespace
}  // namespace reelmark::test
