#pragma once

#include <deque>
#include <unordered_map>
#include "engine/ask/request.hpp"

namespace reelmark {

// A showing as parts of a message's content, each a JSON object and a comma. Showings share their pictures.
struct Media {
  using Part = std::shared_ptr<const std::string>;

  std::vector<Part> pictures;
  Part sound;
  std::string fault;  // Why the sound could not be read.
};

struct PreparedVideo {
  std::unordered_map<Digest, Media> media;  // By the showing's digest.
  std::size_t bytes = 0;
};

// For showings of one video, which is decoded once. Throws VideoError.
PreparedVideo prepare(std::span<const VideoInput* const> video_inputs);

// The JSON of a request's messages, in pieces that point into its media.
class Body {
 public:
  // With one Media for each message.
  Body(const Request& request, std::span<const Media> media);

  const std::vector<std::string_view>& pieces() const { return pieces_; }

 private:
  std::deque<std::string> texts_;
  std::vector<std::string_view> pieces_;
};

}  // namespace reelmark
