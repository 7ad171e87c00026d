"""Runs steps one after another within a budget of time, and reports each as it goes."""

import json
import math
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from process_tree import adopt_orphans, kill_descendants

from report import MISSED, PASSING, Figure, Report, Result

POLL_SECONDS = 0.05
QUOTED_LINES = 20


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float  # Its share of the budget.
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    figures: Path | None = None  # Where the command appends figures, as JSON lines.
    # The figures that it must give, each with the least that it should be, if there is a target.
    targets: dict[str, float | None] = field(default_factory=dict)
    optional: bool = False  # It has no share, and runs if the others have left that many seconds.
    quoted: bool = False  # Its output belongs in the summary.


def read_figures(step: Step) -> list[Figure]:
    text = step.figures.read_text() if step.figures and step.figures.exists() else ""
    whole_lines = map(json.loads, text.split("\n")[:-1])
    return [Figure(**each, target=step.targets.get(each["name"])) for each in whole_lines]


def judge(step: Step, code: int, figures: list[Figure]) -> tuple[str, str]:
    """The status and the remark for a step that ended by itself."""
    if code != 0:
        return "failed", f"exit status {code}" if code > 0 else f"killed by signal {-code}"
    if absent := step.targets.keys() - {figure.name for figure in figures}:
        return "failed", f"it did not measure {'; '.join(sorted(absent))}"
    if missed := [figure for figure in figures if figure.misses()]:
        return MISSED, "; ".join(f"{each.name}: {each.value:.3g} {each.unit}, not {each.target:g}" for each in missed)
    return "passed", ""


class Runner:
    def __init__(self, report: Report, budget: float = math.inf, echo: bool = False) -> None:
        """An infinite budget lifts every limit. With `echo`, the logs go to the terminal too."""
        self.report, self.budget, self.echo = report, budget, echo
        self.interrupted = False

    def run(self, steps: list[Step]) -> int:
        """0 if all passed, 3 if nothing is wrong but a missed target, and otherwise 1."""
        adopt_orphans()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda *_: setattr(self, "interrupted", True))
        deadline = time.monotonic() + self.budget
        results = [Result(step.name) for step in steps]
        self.report.results |= {result.step: result for result in results}
        self.report.save()

        for index, (step, result) in enumerate(zip(steps, results, strict=True)):
            if self.interrupted:
                break
            # A step may take what earlier ones have left, but never a later one's share.
            reserved = sum(later.seconds for later in steps[index + 1 :] if not later.optional)
            available = deadline - time.monotonic() - reserved
            if step.optional and available < step.seconds:
                result.status, result.remark = "skipped", f"it needs {step.seconds:.0f} s, and they are not left"
            else:
                result.limit = None if math.isinf(available) else min(2 * step.seconds, available)
                self.run_step(step, result)
            self.report.save()
            print(f"{step.name}: {result.status} in {result.seconds:.1f} s. {result.remark}".strip(), flush=True)

        wrong = {result.status for result in results} - set(PASSING)
        return 0 if not wrong else 3 if wrong == {MISSED} else 1

    def run_step(self, step: Step, result: Result) -> None:
        result.status, result.started = "running", time.strftime("%Y-%m-%dT%H:%M:%S%z")
        self.report.save()
        log = self.report.log_of(step.name)
        log.write_text(f"$ {shlex.join(step.command)}\n")
        try:
            with log.open("ab") as output:
                process = subprocess.Popen(
                    step.command,
                    env=os.environ | step.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
        except OSError as error:
            result.status, result.remark = "failed", str(error)
            return
        try:
            code = self.watch(process, step, result)
        finally:
            kill_descendants()  # Also after a success: a leftover process would hold on to the GPU.

        result.figures = read_figures(step)
        if self.interrupted:
            result.status = "interrupted"
        elif code is None:
            result.status = "timed out"
        else:
            result.status, result.remark = judge(step, code, result.figures)
        if step.quoted or result.status not in (*PASSING, MISSED):
            result.output = "\n".join(log.read_text(errors="replace").splitlines()[1:][-QUOTED_LINES:])

    def watch(self, process: subprocess.Popen[bytes], step: Step, result: Result) -> int | None:
        """The exit status, or None if it was still running at its limit or at an interruption."""
        start = time.monotonic()
        with self.report.log_of(step.name).open("rb") as log:
            while True:
                code = process.poll()
                result.seconds = round(time.monotonic() - start, 2)
                if self.echo:
                    sys.stdout.buffer.write(log.read())
                    sys.stdout.flush()
                if code is not None or self.interrupted or (result.limit is not None and result.seconds > result.limit):
                    return code
                if len(figures := read_figures(step)) > len(result.figures):
                    result.figures = figures
                    self.report.save()
                time.sleep(POLL_SECONDS)
