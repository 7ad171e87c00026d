#pragma once

#include "core/options.hpp"

namespace reelmark {

// A model behind OpenAI's chat-completions protocol. docs/questions.md gives the keys.
struct Endpoint {
  std::string name;
  Names urls;  // Of chat/completions, on each server that has the model.
  std::string model;
  std::string revision;
  // If `revision` names one that Reelmark has derived, it is here instead: see derived_revision().
  std::string pinned;
  std::string key;
  Names secrets;  // The key, and any in the addresses or in extra_body.
  Json extra_body = Json::object();
  int max_tokens = 0;  // 0 for the task's own limit.
  bool reasoning = false;
  double max_unread = 0.25;
  std::size_t concurrency = 8;  // Over all ranks.
  double timeout_seconds = 300;
  int attempts = 6;
  double backoff_seconds = 1;

  // Options that cannot change a reply have `is_setting` false.
  static const Schema& schema();
  static const Names& keys();

  // All of a request's body but its messages and the next.
  Json parameters(int task_max_tokens) const;
  // What makes a reasoning model's replies repeatable. Some servers refuse these, and are then asked without.
  Json optional_parameters() const;
  // Whose replies they are. Neither the address nor the key plays a part.
  Json identity() const { return {{"model", model}, {"revision", revision}}; }
};

// The name of one among the models that have been served under one name, and without a revision.
std::string derived_revision(std::uint32_t number);

// From a model's table and the environment. Throws InputError.
Endpoint read_endpoint(const Setting& settings);

}  // namespace reelmark
