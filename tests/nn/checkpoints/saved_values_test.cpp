#include <fstream>

#include "core/bytes.hpp"
#include "core/random.hpp"
#include "helpers/files.hpp"
#include "helpers/tensors.hpp"
#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

using namespace std::string_literals;

fs::path saved(const std::string& name) { return fixture("checkpoints/" + name); }

std::string refusal(const fs::path& file) {
  return message_of<InputError>([&] { nn::read_saved_values(file); });
}

Names keys_of(const nn::SavedValues& values) {
  Names keys;
  for (const auto& [key, tensor] : values.tensors) keys.push_back(key);
  return keys;
}

void expect_same(const nn::SavedValues& values, const nn::SavedValues& expected) {
  EXPECT_EQ(values.texts, expected.texts);
  ASSERT_EQ(keys_of(values), keys_of(expected));
  for (const auto& [key, tensor] : expected.tensors) {
    EXPECT_EQ(values.tensors.at(key).scalar_type(), tensor.scalar_type()) << key;
    EXPECT_TRUE(exact(values.tensors.at(key)).equal(exact(tensor))) << key;
  }
}

TEST(SavedValues, ATrainingStateIsTheSameInEveryContainer) {
  const nn::SavedValues expected = nn::read_saved_values(saved("state.safetensors"));
  EXPECT_EQ(expected.texts.at("cfg"), "NAME: café");
  for (const std::string name : {"state.pth", "state_old.pth", "state_2.pkl", "state_4.pkl"}) {
    SCOPED_TRACE(name);
    expect_same(nn::read_saved_values(saved(name)), expected);
  }
}

TEST(SavedValues, NumPysArraysAreTheSameInEveryProtocol) {
  for (const int protocol : {2, 3, 4, 5}) {
    SCOPED_TRACE(protocol);
    expect_same(nn::read_saved_values(saved(fmt::format("arrays_{}.pkl", protocol))),
                nn::read_saved_values(saved("arrays.safetensors")));
  }
}

TEST(SavedValues, ReadsATrackFile) {
  const nn::SavedValues tracks = nn::read_saved_values(fixture("golden/sample_tracks.pkl"));
  const Json expected = read_json_object(fixture("golden/sample_tracks.json"));
  EXPECT_EQ(keys_of(tracks), (Names{"obj_ids", "point_queries", "pred_tracks", "pred_visibility"}));
  EXPECT_EQ(tracks.tensors.at("pred_tracks").scalar_type(), at::kHalf);
  for (const auto& [key, tensor] : tracks.tensors) {
    const at::Tensor values = exact(tensor).flatten();
    const Json leaves = expected[key].flatten();
    ASSERT_EQ(values.numel(), std::ssize(leaves)) << key;
    std::int64_t index = 0;
    for (const Json& leaf : leaves)
      EXPECT_EQ(values[index++].item<double>(), leaf.is_boolean() ? leaf.get<bool>() : leaf.get<double>())
          << key;
  }
}

TEST(SavedValues, TensorsThatShareAStorageShareMemory) {
  for (const std::string name : {"state.pth", "state_old.pth"}) {
    const nn::NamedTensors tensors = nn::read_saved_values(saved(name)).tensors;
    EXPECT_EQ(tensors.at("kinds.window").data_ptr<float>(), tensors.at("kinds.shared").data_ptr<float>() + 8);
  }
}

TEST(SavedValues, ReadsPastFourGigabytesInPlace) {
  const Scratch here;
  const std::int64_t hole = (std::int64_t{1} << 32) + 64;
  const fs::path file = here.write("large.pth", read_bytes(saved("large.head")));
  fs::resize_file(file, fs::file_size(file) + hole);
  std::ofstream(file, std::ios::binary | std::ios::app) << read_bytes(saved("large.tail"));
  const nn::NamedTensors tensors = nn::open_checkpoint(file, nn::Checksums::left_to_caller).tensors;
  EXPECT_EQ(tensors.at("hole").numel(), hole);
  EXPECT_TRUE(tensors.at("after").equal(at::tensor({1.5F, -2.0F})));
  // Only views of one mapping lie exactly as far apart as the records do.
  const auto address = [&](const char* key) {
    return reinterpret_cast<std::intptr_t>(tensors.at(key).data_ptr());
  };
  const std::size_t in_tail = read_bytes(saved("large.tail")).find(bytes_of(std::array{1.5F, -2.0F}));
  EXPECT_EQ(address("after") - address("hole"), hole + static_cast<std::int64_t>(in_tail));
}

TEST(SavedValues, ACommandIsOpaque) {
  ASSERT_TRUE(mentions(read_bytes(saved("command.pth")), {"system", "touch reelmark-ran-a-pickle"}));
  const nn::SavedValues values = nn::read_saved_values(saved("command.pth"));
  EXPECT_EQ(keys_of(values), Names{"weight"});
  EXPECT_TRUE(values.texts.empty());
  EXPECT_FALSE(fs::exists("reelmark-ran-a-pickle"));
}

