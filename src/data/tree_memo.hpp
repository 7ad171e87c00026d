#pragma once

#include <boost/core/noncopyable.hpp>
#include <filesystem>
#include <functional>
#include <map>

#include "reelmark/core/text.hpp"

// Every rank reads a dataset's lists, but only one need look at its tree of videos.
namespace reelmark::data {

// What reading a dataset found out about its tree, by path.
struct TreeMemo {
  std::map<std::string, Names> walks;
  std::map<std::string, bool> existence;
};

// While one exists, the functions below answer from its memo, on any thread, and add to it what they look up.
class TreeMemoScope : private boost::noncopyable {
 public:
  explicit TreeMemoScope(TreeMemo& memo);
  ~TreeMemoScope();
};

// The paths that `walk` finds under `root`.
Names walk_once(const std::filesystem::path& root, const std::function<Names()>& walk);
bool exists_in_tree(const std::filesystem::path& path);

}  // namespace reelmark::data
