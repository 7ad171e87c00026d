#include "helpers/files.hpp"
#include "helpers/hdf5.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_file.hpp"
#include "store/window_file.hpp"

namespace reelmark::test {
namespace {

// Files of three videos, as left by a script that creates its arrays and then stops early.
class UnwrittenRows : public ::testing::Test {
 protected:
  using Shape = std::vector<std::size_t>;

  fs::path file_with(const std::string& name, const Shape& shape, const Shape& written,
                     const HighFive::DataSetCreateProps& properties = {}) const {
    HighFive::File file(here / "f.h5", HighFive::File::Overwrite);
    file.createDataSet("ids", Names{"a", "b", "c"});
    file.createDataSet("labels", std::vector{0, 1, 0});
    file.createDataSet("split", Names{"train", "train", "test"});
    file.createDataSet("offsets", std::vector{0, 1, 2, 3});
    const std::vector<float> ones(HighFive::DataSpace(shape).getElementCount(), 1);
    file.createDataSet<float>(name, HighFive::DataSpace(shape), properties)
        .select(Shape(shape.size()), written)
        .write_raw(ones.data());
    return here / "f.h5";
  }

  static std::string refusal(const fs::path& file) {
    return message_of<InputError>([&] {
      read_feature_list(file);
      read_mean_features(file, Shape{0, 1, 2});
    });
  }

  Scratch here;
};

TEST_F(UnwrittenRows, AreKnownByTheFillValue) {
  EXPECT_TRUE(
      mentions(refusal(file_with("features", {3, 4}, {2, 4})), {"/features", "row 2", "never written"}));
  EXPECT_TRUE(
      mentions(refusal(file_with("steps", {3, 2, 4}, {1, 2, 4})), {"/steps", "row 1", "never written"}));
  EXPECT_TRUE(mentions(refusal(file_with("features", {3, 2, 8}, {3, 1, 8})), {"a view of row 0"}));
  HighFive::DataSetCreateProps minus_one;
  minus_one.add(HighFive::AttributePhaseChange(8, 6));  // Makes the list of properties.
  const float fill = -1;
  H5Pset_fill_value(minus_one.getId(), H5T_NATIVE_FLOAT, &fill);
  EXPECT_TRUE(mentions(refusal(file_with("features", {3, 4}, {2, 4}, minus_one)), {"only -1 in row 2"}));
  const WindowFile windows(file_with("windows", {3, 4}, {2, 4}));
  EXPECT_EQ(windows.read(1).values, std::vector<float>(4, 1));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { windows.read(2); }), {"for c", "never written"}));
}

TEST_F(UnwrittenRows, AreKnownByTheirLackOfStorage) {
  HighFive::DataSetCreateProps chunked;
  chunked.add(HighFive::Chunking({2, 1}));
  chunked.add(HighFive::Deflate(1));
  EXPECT_TRUE(
      mentions(refusal(file_with("features", {3, 1}, {2, 1}, chunked)), {"/features", "never written"}));
  const fs::path whole = file_with("features", {3, 1}, {3, 1}, chunked);
  EXPECT_EQ(read_mean_features(whole, Shape{0, 2}).values, (std::vector<float>{1, 1}));
  {
    HighFive::File file(whole, HighFive::File::ReadWrite);
    file.unlink("labels");
    file.createDataSet<int>("labels", HighFive::DataSpace({3}));
  }
  EXPECT_TRUE(mentions(refusal(whole), {"/labels", "never written"}));
}

}  // namespace
}  // namespace reelmark::test
