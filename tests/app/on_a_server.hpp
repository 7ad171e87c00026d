#pragma once

#include <openssl/evp.h>
#include <turbojpeg.h>
#include <mutex>
#include "core/net/mock_server.hpp"
#include "helpers/program.hpp"
#include "video/writer.hpp"

namespace reelmark::test {

// One request, as a server sees it.
struct Chat {
  std::string head;
  Json body;

  const Json& content(std::ptrdiff_t message = -1) const {
    const Json& all = body["messages"];
    return all.at(message < 0 ? all.size() - 1 : message)["content"];
  }
  std::string text(std::ptrdiff_t message = -1) const {
    return content(message).is_string() ? content(message) : content(message).back()["text"];
  }
  bool says(const std::string& part) const { return text().find(part) != std::string::npos; }
  std::size_t images() const { return content().is_string() ? 0 : content().size() - 1; }

  static std::string decoded(const std::string& text) {
    std::string bytes(text.size() / 4 * 3, '\0');
    EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                    reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
    bytes.resize(bytes.size() - std::ranges::count(text, '='));
    return bytes;
  }

  Names jpegs(std::ptrdiff_t message = -1) const {
    constexpr std::string_view start = "data:image/jpeg;base64,";
    Names all;
    for (const Json& part : content(message).is_array() ? content(message) : Json::array()) {
      if (part["type"] != "image_url") continue;
      const std::string url = part["image_url"]["url"];
      EXPECT_TRUE(url.starts_with(start));
      all.push_back(decoded(url.substr(start.size())));
    }
    return all;
  }

  // The numbers of the frames, for a video that OnAServer::film() wrote.
  std::vector<int> frames(std::ptrdiff_t message = -1) const {
    const std::unique_ptr<void, void (*)(void*)> reader(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
    std::vector<int> numbers;
    for (const std::string& jpeg : jpegs(message)) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(jpeg.data());
      tj3DecompressHeader(reader.get(), bytes, jpeg.size());
      const int width = tj3Get(reader.get(), TJPARAM_JPEGWIDTH);
      std::vector<unsigned char> greys(1UL * width * tj3Get(reader.get(), TJPARAM_JPEGHEIGHT));
      tj3Decompress8(reader.get(), bytes, jpeg.size(), greys.data(), 0, TJPF_GRAY);
      int& number = numbers.emplace_back();
      for (int bit = 0; bit < 8; ++bit) number |= (greys[(2 * bit + 1) * width / 16] > 128 ? 1 : 0) << bit;
    }
    return numbers;
  }

  // That of the first option which begins so, or else A.
  std::string letter_of(const std::string& option) const {
    const std::size_t place = text().find(". " + option, text().find("\nA. "));
    return place == std::string::npos ? "A" : text().substr(place - 1, 1);
  }
};

// Jobs against a mock of the chat-completions protocol.
class OnAServer : public Program {
 protected:
  static std::string said(const std::string& text) { return completion(text, "stop"); }
  static std::string completion(const Json& content, const std::string& finish,
                                const std::string& model = "m") {
    const Json choice = {{"message", {{"role", "assistant"}, {"content", content}}},
                         {"finish_reason", finish}};
    return MockServer::reply(200, "",
                             to_text({{"model", model},
                                      {"choices", Json::array({choice})},
                                      {"usage", {{"prompt_tokens", 100}, {"completion_tokens", 2}}}}));
  }
  static std::string refusal(int status, const std::string& reason, const std::string& headers = "") {
    return MockServer::reply(status, headers, to_text({{"error", {{"message", reason}}}}));
  }

  std::string serve(const std::string& request) {
    if (request.starts_with("GET /v1/models"))
      return MockServer::reply(listing.empty() ? 404 : 200, "", listing);
    const std::size_t end = request.find("\r\n\r\n");
    const Chat chat{.head = request.substr(0, end),
                    .body = Json::parse(request.substr(std::min(end, request.size())), nullptr, false)};
    if (chat.body.is_discarded()) return "";  // Its sender was killed.
    {
      const std::scoped_lock lock(mutex_);
      chats_.push_back(chat);
    }
    return answer(chat);
  }

  // Since the last call.
  std::vector<Chat> chats() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(chats_, {});
  }

  // Each frame shows its number in binary, as eight bars. The tint tells videos apart.
  void film(const fs::path& file, int frames, int fps, int tint) const {
    write_video(here / file, {.height = 16, .width = 64}, frames, fps, [&](int frame, int x, int) {
      return std::array{(frame >> x / 8 & 1) != 0 ? 220.0 : 30.0, 100.0 + 8 * (tint % 8),
                        100.0 + tint - tint % 8};
    });
  }

  // Items with 10 s at 2 fps, two on each video. The answer is "right", at a place that moves.
  void write_items(int count) const {
    std::string lines;
    for (int i = 0; i < count; ++i) {
      Names options = {"right", "wrong", "off"};
      std::ranges::rotate(options, options.end() - i % 3);
      const std::string video = fmt::format("v{}", i / 2);
      if (i % 2 == 0) film("data/benchcheck/videos/" + video + ".mp4", 20, 2, i / 2);
      lines += to_text({{"item_id", fmt::format("i{}", i)},
                        {"benchmark", i < 2 ? "First" : "Second"},
                        {"capability_group", i % 2 == 0 ? "perception" : "temporal"},
                        {"question", fmt::format("Question {}?", i)},
                        {"options", options},
                        {"answer_idx", i % 3},
                        {"video", "videos/" + video + ".mp4"},
                        {"video_id", video},
                        {"duration_s", 10}}) +
               '\n';
    }
    here.write("data/benchcheck/items/meta_benchmark.jsonl", lines);
  }

  std::string model_table(const std::string& name, const std::string& keys = "") const {
    return fmt::format("[models.{}]\nendpoint = '{}/v1'\nbackoff_seconds = 0.01\n{}\n{}\n", name,
                       server.url(), revision, keys);
  }

  void write_benchcheck(const std::string& model_keys = "", const std::string& keys = "blind = false") const {
    here.write("job.toml", model_table("vlm", model_keys) +
                               "[datasets.set]\nformat = 'benchcheck'\nannotations = "
                               "'data/benchcheck'\n[evaluations.e]\ntask = 'benchcheck'\n" +
                               keys);
  }

 private:
  std::mutex mutex_;
  std::vector<Chat> chats_;

 protected:
  std::string revision = "revision = 'one'";  // The line in each model's table.
  std::string listing;                        // Of the server's models.
  // By default it is right with frames, and says A without.
  std::function<std::string(const Chat&)> answer = [](const Chat& chat) {
    return said(chat.images() > 0 ? chat.letter_of("right") : "A");
  };
  MockServer server{std::bind_front(&OnAServer::serve, this)};  // Last, so that it stops first.
};

inline double value_of(const Json& row, const char* metric) {
  return row.at("metrics").at(metric).at("value");
}

}  // namespace reelmark::test