TEST(SavedValues, SaysWhatOtherFilesAre) {
  const Scratch here;
  EXPECT_TRUE(mentions(refusal(saved("script.pt")), {"script.pt: ", "TorchScript", "state_dict()"}));
  EXPECT_TRUE(mentions(refusal(saved("module.pth")), {"module.pth: ", "nn.Module", "state_dict()"}));
  EXPECT_TRUE(mentions(refusal(saved("deflated.pth")), {"deflated.pth: ", "compressed"}));
  EXPECT_TRUE(mentions(refusal(here.write("a.pth", "version https://git-lfs.github.com/spec/v1\n")),
                       {"git lfs pull"}));
  EXPECT_TRUE(
      mentions(refusal(here.write("b.pth", "<html>")), {"b.pth: not a safetensors file, a torch.save"}));
  EXPECT_TRUE(mentions(refusal(here.write("c.pth", "\x80\x06N.")), {"protocol 6"}));
}

// Pickles that Python would not write, in opcodes.
class Opcodes : public ::testing::Test {
 protected:
  fs::path pickle(const std::string& opcodes) const {
    return here.write("odd.pkl", "\x80\x04" + opcodes + ".");
  }
  static std::string text(const std::string& value) {
    return "\x8c"s + static_cast<char>(value.size()) + value;
  }
  static std::string number(std::int64_t value) { return "\x8a\x08"s.append(bytes_of(std::array{value})); }
  static std::string tuple(const std::vector<std::int64_t>& values) {
    std::string opcodes = "(";
    for (const std::int64_t value : values) opcodes += number(value);
    return opcodes + "t";
  }

