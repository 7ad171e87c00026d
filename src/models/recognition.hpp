#pragma once

#include "core/file_stat.hpp"
#include "models/architecture.hpp"
#include "reelmark/core/options.hpp"

namespace reelmark::models {

// The keys of a model's table that say which network it is. Each is null if the table lacks it. What they
// resolve to, with the checkpoint's help, enters Model::identity().
struct ModelOptions {
  explicit ModelOptions(Options source);

  Options options;  // It keeps the pointers valid.
  const Setting* architecture;
  const Setting* layout;
  const Setting* graph;
  const Setting* prefix;
  const Setting* rename;
  const Setting* config;
  const Setting* ignore;
  const Setting* seed;
};

// Which network a model's settings and checkpoint mean, and where its weights are.
struct Recognised {
  ModelOptions given;
  std::optional<nn::Checkpoint> checkpoint;  // Its tensors are mapped but unread, and renamed.
  FileStat stamp{checkpoint ? checkpoint->files : std::vector<std::filesystem::path>{}};
  nn::Renames renames;
  const Architecture* architecture = nullptr;
  const Layout* layout = nullptr;
  bool layout_is_stated = false;
  std::string prefix;
  Setting config;
  Names chosen;        // The keys of `config` that the user gave.
  Setting saved_view;  // The view that a finetuned file was trained in.
  Names assumptions;
  UnknownViewKeys unknown_view_keys;

  nn::WeightReader reader() const;
  // Whether it is MoCo's query encoder or the like, whose last layer projects and does not classify.
  bool is_contrastive_encoder() const;
  bool has_default_layout() const { return layout == &architecture->layouts.front(); }
  std::string origin() const { return checkpoint ? checkpoint->path.string() : config.origin; }
};

// The value of the key `prefix`, with its last dot.
std::string stated_prefix(const Setting& prefix);
// Of a checkpoint's several networks, the prefix of the one to evaluate. Throws InputError if that is
// unclear.
std::string choose_prefix(Names prefixes, Recognised& found);
// Rejects the first of these keys that is not null.
void refuse_keys(std::initializer_list<const Setting*> keys, std::string_view reason);

// Throws InputError. It does not yet check that the weights fit.
Recognised recognise(std::optional<nn::Checkpoint> checkpoint, const Setting& settings);

}  // namespace reelmark::models
