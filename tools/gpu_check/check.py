"""Builds Reelmark and runs its GPU tests and the demo. With --report or --step it also measures it, and the whole
takes at most ten minutes on 16 cores."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from runner import Runner, Step
from steps import BUDGET_CORES, BUDGET_SECONDS, CORES, ROOT, all_steps

from report import Report

BUILD = Path(os.environ["REELMARK_BUILD"])


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def parse_options() -> argparse.Namespace:
    names = [step.name for step in all_steps(BUILD, Path(), "", None, False)]
    parser = argparse.ArgumentParser(prog="tools/gpu-check", description=__doc__)
    parser.add_argument("--report", type=Path, metavar="DIR", help="where results go (default: build/gpu-check)")
    parser.add_argument(
        "--step", action="append", choices=names, metavar="NAME", help=f"run only this; repeatable: {', '.join(names)}"
    )
    parser.add_argument(
        "--videos",
        type=Path,
        metavar="DIR",
        help="a folder with files named ucf101*, kinetics* and ssv2* (default: those in .kit, or made-up ones)",
    )
    parser.add_argument(
        "--time-scale", type=positive, metavar="X", help="multiplies the time limits (default: 16 / cores, at least 1)"
    )
    parser.add_argument("--rehearse", action="store_true", help="run every step at a tiny size, without a GPU")
    options = parser.parse_args()
    if options.videos and not options.videos.is_dir():
        parser.error(f"--videos: {options.videos} is not a folder")
    return options


def kit_videos() -> Path | None:
    kit = ROOT / ".kit"
    return kit if all(any(kit.glob(f"{dataset}*")) for dataset in ("ucf101", "kinetics", "ssv2")) else None


def peers_python(rehearse: bool) -> str:
    """Installs PyTorch if need be, before the clock starts. Without it the steps that test can still run."""
    command = [str(ROOT / "tools/peers-python")]
    if rehearse and not os.environ.get("REELMARK_PYTHON") and os.environ["REELMARK_ENV"] != "system":
        command = ["env", "REELMARK_ENV=rehearsal", str(ROOT / "tools/env"), "sh", "-c", "command -v python3"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.strip() or "python3"


def main() -> int:
    options = parse_options()
    plain = not (options.report or options.step or options.rehearse)
    folder = (options.report or BUILD / "gpu-check").resolve()
    videos = options.videos.resolve() if options.videos else kit_videos()
    scale = options.time_scale or (1 if options.rehearse else max(1, BUDGET_CORES / CORES))
    title = "A rehearsal without a GPU, whose figures mean nothing" if options.rehearse else "GPU check"
    try:
        report = Report(folder, title, keep=bool(options.step))
    except (OSError, ValueError, KeyError, TypeError) as error:
        print(f"tools/gpu-check: cannot keep the report in {folder}: {error}", file=sys.stderr)
        return 2

    with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as scratch:

        def chosen(python: str) -> list[Step]:
            steps = all_steps(BUILD, Path(scratch), python, videos, options.rehearse)
            if plain:
                return [step for step in steps if not step.figures]
            return [step for step in steps if not options.step or step.name in options.step]

        steps = chosen(peers_python(options.rehearse) if any(step.figures for step in chosen("")) else "")
        os.environ["TMPDIR"] = scratch  # A killed step cannot remove its own files.
        runner = Runner(report, math.inf if plain else scale * BUDGET_SECONDS, echo=plain)
        code = runner.run([replace(step, seconds=scale * step.seconds) for step in steps])
    print(f"\n{report.summary()}\nThe report is in {folder}")
    return code


if __name__ == "__main__":
    sys.exit(main())
