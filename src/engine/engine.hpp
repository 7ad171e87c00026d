#pragma once

#include "engine/pass.hpp"

namespace reelmark::engine {

// The engine runs the nodes of a job's graphs. All of these are collective.

using Graphs = std::vector<Graph*>;

// How much was computed and reused, by the names that the results' `work` has.
using WorkCounts = std::vector<std::pair<std::string, std::size_t>>;

// Runs the nodes that come before training. An error ends the job, unless it is that of a module which fails
// alone. Calling it again computes whatever the cache has lost.
WorkCounts compute_inputs(const Graphs& graphs, const Cluster& cluster, TimeReport& times);

// Runs the other nodes. An error fails only the rows that it concerns.
void train_and_test(const Graphs& graphs, const Cluster& cluster);

// What a run would have to do.
struct Estimate {
  struct Features {
    std::string model;
    View view;
    bool are_tokens = false;
    std::size_t cached = 0;
    std::size_t missing = 0;
    Cost cost;
  };
  struct Row {
    bool is_cached = true;
    Cost cost;
  };
  struct Requests {
    std::size_t listed = 0;
    std::size_t to_send = 0;
    std::size_t images = 0;
  };

  std::vector<Features> features;
  std::map<const Graph*, Row> rows;          // Without features, and only where a task knows its costs.
  std::map<std::string, Requests> requests;  // By model.
};

// Runs only the nodes that check the input, and estimates the others, on the root. Bad input is recorded as
// its graph's failure. The frame times of all videos that are asked about must be among the nodes.
Estimate check_and_estimate(const Graphs& graphs, const Cluster& cluster);

}  // namespace reelmark::engine
