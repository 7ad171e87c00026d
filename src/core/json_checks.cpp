#include "core/json_checks.hpp"

#include <unordered_set>

#include "core/json_key_reader.hpp"
#include "core/limits.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

class RepeatedKeyGuard final : public JsonKeyReader {
 public:
  explicit RepeatedKeyGuard(std::string_view origin) : origin_(origin) {}

  bool start_object(std::size_t /*size*/) override {
    open_.emplace_back();
    return true;
  }
  bool key(std::string& name) override {
    if (!open_.back().keys.insert(name).second) reject(name);
    open_.back().last = name;
    return true;
  }
  bool end_object() override {
    open_.pop_back();
    return true;
  }
  bool parse_error(std::size_t /*byte*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Object {
    std::unordered_set<std::string> keys;
    std::string last;
  };

  [[noreturn]] void reject(const std::string& name) const {
    std::string path;
    for (std::size_t i = 0; i + 1 < open_.size(); ++i) path += (i == 0 ? ": " : ".") + open_[i].last;
    fail<InputError>("{}{:.200}: '{:.200}' appears twice", origin_, path, name);
  }

  std::string_view origin_;
  std::vector<Object> open_;
};

}  // namespace

void require_valid_json(std::string_view json, std::string_view origin) {
  require_shallow(json, origin);
  RepeatedKeyGuard guard(origin);
  Json::sax_parse(json, &guard);
}

}  // namespace reelmark
