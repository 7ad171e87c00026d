#pragma once

#include "tasks/questions/attacks.hpp"

namespace reelmark::tasks {

// The model that sorts items into categories and checks their marked answers.
class Judge {
 public:
  // Reads `categories`.
  Judge(const Options& options, int short_side);

  void set_model(const Endpoint& model) { model_ = &model; }
  const Json& categories() const { return categories_; }  // Lists of names, by group.
  Request category_request(const Item& item) const;

  // Collective. Gives each a reason, and to those that get so far a category and a verdict.
  void review(std::vector<Contender*> contenders, const Graph& graph, const Cluster& cluster,
              Usage& usage) const;

 private:
  Request verdict_request(const Graph& graph, const Item& item, std::size_t frames) const;
  void categorise(Contender& contender, const std::string& category) const;

  const Endpoint* model_ = nullptr;
  Json categories_;
  int short_side_;
};

}  // namespace reelmark::tasks
