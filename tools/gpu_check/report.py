"""The report's folder: results.json, summary.md and a log for each step."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

PASSING = ("passed", "skipped")
MISSED = "missed a target"


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    target: float | None = None  # The least that the value should be.

    def misses(self) -> bool:
        return self.target is not None and not self.value >= self.target


@dataclass
class Result:
    step: str
    # Later one of: running, passed, missed a target, failed, timed out, interrupted, skipped.
    status: str = "not run"
    started: str = ""
    seconds: float = 0
    limit: float | None = None
    remark: str = ""
    output: str = ""  # The end of the log, for a step that failed or whose output is its result.
    figures: list[Figure] = field(default_factory=list)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def table(*rows: list[str]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def figure_row(figure: Figure) -> list[str]:
    outcome = "**missed**" if figure.misses() else "met"
    target = "" if figure.target is None else f"{figure.target:g} {figure.unit}: {outcome}"
    return [figure.name, f"{number(figure.value)} {figure.unit}", target]


class Report:
    def __init__(self, folder: Path, title: str, keep: bool = False) -> None:
        """With `keep`, the results that the folder holds stay until their steps are run again."""
        self.folder, self.title = folder, title
        self.results: dict[str, Result] = {}
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        if keep and (folder / "results.json").exists():
            stored = json.loads((folder / "results.json").read_text())
            for each in stored["steps"] if stored["title"] == title else []:
                figures = [Figure(**figure) for figure in each.pop("figures")]
                self.results[each["step"]] = Result(**each, figures=figures)

    def log_of(self, step: str) -> Path:
        return self.folder / "logs" / f"{step}.log"

    def summary(self) -> str:
        results = self.results.values()
        steps = [
            [each.step, each.status, f"{each.seconds:.1f}", f"{each.limit:.0f}" if each.limit else "", each.remark]
            for each in results
        ]
        parts = [f"# {self.title}\n", table(["Step", "Outcome", "Seconds", "Limit", "Remark"], *steps)]
        if figures := [figure_row(figure) for each in results for figure in each.figures]:
            parts.append(table(["Figure", "Measured", "Target"], *figures))
        parts += [f"## {each.step}\n\n```\n{each.output}\n```\n" for each in results if each.output]
        return "\n".join(parts)

    def save(self) -> None:
        """Each file is replaced whole, so a kill leaves the last one readable."""
        stored = {"title": self.title, "steps": [asdict(each) for each in self.results.values()]}
        for name, text in {"results.json": json.dumps(stored, indent=1) + "\n", "summary.md": self.summary()}.items():
            part = self.folder / f".{name}.part"
            part.write_text(text, encoding="utf-8")
            part.replace(self.folder / name)
