"""tools/gpu-check as a user runs it, in a copy of the tools whose build, tests, program and Python are fakes."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scratch_case import ROOT, ScratchCase

# Stands in for the benchmark. It gives every figure that a step asks for, above its target.
FIGURES = r"""
while [ $# -gt 0 ]; do case $1 in --case) name=$2 ;; --figures) file=$2 ;; esac; shift; done
give() { echo "{\"name\": \"$1\", \"value\": $2, \"unit\": \"$3\"}" >>"$file"; }
give "matrix rate" 1000 GFLOP/s
give "$name, of the matrix rate" "${SHARE:-60}" %
eval "${MIDWAY:-}"
give "$name, against torch.compile" 1.2 times
give "$name, against tuned" 1.2 times
give "finetuning $name, against PyTorch" 1.2 times
"""
# One child leaves the session and loses its parent, and all of them ignore a polite signal.
HANG = """trap '' TERM
(setsid sh -c 'echo $$ >>pids; exec sleep 60' &)
sleep 60 & echo $! >>pids
echo $$ >>pids; echo waiting; wait"""


class Check(ScratchCase):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(ROOT / "tools", self.here / "tools", ignore=shutil.ignore_patterns("__pycache__"))
        self.script("tools/build", 'echo "$@" >>builds')
        self.script("bin/nvidia-smi", "echo A made-up GPU")
        self.script("bin/nvcc", "echo release 0")
        self.script("bin/ctest", 'test "$REELMARK_REQUIRE_GPU" = 1')
        self.script("build/reelmark", "echo the demo ran")
        self.script("bin/benchmark", FIGURES)

    def start(self, *arguments: str, **variables: str) -> subprocess.Popen[str]:
        variables |= {"PATH": f"{self.here}/bin:{os.environ['PATH']}", "REELMARK_ENV": "system"}
        variables |= {"REELMARK_PYTHON": "benchmark", "HOME": os.environ["HOME"], "TMPDIR": str(self.here)}
        command = ["tools/gpu-check", *arguments]
        return subprocess.Popen(command, cwd=self.here, env=variables, stdout=subprocess.PIPE, text=True)

    def check(self, *arguments: str, **variables: str) -> int:
        with self.start("--report", "out", "--time-scale", "1", *arguments, **variables) as process:
            self.output = process.communicate(timeout=50)[0]
        return process.returncode

    def results(self, folder: str = "out") -> dict[str, dict[str, Any]]:
        return {each["step"]: each for each in json.loads((self.here / folder / "results.json").read_text())["steps"]}

    def not_passed(self) -> dict[str, str]:
        return {name: each["status"] for name, each in self.results().items() if each["status"] != "passed"}

    def summary(self) -> str:
        return (self.here / "out/summary.md").read_text()

    def hung(self) -> list[int]:
        file = self.here / "pids"
        return [int(pid) for pid in file.read_text().split()] if file.exists() else []

    def assert_none_survives(self) -> None:
        self.assertEqual(len(self.hung()), 3)
        self.assertEqual([pid for pid in self.hung() if Path("/proc", str(pid)).exists()], [])

    def wait_until(self, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + 30
        while not done():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def test_every_step_passes_after_one_build(self) -> None:
        self.assertEqual(self.check(), 0)
        self.assertEqual(self.not_passed(), {})
        self.assertEqual(len((self.here / "builds").read_text().splitlines()), 1)
        self.assertEqual({log.stem for log in (self.here / "out/logs").iterdir()}, self.results().keys())
        self.assertIn("A made-up GPU", self.summary())
        self.assertIn("| videomae, of the matrix rate | 60 % | 55 %: met |", self.summary())

    def test_a_failed_step_does_not_stop_the_next(self) -> None:
        self.script("bin/ctest", "echo the reason >&2; exit 8")
        (self.here / "build/reelmark").unlink()
        self.assertEqual(self.check(), 1)
        self.assertEqual(self.not_passed(), {"tests": "failed", "demo": "failed"})
        self.assertRegex(self.summary(), "(?s)exit status 8.*No such file.*the reason")

    def test_a_missing_gpu_fails(self) -> None:
        self.script("bin/nvidia-smi", "exit 6")
        self.assertEqual(self.check("--step", "machine"), 1)
        self.assertIn("finds no GPU", self.summary())

    def test_a_hung_step_is_killed_with_all_that_it_started(self) -> None:
        self.script("bin/ctest", HANG)
        self.assertEqual(self.check("--time-scale", "0.02", "--step", "tests", "--step", "videomae"), 1)
        self.assertEqual(self.not_passed(), {"tests": "timed out"})
        self.assertAlmostEqual(self.results()["tests"]["seconds"], self.results()["tests"]["limit"], delta=1)
        self.assertIn("waiting", self.summary())
        self.assert_none_survives()

    def test_the_limits_keep_ten_minutes_when_every_step_hangs(self) -> None:
        for name in ("bin/nvidia-smi", "tools/build", "bin/ctest", "build/reelmark", "bin/benchmark"):
            self.script(name, "exec sleep 60")
        self.assertEqual(self.check("--time-scale", "0.02"), 1)
        limits = [each["limit"] / 0.02 for each in self.results().values() if each["status"] == "timed out"]
        self.assertEqual(len(limits), 9)
        self.assertTrue(400 < sum(limits) < 600, limits)
        self.assertEqual([self.not_passed()[name] for name in ("vjepa2", "dinov2_base")], ["skipped"] * 2)

    def test_a_missed_target_is_reported_with_its_figure(self) -> None:
        self.assertEqual(self.check("--step", "videomae", "--step", "r2plus1d", SHARE="41.5"), 3)
        self.assertEqual(self.not_passed(), {"videomae": "missed a target"})
        self.assertIn("| videomae, of the matrix rate | 41.5 % | 55 %: **missed** |", self.summary())

    def test_a_step_that_leaves_out_a_figure_fails(self) -> None:
        self.assertEqual(self.check("--step", "videomae", MIDWAY="exit 0"), 1)
        self.assertIn("did not measure videomae, against torch.compile", self.summary())

    def test_a_step_runs_singly_and_joins_the_report(self) -> None:
        self.assertEqual(self.check("--step", "videomae", MIDWAY="exit 1"), 1)
        self.assertEqual(self.check("--step", "demo"), 0)
        self.assertEqual((list(self.results()), self.not_passed()), (["videomae", "demo"], {"videomae": "failed"}))
        self.assertEqual(self.check("--step", "videomae"), 0)
        self.assertEqual(self.not_passed(), {})
        self.assertFalse((self.here / "builds").exists())

    def test_results_outlive_a_kill(self) -> None:
        with self.start("--report", "out", MIDWAY="echo $$ >pids; exec sleep 60") as process:
            self.wait_until(lambda: self.hung() and self.results()["matrix"]["figures"][1:])
            process.kill()
        os.kill(self.hung()[0], signal.SIGKILL)
        statuses = [self.results()[name]["status"] for name in ("demo", "matrix", "videomae")]
        self.assertEqual(statuses, ["passed", "running", "not run"])
        self.assertIn("| matrix rate | 1,000 GFLOP/s |", self.summary())

    def test_an_interruption_ends_the_step_and_the_run(self) -> None:
        self.script("bin/ctest", HANG)
        with self.start("--report", "out") as process:
            self.wait_until(lambda: len(self.hung()) == 3)
            process.terminate()
            process.communicate(timeout=30)
        self.assertEqual(process.returncode, 1)
        self.assertEqual([self.not_passed()[name] for name in ("tests", "demo")], ["interrupted", "not run"])
        self.assert_none_survives()

    def test_without_options_it_only_tests_and_has_no_limits(self) -> None:
        with self.start() as process:
            self.assertIn("the demo ran", process.communicate(timeout=30)[0])
        self.assertEqual(process.returncode, 0)
        limits = {name: each["limit"] for name, each in self.results("build/gpu-check").items()}
        self.assertEqual(limits, dict.fromkeys(["machine", "build", "tests", "demo"]))
