#pragma once

#include <functional>
#include "core/net/endpoint.hpp"
#include "reelmark/core/hash.hpp"
#include "reelmark/video/reader.hpp"
#include "video/frame_choice.hpp"

namespace reelmark::engine {

// What a model is shown of one video.
struct VideoInput {
  std::size_t video = 0;  // The video's index in its dataset.
  VideoSource source;
  Digest identity;
  bool allows_damage = false;
  FrameChoice frames;
  int short_side = 224;
  bool with_sound = false;

  Digest digest() const;
};

// A message sends its frames before its text.
struct Message {
  std::optional<VideoInput> video_input;
  // If `text_after_count` is set, the number of frames that were sent goes between the two texts.
  std::string text;
  std::string text_after_count;
  bool is_from_model = false;  // True for the answer of a few-shot example.
};

struct Request {
  const Endpoint* endpoint = nullptr;
  std::vector<Message> messages;  // The last is the question.
  int max_tokens = 16;
  // The answer in a reply's text, such as an option's letter. Empty if it finds none.
  std::function<std::string(std::string_view)> reader;
  // False where a good model may give no answer, as when it is asked about a video that it is not shown.
  bool expects_answer = true;
  std::size_t row = 0;  // Too many unreadable replies stop only this result row's requests.

  // The cache key, which hashes the model, its revision and every message.
  Digest key() const;
};

// What is known of the model that gave a reply. Replies saved in format 1 have none of it.
struct ReplyOrigin {
  std::string revision;  // A derived one, if the job gave none.
  Names addresses;       // As hashes.
  std::string weights;   // As the server lists them.
  std::string model;     // As the reply names it.
};

struct Reply {
  std::string text;
  std::string failure;  // If this is set, ignore the text.
  bool is_video_error = false;
  std::size_t frames = 0;    // How many frames were sent with the question.
  std::size_t halvings = 0;  // How often they were halved, since the server refused more.
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  bool is_cut_short = false;
  bool is_filtered = false;
  ReplyOrigin origin;

  bool failed() const { return !failure.empty(); }
  // Whether the reply arrived unfiltered, but the request's reader finds no answer in it.
  bool is_unread(const Request& request) const {
    return !failed() && !is_filtered && request.reader(text).empty();
  }
  // Whether it is empty, or was cut off before it gave an answer.
  bool is_incomplete(const Request& request) const {
    return (is_cut_short || trimmed(text).empty()) && is_unread(request);
  }
};

// A chat template may open a reasoning model's <think> block itself. If the reply was cut off inside that
// block, this adds the tag, so that no reader takes a guess in the reasoning for the answer.
void open_unfinished_thoughts(const Request& request, Reply& reply);
// Advice for a model whose replies cannot be read, with `reply` as the example.
std::string advice_on_unread(const Request& request, const Reply& reply);

void to_json(Json& json, const Reply& reply);
void from_json(const Json& json, Reply& reply);

}  // namespace reelmark::engine
