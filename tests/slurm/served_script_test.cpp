// slurm/served.sbatch, with stand-ins for Slurm's commands, the server, curl and the program.
#include "helpers/program.hpp"

namespace reelmark::test {
namespace {

class ServedScript : public ::testing::Test {
 protected:
  ServedScript() {
    stand_in("squeue", "echo 7 RUNNING");
    stand_in("scontrol", "echo \"$@\" >>scontrol.txt");
    stand_in("curl", "test -e ready");
    stand_in("reelmark", "echo \"$@\"");
    stand_in("server", "echo \"$@\" >server.txt; touch ready; exec sleep 60");
    here.write("site.sh", "launcher=(env)\nreelmark=reelmark\nserver[0]=server\n");
  }

  void stand_in(const std::string& name, const std::string& body) const {
    fs::permissions(here.write("bin/" + name, "#!/bin/sh\n" + body + '\n'), fs::perms::owner_all);
  }

  Finished launch(const std::string& variables = "SERVED_MODEL=org/name") const {
    fs::remove(here / "ready");
    return shell(here,
                 fmt::format("PATH=$PWD/bin:$PATH REELMARK_SLURM={0} REELMARK_SITE=site.sh SLURM_JOB_ID=7 "
                             "REELMARK_CACHE=cache HF_HUB_CACHE=hub SLURM_JOB_NUM_NODES=1 {1} timeout -s "
                             "KILL 20 bash {0}/served.sbatch job.toml",
                             shell_word(source_folder() / "slurm"), variables));
  }

  std::string revision_for(const std::string& variables) const {
    const Finished finished = launch(variables);
    EXPECT_EQ(finished.code, 0) << finished.log;
    const std::size_t start = finished.out.find("revision=");
    return start == std::string::npos
               ? ""
               : finished.out.substr(start, finished.out.find_first_of(" \n", start) - start);
  }

  Scratch here;
};

TEST_F(ServedScript, TheServerListensOnlyWhereTheRanksAsk) {
  EXPECT_TRUE(mentions(launch().out, {"served=http://127.0.0.1:20007/v1#org/name"}));
  EXPECT_TRUE(mentions(read_text(here / "server.txt"), {"--host 127.0.0.1 --port 20007"}));
  EXPECT_EQ(occurrences(read_text(here / "server.txt"), "--host"), 1);

  stand_in("getent", "echo 127.0.1.1 STREAM node");
  stand_in("hostname", "if [ \"$1\" = -I ]; then echo fe80::1 192.0.2.5 192.0.2.6; else echo node; fi");
  EXPECT_TRUE(mentions(launch("SERVED_MODEL=m SLURM_JOB_NUM_NODES=2").out, {"http://192.0.2.5:20007/"}));
  EXPECT_TRUE(mentions(read_text(here / "server.txt"), {"--host 192.0.2.5 "}));
}

TEST_F(ServedScript, TheRevisionFollowsTheWeights) {
  for (const auto& [model, file] : {std::pair("SERVED_MODEL='a folder'", "a folder/model.safetensors"),
                                    {"SERVED_MODEL=one.gguf", "one.gguf"},
                                    {"SERVED_MODEL=org/name", "hub/models--org--name/refs/main"}}) {
    here.write(file, "1111");
    const std::string first = revision_for(model);
    here.write(file, "2222");
    EXPECT_NE(revision_for(model), first) << model;
    here.write(file, "1111");
    here.write("a folder/train.log", model);
    EXPECT_EQ(revision_for(model), first) << model;
  }
  EXPECT_EQ(revision_for("SERVED_MODEL=org/unknown"), "");
  EXPECT_EQ(revision_for("SERVED_MODEL=one.gguf SERVED_REVISION=mine"), "revision='mine'");
}

TEST_F(ServedScript, TheWaitForTheServerHasADeadline) {
  stand_in("server", "exec sleep 60");
  here.write("site.sh", read_text(here / "site.sh") + "server_seconds=1\n");
  const Finished finished = launch();
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"server_seconds=1", "server.log"}));
}

TEST_F(ServedScript, ASignalDuringTheWaitRequeuesButNotForEver) {
  for (const auto& [signal, code] : {std::pair("TERM", 75), {"USR1", 75}, {"USR1", 1}}) {
    stand_in("server", fmt::format("kill -{} $PPID; exec sleep 60", signal));
    EXPECT_EQ(launch().code, code) << signal;
  }
  EXPECT_EQ(read_text(here / "scontrol.txt"), "requeue 7\nrequeue 7\n");
}

}  // namespace
}  // namespace reelmark::test
