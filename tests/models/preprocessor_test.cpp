#include "models/layout_fixtures.hpp"

namespace reelmark::test {
namespace {

class Preprocessors : public ::testing::Test {
 protected:
  Preprocessors() { fs::copy(fixture("models/videomae"), here.path()); }

  View view_with(const std::string& json, const std::string& settings = "") const {
    here.write("preprocessor_config.json", json);
    return model_of(nn::open_checkpoint(here.path()), settings).default_view();
  }

  Scratch here;
};

TEST_F(Preprocessors, TheRescalingIsPartOfTheColours) {
  EXPECT_EQ(view_with(R"({"rescale_factor": 0.00392156862745098, "image_mean": 0.485})").mean[0], 0.485);
  const View bytes =
      view_with(R"({"do_rescale": false, "image_mean": [51, 51, 51], "image_std": [127.5, 51, 51]})");
  EXPECT_EQ(std::pair(bytes.mean[0], bytes.std[0]), std::pair(0.2, 0.5));
  // 0..255 becomes 0..2, and then -1..1.
  const View doubled =
      view_with(R"({"rescale_factor": 0.00784313725490196, "image_mean": 1, "image_std": 1})");
  EXPECT_NEAR(doubled.mean[0], 0.5, 1e-9);
  EXPECT_NEAR(doubled.std[0], 0.5, 1e-9);
  // transformers' VideoMAEImageProcessor has 0.5 unless it is told otherwise.
  EXPECT_EQ(view_with(R"({"image_processor_type": "VideoMAEImageProcessor"})").mean[0], 0.5);
}

TEST_F(Preprocessors, ANullAmongTheColoursIsNamed) {
  EXPECT_TRUE(mentions(message_of<InputError>([&] { view_with(R"({"image_mean": [0.5, null, 0.5]})"); }),
                       {"preprocessor_config.json: mean holds a null"}));
}

TEST_F(Preprocessors, GiveTheSizesInEachOfTheirForms) {
  const auto sizes = [&](const std::string& json, const std::string& settings = "") {
    const Json view = view_with(json, settings).to_json();
    return to_text(Json::array({view["resize"], view["crop"]}));
  };
  EXPECT_EQ(sizes(R"({"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 16}})"),
            "[40,[32,16]]");
  EXPECT_EQ(sizes(R"({"size": 16})"), "[16,[16,16]]");
  EXPECT_EQ(sizes(R"({"size": {"height": 32, "width": 48}, "do_center_crop": false, "crop_size": 8})"),
            "[[32,48],[32,48]]");
  EXPECT_EQ(sizes(R"({"do_resize": false, "size": 99, "crop_size": 32})"), "[32,[32,32]]");
  EXPECT_EQ(sizes(R"({"size": 40, "crop_size": 32})", "config.image_size = 16"), "[16,[16,16]]");
}

TEST_F(Preprocessors, AreFoundInTransformersOrder) {
  here.write("processor_config.json", R"({"image_processor": {"image_mean": 0.2}})");
  EXPECT_EQ(view_with(R"({"image_mean": 0.1})").mean[0], 0.2);
  here.write("video_preprocessor_config.json", R"({"image_mean": 0.3})");
  EXPECT_EQ(view_with("{}").mean[0], 0.3);
  here.write("processor_config.json", R"({"video_processor": {"image_mean": 0.4}})");
  EXPECT_EQ(view_with("{}").mean[0], 0.4);
}

TEST_F(Preprocessors, BelongToALoneFileOnlyIfTransformersWroteItForThem) {
  const std::string heads = "config.num_attention_heads = 2";
  const auto model_in = [&](const char* file) { return model_of(nn::open_checkpoint(here / file), heads); };
  here.write("preprocessor_config.json",
             R"({"image_mean": 0.1, "image_processor_type": "ViTImageProcessor"})");
  EXPECT_EQ(model_in("model.safetensors").default_view().mean[0], 0.1);

  fs::copy(fixture("layouts/videomae.safetensors"), here / "authors.safetensors");
  const Model beside = model_in("authors.safetensors");
  EXPECT_EQ(beside.identity(), layout_model("videomae").identity());
  EXPECT_EQ(beside.default_view(), layout_model("videomae").default_view());
  EXPECT_TRUE(mentions(beside.summary(), {"preprocessor_config.json beside it is another model's"}));

  fs::remove(here / "config.json");
  EXPECT_EQ(model_in("model.safetensors").default_view().mean[0], 0.485);
}

}  // namespace
}  // namespace reelmark::test
