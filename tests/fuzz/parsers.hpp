#pragma once

#include "helpers/files.hpp"

namespace reelmark::test {

// Every reader that we wrote, each with a sound file to start from.
class Parsers {
 public:
  Parsers();

  std::size_t size() const { return all_.size(); }
  std::string name(std::size_t parser) const { return all_[parser].file.filename(); }
  const std::string& sample(std::size_t parser) const { return all_[parser].sample; }

  // Whether it takes these bytes for its file. It lets out any exception that a user should never see.
  bool accepts(std::size_t parser, std::string_view bytes) const;

 private:
  struct Parser {
    fs::path file;
    std::string sample;
    std::function<void(const fs::path&)> read;
  };

  void add(const fs::path& file, const std::function<void(const fs::path&)>& read);
  void add_lists();
  void add_stored();
  void add_own_data();
  void add_exported();
  void add_scored();
  void add_answers();

  Scratch here_;
  std::vector<Parser> all_;
};

}  // namespace reelmark::test
