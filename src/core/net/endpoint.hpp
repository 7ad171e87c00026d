#pragma once

#include "reelmark/core/options.hpp"

namespace reelmark {

// A model behind OpenAI's chat-completions protocol. docs/keys.md gives the keys.
struct Endpoint {
  std::string name;
  Names urls;  // The chat/completions URL of each server that has the model.
  std::string model;
  std::string revision;
  // If the job's `revision` is one from derived_revision(), it is held here and `revision` is empty.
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

  // A request's body, without its messages and optional_parameters().
  Json parameters(int task_max_tokens) const;
  // Parameters that make a reasoning model's replies repeatable. They are dropped if a server rejects them.
  Json optional_parameters() const;
  // The model's part in the cache key of a reply. It leaves out the address and the API key.
  Json identity() const { return {{"model", model}, {"revision", revision}}; }
};

// Without a `revision`, different weights may be served under one name. This names one such set.
std::string derived_revision(std::uint32_t number);

// From a model's table and the environment. Throws InputError.
Endpoint read_endpoint(const Setting& settings);

}  // namespace reelmark
