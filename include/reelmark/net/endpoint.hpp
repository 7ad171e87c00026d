#pragma once

#include "reelmark/support/setting.hpp"

namespace reelmark {

// A model behind OpenAI's chat-completions protocol. docs/questions.md gives the keys.
struct Endpoint {
  std::string name;
  Names urls;  // Of chat/completions, on each server that has the model.
  std::string model;
  std::string revision;
  std::string key;
  Json extra_body = Json::object();
  int max_tokens = 0;  // 0 for the task's own limit.
  bool reasoning = false;
  std::size_t concurrency = 8;  // Over all ranks.
  double timeout_seconds = 300;
  int attempts = 6;
  double backoff_seconds = 1;

  static const Names& keys();

  // All of a request's body but its messages.
  Json parameters(int task_max_tokens) const;
  // Whose replies they are. Neither the address nor the key plays a part.
  Json identity() const { return {{"model", model}, {"revision", revision}}; }
};

// From a model's table and the environment. Throws InputError.
Endpoint read_endpoint(const Setting& settings);

}  // namespace reelmark
