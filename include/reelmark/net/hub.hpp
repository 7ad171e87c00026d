#pragma once

#include <filesystem>
#include <string>

namespace reelmark {

struct HubSettings {
  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  bool offline = false;

  // From the variables that the hub's own client reads.
  static HubSettings from_environment();
};

// The folder with the config and safetensors weights of "owner/name" or "owner/name@revision",
// downloading what is missing. The cache has the hub client's layout, so the two share files.
std::filesystem::path fetch_hub_model(const std::string& id, const HubSettings& hub);

}  // namespace reelmark
