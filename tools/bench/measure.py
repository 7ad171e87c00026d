"""What the parts of the benchmark share: running Reelmark, timing, and printing."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
import torch
from made_videos import enlarged, write_video

Result = TypeVar("Result")
CORES = sorted(os.sched_getaffinity(0))
BUILD = Path(os.environ["REELMARK_BUILD"])
PRECISION = {"cpu": "fp32", "cuda": "fp16"}
TOLERANCE = {"cpu": 0.02, "cuda": 0.05}  # Of disagreement().
BATCH_BYTES = {"cpu": 0, "cuda": 48 << 20}  # Of pixels, as Reelmark has it.

# Linux starts a child's peak memory at its parent's, so a small parent has to take the reading.
REPORT_PEAK = """import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print("peak", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)"""


class BenchError(Exception):
    pass


@dataclass
class Run:
    seconds: float
    megabytes: float
    phases: dict[str, float]
    out: Path

    def results(self) -> dict[str, Any]:
        return json.loads((self.out / "results.json").read_text())


@dataclass
class Bench:
    videos: Path | None
    scratch: Path
    device: str
    repeats: int
    cases: list[str]
    size: str
    figures: Path | None

    def video(self, pattern: str) -> Path:
        if pattern == "*720p*" and not (self.videos and any(self.videos.glob(pattern))):
            return enlarged(self.video("kinetics*"), self.scratch / "made")
        if self.videos is None:
            return write_video(pattern, self.scratch / "made")
        found = sorted(self.videos.glob(pattern))
        if not found:
            raise BenchError(f"{self.videos} has no video named {pattern}")
        return found[0]

    def is_thorough(self) -> bool:
        return self.size in ("full", "medium")

    def record(self, name: str, value: float, unit: str) -> None:
        """At once, so that a figure outlives a later crash or a time limit."""
        log(f"{name}: {short(value)} {unit}")
        if self.figures:
            with self.figures.open("a") as file:
                print(json.dumps({"name": name, "value": value, "unit": unit}), file=file)

    def program(self, name: str, **settings: Any) -> dict[str, Any]:
        """Runs one of the C++ programs of this folder on the device."""
        device = "cuda:0" if self.device == "cuda" else "cpu"
        done = subprocess.run([BUILD / name, document(device=device, **settings)], stdout=subprocess.PIPE)
        if done.returncode != 0:
            raise BenchError(f"{name} failed with status {done.returncode}")
        return json.loads(done.stdout.splitlines()[-1])

    def hardware(self) -> str:
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
        cpu = f"{len(CORES)} cores of {name} with {torch.backends.cpu.get_cpu_capability()}"
        return f"{torch.cuda.get_device_name()} and {cpu}" if self.device == "cuda" else cpu

    def reelmark(self, command: str, job: str, *flags: str, cache: str = "", launcher: Sequence[str] = ()) -> Run:
        """With an empty cache, unless one is named."""
        folder = self.scratch / f"run-{time.monotonic_ns()}"
        folder.mkdir()
        (folder / "job.toml").write_text(job)
        line = [*launcher, str(BUILD / "reelmark"), command]
        line += [str(folder / "job.toml"), "--out", str(folder), "--cache", str(self.scratch / (cache or folder))]
        line += flags if "--device" in flags else [*flags, "--device", self.device]
        seconds, megabytes, done = run_measured(line)
        phases = re.findall(r"(\w+) ([\d.]+)", re.findall(r"took \S+ s: (.*)", done.stderr)[0])
        return Run(seconds, megabytes, {name: float(value) for name, value in phases}, folder)


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def run_measured(line: list[str]) -> tuple[float, float, subprocess.CompletedProcess[str]]:
    """With the seconds that it took and its peak megabytes."""
    whole = [sys.executable, "-S", "-c", REPORT_PEAK, *line]
    seconds, done = timed(lambda: subprocess.run(whole, capture_output=True, text=True))
    if done.returncode != 0:
        raise BenchError(f"{line[0]} failed:\n{done.stderr}")
    return seconds, int(done.stderr.split()[-1]) * 1024 / 1e6, done


def disagreement(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    """The worst distance between the two sides' features of one input, relative to their length."""
    return ((ours - theirs).norm(dim=-1) / theirs.norm(dim=-1)).max().item()


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


def document(**tables: Any) -> str:
    return "".join(f"{key} = {toml(value)}\n" for key, value in tables.items())


def write_features(path: Path, array: str, values: torch.Tensor, labels: torch.Tensor, splits: list[str]) -> None:
    with h5py.File(path, "w") as file:
        file[array] = values.numpy()
        file["labels"] = labels.numpy()
        file["ids"] = np.arange(len(labels))
        file["split"] = splits


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def spread(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return f"{short(statistics.median(ordered))} ({short(ordered[0])} to {short(ordered[-1])})"


def middle(values: Iterable[float]) -> str:
    return short(statistics.median(values))


def ratios(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(numerators, denominators, strict=True)]


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    print(f"\n{title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def log(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)
