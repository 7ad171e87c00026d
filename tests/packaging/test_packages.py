"""The CPU's conda package and archive, where the checkout and its environment are hidden."""

import csv
import json
import os
import re
import shutil
import unittest
from functools import cache
from pathlib import Path

from packages import BUILD, HERE, ROOT, attempt, installed_package, run, scratch

DEMO = "run demo --only five_way --only image --device cpu"
GLIBC = re.compile(r"ld-linux|lib(c|dl|m|mvec|nss_\w+|pthread|resolv|rt|util)\.so")
# With only loopback, or several nodes on one machine, Open MPI must be told to use it.
LOOPBACK = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo"

needs_root = unittest.skipUnless(os.getuid() == 0, "needs root")
needs_slurm = unittest.skipUnless(os.getuid() == 0 and Path("/usr/sbin/slurmd").exists(), "needs root and Slurm")


def accuracies(folder: Path) -> list[float]:
    rows = json.loads((folder / "runs/demo/results.json").read_text())["results"]
    return [round(row["metrics"]["accuracy"]["value"], 3) for row in rows]


@cache
def accuracies_of_the_build() -> list[float]:
    folder = scratch()
    run(ROOT / "tools/reelmark", *DEMO.split(), cwd=folder)
    return accuracies(folder)


class Shared:
    """Nested, so that only its subclasses are run."""

    class Installed(unittest.TestCase):
        prefix: Path

        def setUp(self) -> None:
            self.here = scratch()

        def isolated(self, line: str, offline: bool = True) -> str:
            """Runs a line of bash, whose $0 is the prefix."""
            options = ["--offline"] if offline else []
            done = run(HERE / "isolated", *options, self.prefix, "bash", "-ec", line, self.prefix, cwd=self.here)
            return done.stdout + done.stderr

        def expect_no_builder_s_folder(self, *paths: Path) -> None:
            environment = Path((BUILD / "environment").read_text().strip())
            patterns = [f"--regexp={folder}/" for folder in (ROOT, BUILD, environment.parent)]
            found = attempt("grep", "-rlF", *patterns, *paths, LC_ALL="C")
            self.assertEqual((found.stdout, found.stderr), ("", ""))

        def expect_a_slurm_job(self, launcher: str) -> None:
            """The cluster starts inside the isolation, so its nodes cannot see the build either."""
            shutil.copy(ROOT / "tools/with-slurm", self.here)
            site = f"sbatch_options=(--nodes=2 --ntasks=2)\nlauncher=({launcher})\nexport {LOOPBACK}\n"
            (self.here / "site.sh").write_text(site)
            submit = f'./with-slurm timeout 200 "$0/share/reelmark/slurm/submit" --wait {DEMO}'
            # Slurm cannot resolve names on a machine that has only loopback.
            log = self.isolated(
                f"trap 'cat slurm-*' EXIT; PATH=/usr/bin:/bin REELMARK_SITE=site.sh {submit}", offline=False
            )
            self.assertIn("rank 1 on", log)
            self.assertEqual(accuracies(self.here), accuracies_of_the_build())

        def test_two_ranks_give_the_build_s_scores_and_load_only_glibc_from_the_system(self) -> None:
            watched = "env LD_DEBUG=files LD_DEBUG_OUTPUT=loaded"
            log = self.isolated(f"{watched} mpirun -n 2 --oversubscribe --bind-to none reelmark {DEMO}")
            self.assertIn("rank 1 on", log)
            self.assertEqual(accuracies(self.here), accuracies_of_the_build())
            self.assertIn("five_way", (self.here / "runs/demo/report.html").read_text())

            texts = [file.read_text() for file in self.here.glob("loaded.*")]
            ranks = [text for text in texts if "libtorch_cpu" in text]
            self.assertEqual(len(ranks), 2)
            for text in ranks + [text for text in texts if "libprrte" in text]:
                # The launcher's shell has the same process id.
                own = text[text.rindex("file=libc.so.6 [0];  generating link map") :]
                loaded = [Path(path) for path in re.findall(r"calling init: (.+)", own)]
                self.assertGreater(len(loaded), 5)
                foreign = [
                    path for path in loaded if not path.is_relative_to(self.prefix) and not GLIBC.match(path.name)
                ]
                self.assertEqual(foreign, [])


class Conda(Shared.Installed):
    @classmethod
    def setUpClass(cls) -> None:
        cls.prefix = installed_package()

    def test_it_names_no_folder_of_the_builder(self) -> None:
        (record,) = self.prefix.glob("conda-meta/reelmark-*.json")
        self.expect_no_builder_s_folder(Path(json.loads(record.read_text())["link"]["source"]))

    def test_it_needs_no_newer_glibc_than_rhel_8_has(self) -> None:
        versions = re.findall(rb"GLIBC_2\.(\d+)", (self.prefix / "bin/reelmark").read_bytes())
        self.assertLessEqual(max(map(int, versions)), 28)

    def test_it_needs_no_compiler(self) -> None:
        self.assertEqual([*self.prefix.glob("bin/*g++"), *self.prefix.glob("bin/cmake")], [])

    @needs_slurm
    def test_a_slurm_job_finds_its_mpirun(self) -> None:
        self.expect_a_slurm_job("mpirun --bind-to none")


