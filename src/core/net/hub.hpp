#pragma once

#include <filesystem>
#include <string>

#include "core/net/http.hpp"

namespace reelmark {

struct HubSettings {
  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  bool offline = false;

  // From the variables that the hub's own client reads.
  static HubSettings from_environment();
};

// One commit of a model on the hub. Its files are downloaded as they are asked for, into a cache that has
// the layout of the hub's own client, so the two share files.
class HubRepository {
 public:
  // `id` is "owner/name" or "owner/name@revision".
  HubRepository(std::string id, HubSettings hub);

  std::filesystem::path folder() const { return root_ / "snapshots" / commit_; }

  // The path of config.json.
  std::filesystem::path fetch_config();
  // False if the hub is offline, and the cache does not tell whether the model has such a file.
  bool fetch_preprocessor();
  void fetch_weights();

 private:
  enum class Presence : std::uint8_t { present, absent, unknown };

  Presence fetch(const std::string& file);
  void require(const std::string& file);
  void download(const std::string& file, const HttpReply& head, const std::filesystem::path& blob) const;
  HttpReply transfer(const std::string& file, std::size_t size, const std::filesystem::path& partial) const;
  std::string url(const std::string& revision, const std::string& file) const;
  HttpReply locate(const std::string& revision, const std::string& file, int attempts = 4) const;
  std::string resolve(const std::string& revision);
  std::string cause_of(const HttpReply& reply) const;
  [[noreturn]] void reject(std::string_view cause) const;

  HubSettings hub_;
  std::string id_;
  std::string name_;
  std::filesystem::path root_;
  std::string commit_;
};

}  // namespace reelmark
