#pragma once

#include "reelmark/net/endpoint.hpp"
#include "reelmark/support/hash.hpp"
#include "reelmark/video/frame_choice.hpp"
#include "reelmark/video/reader.hpp"

namespace reelmark {

// What a model is shown of one video.
struct Showing {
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
  std::optional<Showing> showing;
  // If there is text after it, the number of pictures that are sent stands between the two.
  std::string text;
  std::string text_after_count;
  bool is_from_model = false;  // As in a worked example.
};

struct Request {
  const Endpoint* endpoint = nullptr;
  std::vector<Message> messages;  // The last is the question.
  int max_tokens = 16;

  // Stands for the model, its revision and all that is asked.
  Digest key() const;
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

  bool failed() const { return !failure.empty(); }
};

void to_json(Json& json, const Reply& reply);
void from_json(const Json& json, Reply& reply);

}  // namespace reelmark
