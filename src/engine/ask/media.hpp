#pragma once

#include <unordered_map>
#include "engine/ask/request.hpp"

namespace reelmark::engine {

// A VideoInput as parts of a message, each a JSON object and a comma. Inputs of one video share their frames.
struct Media {
  using Part = std::shared_ptr<const std::string>;

  std::vector<Part> pictures;
  Part sound;
  std::string fault;  // Why the sound could not be read.
};

struct PreparedVideo {
  std::unordered_map<Digest, Media> media;  // By VideoInput::digest().
  std::size_t bytes = 0;
};

// The inputs must be of one video, which is decoded once. Throws VideoError.
PreparedVideo prepare_video(std::span<const VideoInput* const> inputs);

}  // namespace reelmark::engine
