#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "reelmark/core/layers.hpp"

namespace reelmark::dist {

class Communicator;

// Ranks that work together; a process that runs alone is a group of one.
//
// Every collective begins with the ranks agreeing that none has failed. A rank that throws inside
// together() joins that agreement with its error, so no rank is ever left waiting for it.
class Group {
 public:
  Group() = default;
  explicit Group(std::shared_ptr<const Communicator> communicator);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  const Communicator* communicator() const { return communicator_.get(); }

  // If `work` throws on any rank, every rank throws the lowest failed rank's error, with its exit code.
  // `work` may use this group's collectives, and another group's only inside that group's together().
  void together(const std::function<void()>& work) const;

  void barrier() const;
  std::string broadcast_bytes(std::string bytes, int from = 0) const;
  // One element for each rank on the root; empty elsewhere.
  std::vector<std::string> gather_bytes(std::string_view bytes) const { return collect(bytes, false); }
  std::vector<std::string> all_gather_bytes(std::string_view bytes) const { return collect(bytes, true); }
  void sum(std::span<float> values) const;
  void sum(std::span<double> values) const;
  Group split(int colour) const;

 private:
  int first_failed_rank(bool failed) const;
  std::string send_to_all(std::string bytes, int from) const;
  std::vector<std::string> collect(std::string_view bytes, bool everywhere) const;

  std::shared_ptr<const Communicator> communicator_;
  int rank_ = 0;
  int size_ = 1;
};

// Initialises and finalises MPI, unless no launcher started this process.
class MpiRuntime {
 public:
  MpiRuntime();
  MpiRuntime(const MpiRuntime&) = delete;
  MpiRuntime& operator=(const MpiRuntime&) = delete;
  ~MpiRuntime();

  const Group& world() const { return world_; }

 private:
  Group world_;
};

std::string mpi_version();

}  // namespace reelmark::dist
