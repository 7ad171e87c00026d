#include "app/eval/model_operands.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "app/invocation.hpp"
#include "core/pattern.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

struct ModelOperand {
  std::string weights;
  Names words;            // Its name is the last few of these.
  std::size_t taken = 1;  // How many.

  std::string name() const {
    std::string joined;
    for (const std::string& word : std::span(words).last(taken)) joined += (joined.empty() ? "" : "-") + word;
    return plain_name(joined);
  }
};

std::string without_checkpoint_extension(const std::string& name) {
  static const Pattern extension(R"(\.(?:safetensors|pth\.tar|pth|pt2|pt|pyth|ckpt|bin|pkl)$)");
  return extension.replaced(name, "");
}

ModelOperand on_disk(const fs::path& path, const std::string& weights) {
  static const Pattern says_little(
      "(?i)model|pytorch_model|weights|checkpoints?|ckpts?|best|last|latest|final|epoch|step|iter");
  std::error_code ignored;
  const bool is_glob = !exists(path, ignored);
  ModelOperand model{.weights = weights};
  for (const fs::path& part : path.relative_path()) {
    // Of a glob, only what comes before the first wildcard names all its checkpoints.
    const std::size_t wildcard = is_glob ? part.string().find_first_of("*?[") : std::string::npos;
    std::string word = without_checkpoint_extension(part.string().substr(0, wildcard));
    word.erase(word.find_last_not_of("_-=. ") + 1);
    if (!word.empty()) model.words.push_back(word);
    if (wildcard != std::string::npos) break;
  }
  if (model.words.empty()) model.words = {"model"};
  if (model.words.size() > 1 && says_little.match(model.words.back())) model.taken = 2;
  return model;
}

ModelOperand parse_weights(const std::string& text) {
  static const Pattern hub_id(R"((?:hf:|https://huggingface\.co/)?([\w.-]+/([\w.-]+))(@[^ ]+)?/?)");
  const fs::path path = text;
  if (std::error_code ignored; exists(path, ignored)) return on_disk(whole_path(path), whole_path(path));
  if (text == "random") return {.weights = text, .words = {text}};
  if (text.find_first_of("*?[") != std::string::npos && !text.starts_with("http")) {
    std::string folder = path.is_absolute() || text.starts_with("~/") ? "" : whole_path(".") + '/';
    for (const std::string special : {"[", "*", "?"})
      boost::replace_all(folder, special, '[' + special + ']');
    return on_disk(whole_path(path), folder + text);
  }
  // A mistyped path must not go to the hub as a name.
  const bool is_marked = text.starts_with("hf:") || text.starts_with("https://");
  const bool may_be_path = text.starts_with('.') || (!path.empty() && exists(*path.begin())) ||
                           without_checkpoint_extension(text) != text;
  if (const std::optional<Names> id = hub_id.match(text); id && (is_marked || !may_be_path))
    return {.weights = "hf:" + (*id)[1] + (*id)[3],
            .words = {(*id)[1].substr(0, (*id)[1].find('/')), (*id)[2]}};
  fail<InputError>(
      "the model {} does not exist; expected a checkpoint's file or folder, a glob in quotes, or a hub id "
      "with its "
      "owner. For example:\n  reelmark eval DATA hf:facebook/dinov2-small",
      text);
}

ModelOperand parse_operand(const std::string& text) {
  // Lightning's checkpoints have names such as epoch=3-step=900.ckpt.
  static const Pattern named(R"((?s)(?!(?:epoch|step)=[0-9*?\[])([^/=*?\[]+)=(.+))");
  std::error_code ignored;
  const std::optional<Names> parts = fs::exists(text, ignored) ? std::nullopt : named.match(text);
  if (!parts) return parse_weights(text);
  return {.weights = parse_weights((*parts)[2]).weights, .words = {(*parts)[1]}};
}

}  // namespace

Json models_table(const Names& operands) {
  std::vector<ModelOperand> models;
  for (const std::string& operand : operands) models.push_back(parse_operand(operand));
  // Models of one name take in their folders until they differ.
  for (bool has_clash = true; std::exchange(has_clash, false);) {
    std::map<std::string, std::vector<ModelOperand*>> by_name;
    for (ModelOperand& model : models) by_name[model.name()].push_back(&model);
    for (const auto& [name, same] : by_name) {
      if (same.size() == 1) continue;
      const auto can_grow = [](const ModelOperand* model) { return model->taken < model->words.size(); };
      if (std::ranges::none_of(same, can_grow)) {
        fail<InputError>("{} and {} would both be named {}; give each a name:\n  reelmark eval DATA {} {}",
                         same[0]->weights, same[1]->weights, name, shell_quoted("first=" + same[0]->weights),
                         shell_quoted("second=" + same[1]->weights));
      }
      for (ModelOperand* model : same) model->taken += can_grow(model) ? 1 : 0;
      has_clash = true;
    }
  }
  Json table = Json::object();
  for (const ModelOperand& model : models) table[model.name()]["weights"] = model.weights;
  return table;
}

}  // namespace reelmark::app
