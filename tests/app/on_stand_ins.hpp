#pragma once

#include "data/made_scenes.hpp"
#include "data/stand_ins.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {

// The shipped jobs on stand-ins of the publishers' downloads, with narrow networks.
class OnStandIns : public Program {
 protected:
  OnStandIns() {
    write_stand_ins(here / "data");
    write_untrimmed_stand_ins(here / "data");
    const std::string view = "frames = 2\nclips = 1\nresize = 24\ncrop = 24\n";
    here.write("models.toml",
               fmt::format("[models.cnn]\nweights = '{0}'\n{2}[models.vit]\nweights = '{1}'\n{2}",
                           fixture("models/r2plus1d").string(), fixture("models/videomae").string(), view));
  }

  // Every training takes one short epoch, unless it is only `check`ed.
  Finished shipped(const std::string& action, const std::string& name, const Names& trainings,
                   const std::string& flags = "", int ranks = 1) const {
    std::string job =
        fmt::format("include = ['{}', 'models.toml']\n", (source_folder() / "jobs" / name).string());
    for (const std::string& evaluation : trainings) {
      job += fmt::format("[evaluations.{}]\nepochs = 1\n", evaluation);
      job += evaluation == "localisation" ? "width = 8\nlength = 32\n"
             : evaluation == "counting"   ? "clips_per_epoch = 1\n"
                                          : "clips_per_epoch = 1\nprecise_norm_batches = 1\n";
    }
    here.write("job.toml", job);
    return shell(here, "REELMARK_DATA=data " + command(action + " job.toml " + flags, ranks));
  }

  std::size_t finished_rows(const Finished& finished) const {
    EXPECT_EQ(finished.code, 0) << finished.log;
    const Json rows = results()["results"];
    return std::ranges::count(rows, "ok", [](const Json& row) { return to_plain_text(row["status"]); });
  }
};

}  // namespace reelmark::test
