#pragma once

#include "report/results/row.hpp"

// The pictures and maps that a run keeps for the page, beside its results file. A file's name is a hash of
// all that decides it. So a later run finds what it need not make again, and the page needs no index.
namespace reelmark::report {

// Of the JSON files among them. A change to a picture's meaning needs a new folder in place of pictures/1.
constexpr int exhibits_format = 1;

// The row's view, without its name.
std::string view_key(const Row& row);

// A few frames of one video, for a gallery.
std::filesystem::path strip_file(const Row& row, const std::string& id);
// JSON that describes the video that shows the row's view. Its picture 0 is a whole frame, and the others are
// the network's inputs.
std::filesystem::path sample_file(const Row& row);
std::filesystem::path sample_picture(const Row& row, std::size_t number);
std::filesystem::path map_file(const Row& row);

// Deletes the pictures that runs have left in an output folder, and cuts them out of the pages in it.
void remove_pictures(const std::filesystem::path& out);

}  // namespace reelmark::report
