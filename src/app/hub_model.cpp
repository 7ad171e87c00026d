#include "app/hub_model.hpp"

#include "core/net/hub.hpp"
#include "models/model_type.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {

std::filesystem::path fetch_hub_model(const std::string& id, const Setting& model) {
  HubRepository repository(id, HubSettings::from_environment());
  require_known_model_type(read_json_object(repository.fetch_config()), "hf:" + id);
  if (!repository.fetch_preprocessor() && (model.find("mean") == nullptr || model.find("std") == nullptr)) {
    fail<InputError>(
        "hf:{0}: the hub is offline, and the cache lacks the preprocessor file that has the model's mean and "
        "std; run "
        "'reelmark inspect hf:{0}' with a network, or set mean and std on the model",
        id);
  }
  repository.fetch_weights();
  return repository.folder();
}

}  // namespace reelmark::app