  // A pickled tensor on a storage of the floats 0 to 3.
  static std::string tensor(std::int64_t offset, const std::vector<std::int64_t>& sizes,
                            const std::vector<std::int64_t>& strides) {
    const std::string storage = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.(" + text("storage") +
                                "ctorch\nFloatStorage\n" + text("0") + text("cpu") + "K\4NtQ.]" + text("0") +
                                "a." + std::string(bytes_of(std::array{std::int64_t{4}})) +
                                std::string(bytes_of(std::array{0.0F, 1.0F, 2.0F, 3.0F}));
    return "ctorch._utils\n_rebuild_tensor_v2\n(ctorch.storage\n_load_from_bytes\nC"s +
           static_cast<char>(storage.size()) + storage + "\x85R" + number(offset) + tuple(sizes) +
           tuple(strides) + "\x89NtR";
  }

  Scratch here;
};

TEST_F(Opcodes, ATensorMustLieWithinItsStorage) {
  const auto named = [&](const std::string& value) { return pickle("}" + text("w") + value + "s"); };
  EXPECT_TRUE(
      nn::read_saved_values(named(tensor(1, {2}, {2}))).tensors.at("w").equal(at::tensor({1.0F, 3.0F})));
  const std::int64_t huge = std::int64_t{1} << 62;
  for (const auto& [value, cause] : {std::pair{tensor(2, {2}, {2}), "past the end"},
                                     {tensor(4, {}, {}), "past the end"},
                                     {tensor(huge, {1}, {1}), "past the end"},
                                     {tensor(-1, {1}, {1}), "an offset"},
                                     {tensor(3, {2}, {-1}), "a stride"},
                                     {tensor(0, {2, 2}, {1}), "do not match"},
                                     {tensor(0, {5}, {huge}), "overflow"},
                                     {tensor(0, {0, huge, huge}, {1, 1, 1}), "overflow"},
                                     {tensor(0, {1 << 20, 1 << 20}, {0, 0}), "far more elements"}}) {
    EXPECT_TRUE(mentions(refusal(named(value)), {"odd.pkl: ", cause, "'w'"}));
  }
}

TEST_F(Opcodes, Python2sOrderedDictIsADict) {
  const std::string pairs = "]](U\1w" + tensor(0, {4}, {1}) + "ea";
  EXPECT_EQ(keys_of(nn::read_saved_values(pickle("ccollections\nOrderedDict\n" + pairs + "\x85R"))),
            Names{"w"});
}

TEST_F(Opcodes, TwoTensorsMayNotGetOneName) {
  const std::string value = tensor(0, {4}, {1});
  EXPECT_TRUE(
      mentions(refusal(pickle("}(" + text("a.b") + value + text("a") + "}" + text("b") + value + "su")),
               {"two tensors named 'a.b'"}));
}

TEST_F(Opcodes, DepthSizeAndSharingAreBounded) {
  EXPECT_TRUE(mentions(refusal(pickle(")" + std::string(1'000'000, '\x85'))), {"nested more than"}));
  EXPECT_TRUE(mentions(refusal(pickle("(" + std::string(5'000'000, ')') + "t")), {"too large", "objects"}));
  std::string doubling = ")";
  for (int i = 0; i < 60; ++i) doubling += "2\x86";
  EXPECT_TRUE(mentions(refusal(pickle(doubling)), {"unfolds"}));
  EXPECT_TRUE(mentions(refusal(pickle("\x8e" + std::string(8, '\xff'))), {"truncated"}));
}

const Names small_files = {"checkpoints/state.pth",          "checkpoints/state_old.pth",
                           "checkpoints/arrays_2.pkl",       "checkpoints/arrays_5.pkl",
                           "checkpoints/arrays.safetensors", "golden/sample_tracks.pkl"};

TEST(SavedValues, EveryTruncationIsRefused) {
  const Scratch here;
  for (const std::string& name : small_files) {
    const fs::path file = here.write("cut", read_bytes(fixture(name)));
    for (std::size_t length = fs::file_size(file); length-- > 0;) {
      fs::resize_file(file, length);
      ASSERT_TRUE(refusal(file).starts_with(file.string() + ": ")) << name << " at " << length;
    }
  }
}

TEST(SavedValues, ChangedBytesAreRefusedOrGiveReadableTensors) {
  const Scratch here;
  for (const std::string& name : small_files) {
    const std::string whole = read_bytes(fixture(name));
    const fs::path file = here.write("changed", whole);
    RandomStream random(0, name);
    int refused = 0;
    for (int trial = 0; trial < 3000; ++trial) {
      std::string bytes = whole;
      for (int i = 0; i <= trial % 3; ++i)
        bytes[random.below(bytes.size())] = static_cast<char>(random.next());
      std::fstream(file, std::ios::binary | std::ios::in | std::ios::out) << bytes;
      try {
        for (const auto& [key, tensor] : nn::read_saved_values(file).tensors)
          ASSERT_LT(tensor.clone().nbytes(), 1U << 20) << name << " " << trial;
      } catch (const InputError& error) {
        ASSERT_TRUE(mentions(error.what(), {file.string() + ": "}));
        ++refused;
      }
    }
    EXPECT_GT(refused, 300) << name;
  }
}

TEST(SavedValues, AChangedValueOfAZipArchiveIsRefused) {
  const Scratch here;
  std::string bytes = read_bytes(saved("state.pth"));
  const at::Tensor stored = nn::read_saved_values(saved("state.pth")).tensors.at("kinds.shared");
  bytes.at(
      bytes.find(std::string_view(static_cast<const char*>(stored.const_data_ptr()), stored.nbytes()))) ^= 1;
  const fs::path file = here.write("changed.pth", bytes);
  EXPECT_TRUE(mentions(refusal(file), {"changed.pth: is damaged", "CRC"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { nn::open_checkpoint(file); }), {"CRC"}));
  EXPECT_TRUE(nn::read_saved_values(fixture("origins/without_crcs.pth"))
                  .tensors.at("weight")
                  .equal(at::tensor({1.5F, -2.0F})));
}

TEST(Safetensors, WritesWhatPythonWrites) {
  const Scratch here;
  const nn::SavedValues strided = nn::read_saved_values(saved("state.pth"));
  nn::write_safetensors(here / "new/state.safetensors", strided);
  expect_same(nn::read_saved_values(here / "new/state.safetensors"), strided);

  // Byte for byte, which holds where no two types have the same width.
  nn::write_safetensors(here / "tokens.safetensors",
                        nn::read_saved_values(saved("dinov2_tokens.safetensors")));
  EXPECT_TRUE(read_bytes(here / "tokens.safetensors") == read_bytes(saved("dinov2_tokens.safetensors")));

  const nn::SavedValues complex{.tensors = {{"z", at::zeros({1}, at::kComplexDouble)}}};
  EXPECT_TRUE(
      mentions(message_of<std::runtime_error>([&] { nn::write_safetensors(here / "z", complex); }), {"'z'"}));
  EXPECT_FALSE(fs::exists(here / "z"));
}

TEST(Safetensors, AreNotMistakenForPickles) {
  const Scratch here;
  std::string header = R"({"__metadata__":{"a":"b"}})";
  header.resize(0x0280, ' ');  // Its length starts as a pickle of protocol 2 does.
  const fs::path file = here.write("w", fmt::format("{}{}", bytes_of(std::array{header.size()}), header));
  EXPECT_EQ(nn::read_saved_values(file).texts.at("a"), "b");
}

TEST(Checkpoints, AFolderMayHoldTorchsFormat) {
  const Scratch here;
  here.write("pytorch_model.bin", read_bytes(saved("state.pth")));
  const nn::Checkpoint checkpoint = nn::open_checkpoint(here.path());
  expect_same({checkpoint.tensors, checkpoint.texts}, nn::read_saved_values(saved("state.safetensors")));
}

}  // namespace
}  // namespace reelmark::test
