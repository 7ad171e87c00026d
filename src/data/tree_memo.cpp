#include "data/tree_memo.hpp"

#include <mutex>

namespace reelmark::data {
namespace {

std::mutex tree_memo_mutex;
TreeMemo* tree_memo = nullptr;

template <class Answer, class LookUp>
Answer recall_or_look_up(std::map<std::string, Answer> TreeMemo::* answers, const std::string& path,
                         const LookUp& look_up) {
  std::unique_lock lock(tree_memo_mutex);
  if (tree_memo != nullptr && (tree_memo->*answers).contains(path)) return (tree_memo->*answers).at(path);
  lock.unlock();
  Answer answer = look_up();
  lock.lock();
  if (tree_memo != nullptr) (tree_memo->*answers).emplace(path, answer);
  return answer;
}

}  // namespace

TreeMemoScope::TreeMemoScope(TreeMemo& memo) {
  const std::scoped_lock lock(tree_memo_mutex);
  tree_memo = &memo;
}

TreeMemoScope::~TreeMemoScope() {
  const std::scoped_lock lock(tree_memo_mutex);
  tree_memo = nullptr;
}

Names walk_once(const std::filesystem::path& root, const std::function<Names()>& walk) {
  return recall_or_look_up(&TreeMemo::walks, root, walk);
}

bool exists_in_tree(const std::filesystem::path& path) {
  return recall_or_look_up(&TreeMemo::existence, path, [&] {
    std::error_code ignored;
    return exists(path, ignored);
  });
}

}  // namespace reelmark::data
