#pragma once

#include <string>

#include "core/threads.hpp"
#include "reelmark/core/json.hpp"

namespace reelmark {

// Where a run's time went: its phases, one after another, each in seconds.
class TimeReport {
 public:
  // Adds the time since the last call to the named phase.
  void end_phase(const std::string& name);
  // How long the threads of one stage of the last phase were busy, on average. Stages overlap.
  void add_stage(const std::string& name, double seconds);

  Json to_json() const;
  std::string summary() const;

 private:
  Stopwatch clock_;
  double accounted_ = 0;
  std::string last_;
  Json phases_ = Json::object();
  Json stages_ = Json::object();  // By phase.
};

}  // namespace reelmark
