#include "data/class_scores.hpp"
#include "helpers/files.hpp"
#include "helpers/hdf5.hpp"
#include "reelmark/core/error.hpp"
#include "store/npy.hpp"
#include "store/window_file.hpp"

namespace reelmark::test {
namespace {

fs::path npy(const std::string& name) { return fixture("localisation/" + name + ".npy"); }

TEST(Npy, EveryWayOfSavingGivesTheSameRows) {
  for (const char* name :
       {"single", "double", "half", "big_endian", "columns", "pooled", "batched", "version_2"}) {
    const Matrix rows = read_npy(npy(name));
    EXPECT_EQ(rows.rows, 4) << name;
    EXPECT_EQ(rows.values,
              (std::vector<float>{-1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75}))
        << name;
  }
}

TEST(Npy, BadFilesAreNamedWithTheCause) {
  const Scratch here;
  const std::vector<std::pair<fs::path, std::string>> cases = {
      {npy("integers"), "the type <i8"},
      {npy("flat"), "the shape (12,)"},
      {npy("nan"), "NaN or infinity in row 2"},
      {here.write("cut.npy", read_bytes(npy("single")).substr(0, 140)), "truncated: it has 3 of 12 values"},
      {here.write("zip.npy", "PK\3\4"), "numpy.savez"},
      {here.write("empty.npy", ""), "not a NumPy file"}};
  for (const auto& [file, cause] : cases)
    EXPECT_TRUE(mentions(message_of<InputError>([&] { read_npy(file); }), {file.filename(), cause}));
}

TEST(WindowFile, GivesEachVideoItsRowsAndChecksTheOffsets) {
  const Scratch here;
  const auto write = [&](const std::vector<int>& offsets) {
    HighFive::File file(here / "a.h5", HighFive::File::Overwrite);
    file.createDataSet("windows", std::vector<std::vector<double>>{{1, 2}, {3, 4}, {5, 6}});
    file.createDataSet("ids", Names{"a", "b", "c"});
    file.createDataSet("offsets", offsets);
    return here / "a.h5";
  };
  const WindowFile windows(write({0, 1, 3, 3}));
  EXPECT_EQ(windows.read(1).values, (std::vector<float>{3, 4, 5, 6}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { windows.read(2); }), {"no row for c"}));
  EXPECT_EQ(describe_feature_file(here / "a.h5")["windows"], (Json{3, 2}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { read_feature_list(here / "a.h5"); }),
                       {"/windows is for localisation"}));
  for (const std::vector<int>& offsets : {std::vector{0, 1, 3}, {0, 2, 1, 3}, {0, 1, 2, 4}, {-1, 1, 2, 3}})
    EXPECT_TRUE(mentions(message_of<InputError>([&] { return WindowFile(write(offsets)); }),
                         {"/offsets must have 4 entries"}));
}

TEST(ClassScores, BothLayoutsGiveTheBestClassesByName) {
  const Scratch here;
  const auto read = [&](std::string_view text) {
    return read_class_scores(here.write("s.json", text), {"a", "b", "c"}, 2);
  };
  for (const char* text :
       {R"({"class": ["c", "a", "b"], "results": {"abcdefghijk": [0.3, 0.1, 0.6]}})",
        R"({"results": {"v_abcdefghijk": [{"label": "c", "score": 0.3}, {"label": "b", "score": 0.6}]}})"}) {
    const std::vector<ClassScore> best = read(text).at("abcdefghijk");
    ASSERT_EQ(best.size(), 2);
    EXPECT_EQ(std::tuple(best[0].label, best[0].score, best[1].label), std::tuple(1, 0.6, 2));
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"results": {"x": [0.5, 0.2, 0.3]}})", "names in a list 'class'"},
      {R"({"class": ["a", "b"], "results": {"x": [1]}})", "has 1 score, and the list 'class' names 2"},
      {R"({"class": ["a"], "results": {"x": [-2]}})", "not a logit"},
      {R"({"class": ["d"], "results": {}})", "no class 'd'"}};
  for (const auto& [text, cause] : cases)
    EXPECT_TRUE(mentions(message_of<InputError>([&] { read(text); }), {"s.json", cause}));
}

}  // namespace
}  // namespace reelmark::test
