#pragma once

#include "reelmark/core/error.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

// Gathers a dataset's videos and reads on past bad rows, so that one pass finds them all.
class Listing {
 public:
  // `video_of(row)` throws InputError for a bad row, and gives nothing for one that is to be passed over.
  template <class Rows, class VideoOf>
  void add(const Rows& rows, const VideoOf& video_of) {
    for (const auto& row : rows) {
      try {
        std::optional<Video> video = video_of(row);
        if (!video) continue;
        builder_.add(std::move(*video), row.place);
        has_videos_ = true;
      } catch (const InputError& error) {
        problems_.emplace_back(error.what());
      }
    }
  }

  // Like add(), for a file that lists no videos, such as a list of classes.
  template <class Rows, class Read>
  void read(const Rows& rows, const Read& read_row) {
    add(rows, [&](const auto& row) -> std::optional<Video> {
      read_row(row);
      return std::nullopt;
    });
  }

  Names& problems() { return problems_; }

  // Returns `dataset` with the videos added. Throws BadRows if any rows were bad.
  Dataset finish(Dataset dataset);

 private:
  DatasetBuilder builder_;
  Names problems_;
  bool has_videos_ = false;
};

}  // namespace reelmark::data
