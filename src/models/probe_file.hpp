#pragma once

#include "models/attentive.hpp"
#include "reelmark/core/hash.hpp"

// Attentive probes in files of their own: Meta's, and those that the task `attentive` saves.
namespace reelmark::models {

constexpr int probe_format = 1;

// What a probe's weights do not show. Reelmark's own files state it.
struct ProbeProtocol {
  std::int64_t heads = 0;
  Names classes;
  Json view;
  std::vector<int> layers;  // Whose tokens are joined.
  std::string backbone;     // The hash of its weights.
};

// The keys of a model's table that name its probe.
struct ProbeOptions {
  explicit ProbeOptions(const Options& options);

  std::optional<Setting> file;
  std::optional<Setting> index;
  std::optional<Setting> heads;
};

struct ProbeFile {
  // Throws InputError unless the file holds a whole probe.
  static ProbeFile open(const ProbeOptions& options);

  nn::Checkpoint checkpoint;
  std::string prefix;
  ProbeShape shape;
  std::optional<ProbeProtocol> protocol;  // Meta's files have none.
  Digest content;                         // Of the file. The caller sets it.
};

// `weights` are one probe's, without a prefix.
void write_probe_file(const std::filesystem::path& file, nn::NamedTensors weights,
                      const ProbeProtocol& protocol);

}  // namespace reelmark::models
