#pragma once

#include <c10/core/ScalarType.h>

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "dist/placement.hpp"
#include "core/hash.hpp"
#include "core/time_report.hpp"
#include "video/reader.hpp"
#include "video/view.hpp"

namespace reelmark {

class Model;

// A model as a job runs it.
struct Network {
  std::string name;
  std::shared_ptr<const Model> model;
  std::string precision;       // fp32, fp16 or bf16.
  std::size_t batch_size = 0;  // 0 leaves it to the device.
  bool fails_alone = false;    // As one of a sweep does, if its weights are bad or its features not finite.
};

// Of fp32, fp16 or bf16.
c10::ScalarType scalar_type(std::string_view precision);

// One network on one view, and where its features go.
struct Extractor {
  std::shared_ptr<const Network> network;
  View view;
  bool steps = false;
  bool classifies = false;  // Its features are then the probabilities that the checkpoint's classifier gives.
  Json recipe;
  std::filesystem::path folder;
};

struct VideoJob {
  VideoSource source;
  Digest identity;
  std::size_t bytes = 0;
  std::vector<std::size_t> extractors;
};

// Collective; every rank passes the same jobs. Decodes each video once, unless the networks need several
// waves to fit on the GPUs, runs its extractors and stores their features. Returns, on every rank, the cause
// for each job whose video is bad. `faults` gets the cause for each extractor that has failed alone.
std::map<std::size_t, std::string> extract_features(std::span<const Extractor> extractors,
                                                    std::span<const VideoJob> jobs, const Cluster& cluster,
                                                    double shard_seconds, TimeReport& times,
                                                    std::map<std::size_t, std::string>* faults = nullptr);

// Sets LibTorch's threads and allocator, and keeps fp32 on GPUs from being rounded to TF32.
void configure_torch(const Placement& placement);
std::string torch_version();

}  // namespace reelmark
