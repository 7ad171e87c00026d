"""The steps of the GPU check, with their shares of its time and their targets."""

import os
from pathlib import Path

from runner import Step

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))

# Of ten minutes on 16 cores, the rest is for unpacking a kit and writing the report.
BUDGET_SECONDS, BUDGET_CORES = 575, 16

# The least for a model alone: in per cent of the measured matrix rate, and as a multiple of torch.compile's rate.
SHARE_TARGETS = {"videomae": 55, "dinov2_base": 55, "r2plus1d": 30}
LEAD_TARGET = 1.1


def all_steps(build: Path, scratch: Path, python: str, videos: Path | None, rehearse: bool) -> list[Step]:
    """A rehearsal has the simulated GPU for the tests and the demo, and tiny networks on the CPU for the rest."""

    def benchmark(
        name: str, seconds: float, arguments: list[str], targets: dict[str, float | None], optional: bool = False
    ) -> Step:
        figures = scratch / f"{name}.jsonl"
        command = [python, str(ROOT / "tools/bench/main.py"), *([str(videos)] if videos else []), *arguments]
        command += ["--device", "cpu", "--size", "tiny"] if rehearse else ["--device", "cuda", "--size", "quick"]
        command += ["--repeats", "1", "--figures", str(figures)]
        # Extraction finds there what was compiled for the model alone.
        environment = {"TORCHINDUCTOR_CACHE_DIR": str(scratch / "compiled"), "PYTHONUNBUFFERED": "1"}
        return Step(
            name, seconds, command, environment, figures, dict.fromkeys(targets) if rehearse else targets, optional
        )

    def model_alone(name: str, seconds: float, optional: bool = False) -> Step:
        targets = {
            f"{name}, of the matrix rate": SHARE_TARGETS.get(name),
            f"{name}, against torch.compile": LEAD_TARGET,
        }
        return benchmark(name, seconds, ["--only", "models", "--case", name], targets, optional)

    program = "reelmark-simulated" if rehearse else "reelmark"
    # -k 0 goes on after an error, so that the steps whose programs did build can still run.
    targets = ["-k", "0", "reelmark", "model_alone", "gpu_checks", *([program] if rehearse else [])]
    tests = ["ctest", "--test-dir", str(build), "--label-regex", "^gpu$", "--no-tests=error", "--output-on-failure"]
    tests += ["--tests-information", "1,1"] if rehearse else ["--parallel", str(max(1, CORES // 2))]
    demo = [str(build / program), "run", str(ROOT / "jobs/demo.toml"), "--device", "cuda"]
    demo += ["--cache", str(scratch / "cache"), "--out", str(scratch / "demo")]
    demo += ["--only", "five_way", "--only", "image"] if rehearse else []
    return [
        Step("machine", 10, [str(ROOT / "tools/gpu_check/machine"), *(["--no-gpu"] if rehearse else [])], quoted=True),
        Step("build", 180, [str(ROOT / "tools/build"), *targets]),
        Step("tests", 90, tests, {} if rehearse else {"REELMARK_REQUIRE_GPU": "1"}),
        Step("demo", 20, demo, {"REELMARK_SIMULATED_GPUS": "1"} if rehearse else {}),
        benchmark("matrix", 15, ["--only", "matrix"], {"matrix rate": None}),
        model_alone("videomae", 70),
        model_alone("r2plus1d", 70),
        benchmark(
            "extraction", 60, ["--only", "extraction", "--case", "videomae-1"], {"videomae-1, against tuned": None}
        ),
        benchmark(
            "finetuning",
            60,
            ["--only", "finetuning", "--case", "r2plus1d"],
            {"finetuning r2plus1d, against PyTorch": None},
        ),
        model_alone("vjepa2", 60, optional=True),
        model_alone("dinov2_base", 40, optional=True),
    ]
