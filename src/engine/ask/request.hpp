#pragma once

#include <functional>
#include "core/net/endpoint.hpp"
#include "core/hash.hpp"
#include "video/frame_choice.hpp"
#include "video/reader.hpp"

namespace reelmark {

// What a model is shown of one video.
struct VideoInput {
  std::size_t video = 0;  // In its dataset.
  VideoSource source;
  Digest identity;
  bool allows_damage = false;
  FrameChoice frames;
  int short_side = 224;
  bool with_sound = false;

  Digest digest() const;
};

// The pictures come before the text.
struct Message {
  std::optional<VideoInput> video_input;
  // If there is text after it, the number of pictures that are sent stands between the two.
  std::string text;
  std::string text_after_count;
  bool is_from_model = false;  // As in a worked example.
};

struct Request {
  const Endpoint* endpoint = nullptr;
  std::vector<Message> messages;  // The last is the question.
  int max_tokens = 16;
  // The answer in a reply's text, such as an option's letter. Empty if it finds none.
  std::function<std::string(std::string_view)> reader;
  // Otherwise a sound model may give none, as when it is asked about a video that it cannot see.
  bool expects_answer = true;
  std::size_t row = 0;  // The row that asks. Unreadable replies end the asking for that row alone.

  // Stands for the model, its revision and all that is asked.
  Digest key() const;
};

// What is known of the model that gave a reply. All is empty in the first format of saved replies.
struct Origin {
  std::string revision;  // A derived one, if the job gave none.
  Names addresses;       // As hashes.
  std::string weights;   // As the server lists them.
  std::string model;     // As the reply names it.
};

struct Reply {
  std::string text;
  std::string failure;  // If there is one, the text means nothing.
  bool is_videos_fault = false;
  std::size_t frames = 0;    // Those of the question that were sent.
  std::size_t halvings = 0;  // Of the frames, for a server that refused more.
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  bool is_cut_short = false;
  bool is_filtered = false;
  Origin origin;

  bool failed() const { return !failure.empty(); }
  // Whether it came, and was not filtered, and yet the request's reader finds nothing in it.
  bool is_unread(const Request& request) const {
    return !failed() && !is_filtered && request.reader(text).empty();
  }
  // Whether it is empty, or was cut off before it gave an answer.
  bool is_void(const Request& request) const {
    return (is_cut_short || trimmed(text).empty()) && is_unread(request);
  }
};

// A chat template may have opened a reasoning model's thoughts. Where they were cut off, this puts the tag in
// the text, so that no reader takes a guess within them for the answer.
void open_unfinished_thoughts(const Request& request, Reply& reply);
// What to set for a model whose replies cannot be read, of which this is one.
std::string advice_on_unread(const Request& request, const Reply& reply);

void to_json(Json& json, const Reply& reply);
void from_json(const Json& json, Reply& reply);

}  // namespace reelmark
