#pragma once

#include <ATen/core/Tensor.h>

#include <boost/core/noncopyable.hpp>
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::tasks {

// Some queries of some consecutive episodes, as rows of their set, on the CPU.
struct EpisodeBatch {
  at::Tensor support;  // [episodes, ways, shots]
  at::Tensor query;    // [episodes, queries]. An episode with fewer repeats its last.
  std::int64_t first_episode = 0;
  std::int64_t first_query = 0;
};

EpisodeBatch batch_of(const EpisodeSet& episodes, std::size_t first, std::size_t count);

// What a matcher is set up for.
struct EpisodeContext {
  const Graph& graph;
  const EpisodeSet& episodes;
  const Cluster& cluster;
  double memory = 8e9;  // Bytes that a rank may use.

  c10::Device device() const;
  // Collective. Those of the set's videos, on the device: [videos, D] and [videos, T, D].
  at::Tensor features() const;
  at::Tensor steps() const;
};

// Says which class a query is of.
struct Matcher {
  // How a class's logit follows from those that each of its shots would give alone.
  enum class Shots : std::uint8_t { otherwise, mean, best };

  // [episodes, queries, ways]. Threads call it at the same time.
  std::function<at::Tensor(const EpisodeBatch&)> logits;
  std::int64_t floats_per_pair = 1;  // The memory that this takes for each query and support video.
  Shots shots = Shots::otherwise;
  Json chosen = Json::object();  // Copied to the row's results, like `details`.
  Json details = Json::object();
};

// One value of an evaluation's `matcher`.
class Method : boost::noncopyable {
 public:
  explicit Method(Options matcher_options) : options(std::move(matcher_options)) {}
  virtual ~Method() = default;

  const Json& settings() const { return options.settings(); }

  virtual Needs needs() const { return {}; }
  // Returns the `train` and `val` videos that it learns from.
  virtual VideoLists open(const Dataset& /*dataset*/, const EpisodeSet& /*tested*/, std::uint64_t /*seed*/) {
    return {};
  }
  // `memory` is the bytes that a rank may use.
  virtual void plan(Graph& graph, double /*memory*/) { graph.need_features(needs().steps); }
  // Collective.
  virtual Matcher set_up(const EpisodeContext& context) const = 0;

 protected:
  Options options;
};

struct MatcherKind {
  Schema schema() const { return Options::describe(make); }

  std::string name;
  std::string summary;  // One sentence, for the manual.
  std::function<std::unique_ptr<Method>(const Options&)> make;
};

template <class Kind>
std::unique_ptr<Method> make_as(const Options& options) {
  return std::make_unique<Kind>(options);
}

MatcherKind trx_kind();
MatcherKind trokens_kind();
const std::vector<MatcherKind>& matcher_kinds();

// A name, or a table with a name. Null gives the default. Touches no file.
std::unique_ptr<Method> make_method(const Setting* matcher);
// The name, with whichever of the method's settings were given and are not the defaults.
std::string method_label(const Setting* matcher, const Method& method);

// Collective. The answers are on the root.
Answers run_episodes(const Matcher& matcher, const EpisodeContext& context);

// Collective. Precomputes the logits of all pairs of videos, if that is less work and fits in memory.
Matcher tabled_if_cheaper(Matcher matcher, const EpisodeContext& context);

}  // namespace reelmark::tasks