class Archive(Shared.Installed):
    @classmethod
    def setUpClass(cls) -> None:
        work = scratch()
        archive = run(ROOT / "tools/package", "archive", "--out", work, "cpu").stdout.strip()
        run("tar", "xf", archive, cwd=work)
        unpacked = Path(archive.removesuffix(".tar.gz"))
        run(unpacked / "bin/reelmark", "--version")
        cls.prefix = unpacked.rename(work / "moved, with spaces")

    def test_it_names_no_folder_of_the_builder(self) -> None:
        self.expect_no_builder_s_folder(self.prefix)

    def test_it_carries_the_licences(self) -> None:
        folder = self.prefix / "share/licenses"
        with open(folder / "packages.csv") as file:
            licences = {row["package"]: row["licence"] for row in csv.DictReader(file)}
        self.assertIn("GPL", licences["ffmpeg"])
        for name, words in {
            "ffmpeg": "GNU GENERAL PUBLIC LICENSE",
            "x264": "GNU GENERAL PUBLIC LICENSE",
            "libstdcxx": "Version 3, 29 June 2007",
            "libstdc++": "GCC RUNTIME LIBRARY EXCEPTION",
            "mkl": "Intel Simplified Software License",
            "reelmark/nlohmann_json": "Niels Lohmann",
        }.items():
            run("grep", "-rqF", "--exclude-dir=recipe", words, folder / name)

    @needs_slurm
    def test_a_slurm_job_runs_under_srun(self) -> None:
        self.expect_a_slurm_job("srun --mpi=pmix --kill-on-bad-exit")

    @needs_root
    def test_mpirun_starts_ranks_on_other_nodes(self) -> None:
        # Each node is this machine under another name, with the bare environment of a login.
        ssh = self.here / "ssh"
        ssh.write_text(
            "#!/bin/bash\nwhile [[ $1 == -* ]]; do shift; done\n"
            'exec env -i PATH=/usr/bin:/bin HOME="$HOME" TMPDIR="$TMPDIR" unshare --uts sh -c "hostname $1; ${*:2}"\n'
        )
        ssh.chmod(0o755)
        # Open MPI does not quote its own path for the other node's shell, so that must have no spaces.
        self.prefix = self.prefix.rename(self.prefix.with_name("plain"))
        self.addCleanup(self.prefix.rename, type(self).prefix)
        log = self.isolated(
            f"{LOOPBACK} PRTE_MCA_plm_ssh_agent=$PWD/ssh mpirun --host one,two --bind-to none reelmark {DEMO}",
            offline=False,
        )
        self.assertRegex(log, r"rank 0 on one.*\n.*rank 1 on two")
        self.assertEqual(accuracies(self.here), accuracies_of_the_build())

    def test_a_download_trusts_the_archive_s_certificates(self) -> None:
        # A site that inspects TLS traffic has an authority of its own.
        if site := os.environ.get("SSL_CERT_FILE"):
            with open(self.prefix / "ssl/cacert.pem", "a") as bundle:
                bundle.write(Path(site).read_text())
        check = "reelmark check demo --only dino --model dino=hf:facebook/dinov2-small"
        self.isolated(f"env -u SSL_CERT_FILE HF_HOME=$PWD/hub {check}", offline=False)
        self.assertTrue(list(self.here.glob("hub/**/model.safetensors")))


class Guards(unittest.TestCase):
    def test_the_isolation_stops_a_program_that_needs_the_environment(self) -> None:
        prefix = scratch()
        run(ROOT / "tools/install", prefix)
        run(prefix / "bin/reelmark", "--version")
        done = attempt(HERE / "isolated", prefix, "reelmark", "--version", cwd=scratch())
        self.assertIn("error while loading shared libraries", done.stderr)

    def test_a_build_that_is_unfit_for_users_is_refused(self) -> None:
        build = scratch()
        (build / "environment").write_text("/somewhere/cpu-0123abcd\n")
        (build / "cuda").mkdir()
        for folder, setting in (
            (build / "cuda", "CMAKE_BUILD_TYPE:STRING=None"),
            (build, "CMAKE_BUILD_TYPE:STRING=Debug"),
            (build, "CMAKE_CXX_FLAGS:STRING=-march=native"),
        ):
            (folder / "CMakeCache.txt").write_text(setting + "\n")
            done = attempt(ROOT / "tools/package", "conda", "cpu", "cuda", REELMARK_BUILD=str(build))
            self.assertEqual(done.returncode, 2)
            self.assertIn(f"{folder} has {setting}", done.stderr)
