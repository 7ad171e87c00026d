#pragma once

#include "tasks/questions/attacks.hpp"

namespace reelmark {

// The model that sorts items into categories and checks their marked answers.
class Judge {
 public:
  explicit Judge(const Setting& settings);

  void seat(const Endpoint& model) { model_ = &model; }
  const Json& categories() const { return categories_; }  // Lists of names, by group.
  Request category_request(const Item& item) const;

  // Collective. Gives each a reason, and to those that get so far a category and a verdict.
  void review(std::vector<Contender*> contenders, const TaskData& data, const Cluster& cluster,
              Usage& usage) const;

 private:
  Request verdict_request(const TaskData& data, const Item& item, std::size_t frames) const;
  void categorise(Contender& contender, const std::string& category) const;

  const Endpoint* model_ = nullptr;
  Json categories_;
  int short_side_;
};

}  // namespace reelmark
