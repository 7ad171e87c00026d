#include "engine/ask/request.hpp"
#include <fmt/format.h>
#include "metrics/scorers/answers.hpp"

namespace reelmark::engine {

Digest VideoInput::digest() const {
  return identity.then(to_text(Json::array({frames.to_json(), short_side, with_sound})));
}

// Replies cost money, so no release may change this for a request that it sends as before.
Digest Request::key() const {
  // nlohmann::json sorts its keys, so their order in extra_body does not matter.
  Digest digest = digest_of(nlohmann::json(endpoint->parameters(max_tokens)).dump()).then(endpoint->revision);
  for (const auto& [video_input, text, text_after_count, is_from_model] : messages)
    digest = digest.then(video_input ? video_input->digest() : Digest{})
                 .then(to_text(Json::array({text, text_after_count, is_from_model})));
  return digest;
}

void open_unfinished_thoughts(const Request& request, Reply& reply) {
  if (request.endpoint->reasoning && reply.is_cut_short && !reply.text.empty() && !marks_thoughts(reply.text))
    reply.text.insert(0, "<think>");
}

std::string advice_on_unread(const Request& request, const Reply& reply) {
  const char* remedy = "set the evaluation's reader = \"reasoning\" if that is an answer";
  if (reply.is_incomplete(request))
    remedy = request.endpoint->reasoning
                 ? "raise the model's max_tokens"
                 : "set the model's reasoning = true if it thinks first, or raise its max_tokens";
  return fmt::format("such as {:.100}{}; {}, or raise the model's max_unread to count them as wrong",
                     to_text(reply.text), reply.is_cut_short ? ", which ran into max_tokens" : "", remedy);
}

void to_json(Json& json, const Reply& reply) {
  json = {{"text", reply.text},
          {"frames", reply.frames},
          {"halvings", reply.halvings},
          {"prompt_tokens", reply.prompt_tokens},
          {"completion_tokens", reply.completion_tokens},
          {"is_cut_short", reply.is_cut_short},
          {"is_filtered", reply.is_filtered},
          {"revision", reply.origin.revision},
          {"addresses", reply.origin.addresses},
          {"weights", reply.origin.weights},
          {"model", reply.origin.model}};
}

void from_json(const Json& json, Reply& reply) {
  reply = {.text = json.at("text"),
           .frames = json.at("frames"),
           .halvings = json.at("halvings"),
           .prompt_tokens = json.at("prompt_tokens"),
           .completion_tokens = json.at("completion_tokens"),
           .is_cut_short = json.at("is_cut_short"),
           .is_filtered = json.value("is_filtered", false),
           .origin = {.revision = json.value("revision", ""),
                      .addresses = json.value("addresses", Names()),
                      .weights = json.value("weights", ""),
                      .model = json.value("model", "")}};
}

}  // namespace reelmark::engine
