#pragma once

#include "app/stripes.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {

// A job with a stage of every kind, which saves after every video and step.
class Disturbed : public OnStripes {
 protected:
  Disturbed() {
    keeps_rows = true;
    write_job(R"([evaluations.probe]
task = "linear"
weight_decay = [0.01, 0.1]
standardise = true
epochs = 60
[evaluations.tuned]
task = "augmented_linear"
batch_size = 8
micro_batch = 2
clips_per_epoch = 1
epochs = 2
[evaluations.episodes]
task = "few_shot"
split = "all"
shots = [1, 5]
episodes = 20000
)");
    here.write("job.toml", "shard_seconds = 0\n" + read_text(here / "job.toml"));
  }

  Json undisturbed(const std::string& flags = "") const {
    const Finished finished = reelmark("run job.toml --out calm --cache calm/cache " + flags);
    EXPECT_EQ(finished.code, 0) << finished.log;
    return read_json_object(here / "calm/results.json")["results"];
  }

  Finished with(const Fault& fault, const std::string& flags = "", int ranks = 1) const {
    return shell(here, fault.variables() + command("run job.toml --threads 1 " + flags, ranks));
  }

  Json status() const { return read_json_object(here / "runs/job/status.json"); }
  std::size_t cached(const std::string& kind, std::string_view ending) const {
    return files_under(here / "cache" / kind, ending).size();
  }
};

}  // namespace reelmark::test
