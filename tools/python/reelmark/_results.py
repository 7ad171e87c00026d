import json
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from ._errors import ReelmarkError, ReelmarkWarning, require_format
from ._program import StrPath

_NAMES = ["evaluation", "model", "dataset"]
_SCORE = ["status", "primary_metric", "value", "low", "high"]


def read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
        require_format(file, content["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise ReelmarkError(f"{file}: is not as Reelmark writes it: {error!r}") from error
    return dict(content)


def _cells(row: dict[str, Any], folder: Path) -> dict[str, Any]:
    metrics = row.pop("metrics")
    primary = metrics.get(row["primary_metric"], {})
    cells = {key: primary.get(key, float("nan")) for key in ("value", "low", "high")}
    for name, metric in metrics.items():
        cells |= {name: metric["value"], f"{name}_low": metric["low"], f"{name}_high": metric["high"]}
    for name, interval in primary.get("intervals", {}).items():
        cells |= {f"{name}_low": interval["low"], f"{name}_high": interval["high"]}
    if "outcomes" in row:
        row["outcomes"] = str(folder / row["outcomes"])
    return {**cells, **row, "metrics": list(metrics), "folder": str(folder)}


def swept_columns(rows: pd.DataFrame) -> list[str]:
    """The settings that tell apart the rows of one evaluation, model and dataset, such as `settings.shots`."""
    settings = rows.filter(regex=r"^(settings\.|view\.name$)").astype(str)
    counts = settings.groupby([rows[name] for name in _NAMES]).nunique()
    return [name for name in settings.columns if (counts[name] > 1).any()]


def read_results(file: Path) -> pd.DataFrame:
    run = read_json(file)
    if "results" not in run:
        raise ReelmarkError(f"{file}: has no results; give a run's folder or its results.json")
    rows = [_cells(row, file.absolute().parent) for row in run["results"]]
    rows += [{**entry, "status": "skipped"} for entry in run.get("skipped", [])]
    frame = pd.json_normalize(rows)
    frame = frame.reindex(columns=list(dict.fromkeys([*_NAMES, *_SCORE, *frame.columns])))
    return frame[list(dict.fromkeys([*_NAMES, *swept_columns(frame), *frame.columns]))]


def shortcomings(rows: pd.DataFrame) -> str:
    """A line for each row that is not `ok`, with the program's reason."""
    lines = []
    for _, row in rows[rows["status"] != "ok"].iterrows():
        names = ", ".join(row[_NAMES].dropna())
        reasons = [*row.filter(["error", "reason"]).dropna(), "it leaves out videos or requests that failed"]
        lines.append(f"{row['status']} ({names}): {reasons[0]}")
    return "\n".join(dict.fromkeys(lines))


def warn_of_shortcomings(rows: pd.DataFrame) -> None:
    if text := shortcomings(rows):
        # Unlike warn(), this does not fall silent when a loop meets the same fault again.
        warnings.warn_explicit(text, ReelmarkWarning, "reelmark", 0)


def load_results(path: StrPath) -> pd.DataFrame:
    """The rows of a results file, or of the last run into an output folder.

    `value`, `low` and `high` are the primary metric and its 95 % interval. Nested fields have dotted names, such as
    `settings.shots`. A ReelmarkWarning names any row whose `status` is not "ok". A folder whose last run wrote no
    results raises ReelmarkError, since what it holds is an earlier run's.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        status = read_json(file / "status.json") if (file / "status.json").exists() else {}
        file /= "results.json"
        if status.get("stale_results"):
            raise ReelmarkError(
                f"the last run into {path} has written no results ({status.get('message', status['state'])}); "
                f"to read those of an earlier run, name {file}"
            )
    rows = read_results(file)
    warn_of_shortcomings(rows)
    return rows
