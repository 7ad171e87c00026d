#include <algorithm>
#include <sstream>

#include "reelmark/datasets/dataset.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"

namespace reelmark {
namespace {

struct ListLine {
  std::string place;
  Names words;
};

std::vector<ListLine> read_list(const fs::path& file) {
  const std::string text = read_text(file);
  std::vector<ListLine> list;
  std::size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    std::istringstream stream(trimmed(line));
    Names words(std::istream_iterator<std::string>(stream), {});
    if (!words.empty()) list.push_back({fmt::format("{}:{}", file.string(), number), std::move(words)});
  }
  if (list.empty()) fail<InputError>("{}: the list is empty", file.string());
  return list;
}

Names read_classes(const fs::path& file) {
  Names classes;
  for (const auto& [place, words] : read_list(file)) {
    if (words.size() != 2 || !parse_number<int>(words[0])) {
      fail<InputError>("{}: expected a number and a class, such as '7 BaseballPitch'", place);
    }
    if (std::ranges::count(classes, words[1]) > 0)
      fail<InputError>("{}: '{}' is listed twice", place, words[1]);
    classes.push_back(words[1]);
  }
  return classes;
}

}  // namespace

Dataset read_ucf101_dataset(const Setting& settings) {
  const fs::path lists = settings.at("annotations").path();
  const fs::path folder = videos_folder(settings, lists);
  const std::int64_t fold = settings.integer_or("fold", 1, 1, 3);
  const Names classes = read_classes(lists / "classInd.txt");

  DatasetBuilder builder;
  for (const Split split : {Split::train, Split::test}) {
    for (const auto& [place, words] :
         read_list(lists / fmt::format("{}list{:02}.txt", name_of(split), fold))) {
      // The test list has no numbers, so the folder gives the class in both.
      const std::string path = listed_path(words[0]);
      const std::size_t slash = path.find('/');
      if (slash == std::string::npos || words.size() > 2 ||
          (words.size() == 2 && !parse_number<int>(words[1]))) {
        fail<InputError>("{}: expected Class/video.avi, with or without a class number", place);
      }
      const auto found = std::ranges::find(classes, path.substr(0, slash));
      if (found == classes.end()) {
        fail<InputError>("{}: the class '{}' is not in classInd.txt", place, path.substr(0, slash));
      }
      builder.add({.id = path,
                   .path = folder / path,
                   .label = static_cast<int>(found - classes.begin()),
                   .split = split},
                  place);
    }
  }
  return builder.finish(lists, classes);
}

}  // namespace reelmark
