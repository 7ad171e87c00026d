"""tools/env's choice of an environment, with a fake nvidia-smi and a fake package manager."""

import os
import subprocess

from scratch_case import ROOT, ScratchCase


class Choice(ScratchCase):
    def setUp(self) -> None:
        super().setUp()
        self.script("bin/nvidia-smi", "echo 'No devices were found'; exit 6")

    def gpus(self, driver: str, *capabilities: str) -> None:
        listed = " ".join(capabilities or ["9.0"])
        self.script(
            "bin/nvidia-smi",
            f'for gpu in {listed}; do case $1 in *driver_version) echo {driver} ;; *cap) echo "$gpu" ;; esac; done',
        )

    def built_with(self, variant: str) -> None:
        self.write("build/environment", f"/somewhere/{variant}-0123abcd\n")

    def env(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        variables |= {"PATH": f"{self.here}/bin:{os.environ['PATH']}", "REELMARK_TOOLS": str(self.here / "store")}
        variables |= {"REELMARK_BUILD": str(self.here / "build")}
        return subprocess.run([ROOT / "tools/env", *arguments], env=variables, capture_output=True, text=True)

    def which(self) -> str:
        done = self.env("--which")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout.strip()

    def test_the_driver_decides(self) -> None:
        for driver, variant in {
            "525.60.13": "cuda12",
            "575.57.08": "cuda12",
            "580.65.06": "cuda",
            "610.1": "cuda",
        }.items():
            self.gpus(driver, "9.0", "12.0")
            self.assertEqual(self.which(), variant, driver)

    def test_a_gpu_that_cuda_13_dropped_gets_cuda_12(self) -> None:
        self.gpus("580.65.06", "12.0", "7.0")
        self.assertEqual(self.which(), "cuda12")
        self.gpus("580.65.06", "7.5")
        self.assertEqual(self.which(), "cuda")

    def test_a_node_without_a_gpu_keeps_the_build_s_environment(self) -> None:
        self.assertEqual(self.which(), "cpu")
        for variant in ("cuda", "cuda12", "cpu"):
            self.built_with(variant)
            self.assertEqual(self.which(), variant)

    def test_a_build_is_replaced_only_if_the_driver_cannot_run_it(self) -> None:
        for built, driver in (("cuda12", "580.65.06"), ("cuda", "550.54.15")):
            self.built_with(built)
            self.gpus(driver)
            self.assertEqual(self.which(), "cuda12")

    def test_too_old_a_driver_is_refused_with_the_way_out(self) -> None:
        self.gpus("470.256.02")
        done = self.env("echo", "ran")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, "driver is 470.256.02.*525 or later.*REELMARK_ENV=cpu")
        self.assertEqual(self.env("--which", REELMARK_ENV="cpu").stdout, "cpu\n")

    def test_a_named_environment_is_kept_with_a_warning(self) -> None:
        self.gpus("550.54.15")
        done = self.env("--which", REELMARK_ENV="cuda")
        self.assertEqual(done.stdout, "cuda\n")
        self.assertRegex(done.stderr, "needs NVIDIA driver 580.*has 550.54.15")
        self.assertEqual(self.env("--which", REELMARK_ENV="cuda12").stderr, "")

    def test_cuda_12_has_its_own_compilers(self) -> None:
        self.gpus("550.54.15")
        self.script("bin/micromamba", f'mkdir -p "$5"; echo "$CONDA_OVERRIDE_CUDA" "$@" >{self.here}/asked')
        done = self.env("sh", "-c", 'echo "$REELMARK_PREFIX" "$CUDACXX" "$CUDAHOSTCXX"')
        prefix, nvcc, host = done.stdout.split()
        self.assertEqual((nvcc, host), (f"{prefix}/bin/nvcc", f"{prefix}/bin/g++"))
        cuda, *asked = (self.here / "asked").read_text().split()
        self.assertRegex(cuda, r"^12\.")
        self.assertEqual([pin.split(".")[0] for pin in asked if pin.startswith("gxx=")], ["gxx=14"])
